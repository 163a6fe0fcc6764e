# docker build -f foundationdb.Dockerfile --build-arg BASE=foundationdb/fdb-kubernetes-monitor:VERSION .
# Sidecars and init containers run this image too, so the settings go in the main container of the podTemplate.
ARG BASE
FROM ${BASE}
COPY --from=candor:dev /candor /usr/bin/candor
ENTRYPOINT ["/usr/bin/candor", "--", "/usr/bin/fdb-kubernetes-monitor"]
