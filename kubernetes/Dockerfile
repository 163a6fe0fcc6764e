# The image that the chart runs and injects. On Linux, from the repository's root:
#   make build kubectl-candor && docker build -f kubernetes/Dockerfile -t candor-kubernetes:dev .
FROM scratch
COPY bin/kubectl-candor bin/candor /
USER 65534:65534
ENTRYPOINT ["/kubectl-candor"]
