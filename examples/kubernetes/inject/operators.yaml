# This is the file to edit. docs/guides/operators.md gives the reasons for each row.

# candor's own image, with the binary at /candor. A pod cannot start until its node can pull this.
- op: add
  path: /spec/variables/0
  value:
    name: image
    expression: "'candor:dev'"

# One row for each container that gets candor. Every value is a string.
#   label       The pod has this label: KEY=VALUE, or KEY for any value.
#   container   The container has this name.
#   replace     candor is mounted over this file, the image's tini or supervisord.
#   wrap        "candor --" goes in front of the container's command. The value is the image's
#               ENTRYPOINT, for a container with no command, since a policy cannot read an image.
#   cmd         With wrap, the image's CMD, for a container with no args either. Both are split at spaces.
#   port        candor's routes and metrics. Left closed on the host's network, or if the pod declares it.
#   CANDOR_*    A setting, unless the container has its own. LIVENESS_URL stands for what the
#               container's httpGet liveness probe asks; with no such probe, the setting is left out.
- op: add
  path: /spec/variables/0
  value:
    name: table
    expression: |
      [
        { // ScyllaDB Operator
          'label': 'app.kubernetes.io/managed-by=scylla-operator', 'container': 'scylla', 'port': '9770',
          'replace': '/usr/bin/supervisord', 'wrap': '/docker-entrypoint.py',
          'CANDOR_NAME': 'scylla', 'CANDOR_MAIN': 'scylla', 'CANDOR_ON_EXIT_ZERO': 'fail', 'CANDOR_WATCH_OUTPUT': 'on', 'CANDOR_PRE_STOP': 'none',
          'CANDOR_READY': 'http://localhost:8080/healthz', 'CANDOR_START_TIMEOUT': '385s',
          'CANDOR_LIVE': 'http://localhost:10000/system/uptime_ms', 'CANDOR_CHECK_TIMEOUT': '30s'
        },
        { // Strimzi: brokers and controllers
          'label': 'strimzi.io/kind=Kafka', 'container': 'kafka', 'port': '9770', 'replace': '/usr/bin/tini',
          'CANDOR_PRESET': 'kafka',
          'CANDOR_READY': 'exec:/opt/kafka/kafka_readiness.sh', 'CANDOR_LIVE': 'exec:/opt/kafka/kafka_readiness.sh'
        },
        { // Strimzi: the two containers of the entity operator's pod
          'label': 'strimzi.io/kind=Kafka', 'container': 'user-operator', 'port': '9770', 'replace': '/usr/bin/tini',
          'CANDOR_NAME': 'user-operator', 'CANDOR_OOM_CODES': '3', 'CANDOR_WATCH_OUTPUT': 'on',
          'CANDOR_LIVE': 'LIVENESS_URL', 'CANDOR_CHECK_INTERVAL': '2s'
        },
        {
          'label': 'strimzi.io/kind=Kafka', 'container': 'topic-operator', 'port': '9771', 'replace': '/usr/bin/tini',
          'CANDOR_NAME': 'topic-operator', 'CANDOR_OOM_CODES': '3', 'CANDOR_WATCH_OUTPUT': 'on',
          'CANDOR_LIVE': 'LIVENESS_URL', 'CANDOR_CHECK_INTERVAL': '2s'
        },
        { // k8ssandra's cass-operator
          'label': 'app.kubernetes.io/managed-by=cass-operator', 'container': 'cassandra', 'port': '9770', 'replace': '/tini',
          'CANDOR_PRESET': 'cassandra', 'CANDOR_PID_FILE': '/tmp/cassandra.pid', 'CANDOR_PRE_STOP': 'none',
          'CANDOR_EXIT_MAP': 'stopped=0', 'CANDOR_LIVE': 'LIVENESS_URL', 'CANDOR_STATE_DIR': '/var/lib/cassandra/candor',
          'CANDOR_SERVER_LOG': '/var/log/cassandra/system.log'
        },
        { // FoundationDB Operator
          'label': 'foundationdb.org/fdb-process-group-id', 'container': 'foundationdb', 'port': '9770',
          'wrap': '/usr/bin/fdb-kubernetes-monitor',
          'CANDOR_NAME': 'fdb-monitor', 'CANDOR_ON_EXIT_ZERO': 'fail', 'CANDOR_ON_OOM': 'report'
        }
      ]
