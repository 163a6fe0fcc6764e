# The image that the chart runs. On Linux, from the repository's root:
#   make kubectl-candor && docker build -f kubernetes/Dockerfile -t candor-kubernetes:dev .
FROM scratch
COPY bin/kubectl-candor /
USER 65534:65534
ENTRYPOINT ["/kubectl-candor"]
