# docker build -f k8ssandra.Dockerfile --build-arg BASE=k8ssandra/cass-management-api:VERSION .
ARG BASE
FROM ${BASE}
COPY --from=candor:dev /candor /usr/bin/candor
COPY --from=candor:dev /candor /tini
ENV CANDOR_PRESET=cassandra CANDOR_PID_FILE=/tmp/cassandra.pid CANDOR_PRE_STOP=none \
    CANDOR_EXIT_MAP=stopped=0 CANDOR_LISTEN=:9770 CANDOR_STATE_DIR=/var/lib/cassandra/candor \
    CANDOR_SERVER_LOG=/var/log/cassandra/system.log
