# docker build -f strimzi.Dockerfile --build-arg BASE=IMAGE .
# Build it twice: on Strimzi's Kafka image, and on its operator image. Each serves several kinds of
# container, so the settings go in the Kafka resource's templates.
ARG BASE
FROM ${BASE}
COPY --from=candor:dev /candor /usr/bin/candor
COPY --from=candor:dev /candor /usr/bin/tini
