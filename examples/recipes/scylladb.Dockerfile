# docker build -f scylladb.Dockerfile --build-arg BASE=scylladb/scylla:VERSION .
ARG BASE
FROM ${BASE}
# The image has no /usr/local/bin in its PATH, and its user may not write to /usr/bin, so these are copies and not links.
COPY --from=candor:dev /candor /usr/bin/candor
COPY --from=candor:dev /candor /usr/bin/supervisord
COPY scylladb-operator.sh /etc/candor-operator.sh
ENV BASH_ENV=/etc/candor-operator.sh \
    CANDOR_NAME=scylla CANDOR_MAIN=scylla CANDOR_ON_EXIT_ZERO=fail CANDOR_WATCH_OUTPUT=on CANDOR_PRE_STOP=none CANDOR_LISTEN=:9770
ENTRYPOINT ["/usr/bin/candor", "--", "/docker-entrypoint.py"]
