package database

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

type commandLine struct{ line, environ string }

// commandLines are shaped as public images, charts and supervisord files have them, with neighbours. They are model-labelled.
var commandLines = map[string][]commandLine{
	"postgres": {
		{"docker-entrypoint.sh -c shared_buffers=256MB -c max_connections=200", "PG_MAJOR=17"},
		{"docker-entrypoint.sh postgres -c shared_preload_libraries=timescaledb", "PG_MAJOR=17"},
		{"/opt/bitnami/scripts/postgresql/entrypoint.sh /opt/bitnami/scripts/postgresql/run.sh", ""},
		{"container-entrypoint run-postgresql", ""},
		{"/usr/local/bin/postgres-entrypoint.sh postgres -D /etc/postgresql", ""},
		{"/usr/lib/postgresql/14/bin/postgres -D /opt/stellar/postgresql/data -c config_file=/opt/stellar/postgresql/etc/postgresql.conf", ""},
		{`su postgres -c '/usr/pgsql-9.4/bin/postgres -i -c config_file=$PGDATA/postgresql.conf'`, ""},
		{"su-exec app postgres", ""},
		{"/sbin/entrypoint pg_ctlcluster 9.6 main start --foreground", ""},
		{`/bin/sh -c 'service postgresql start && tail -F /var/log/postgresql/postgresql-14-main.log'`, ""},
		{"runuser -u postgres -- /usr/lib/postgresql/15/bin/postgres -D /var/lib/postgresql/data", ""},
		{`/bin/sh -c 'su - postgres -c "pg_ctl -D /var/lib/postgresql/data -l /tmp/pg.log start" && while true; do sleep 1000; done'`, ""},
		{"patroni /home/postgres/postgres.yml", ""},
		{`bash -c 'until pg_basebackup -D "$PGDATA" -R -h primary; do echo "the primary is not up"; sleep 1; done
chmod 0700 "$PGDATA"
postgres'`, ""},
		{`su - postgres -s /bin/sh -c 'exec postgres'`, ""},
		{`sudo -E -u postgres /usr/lib/postgresql/15/bin/postgres`, ""},
		{`bash -e -o pipefail -c 'postgres 2>&1 | tee -a log'`, ""},
		{`python3 -m patroni /etc/patroni.yml`, ""},
	},
	"mysql": {
		{"docker-entrypoint.sh --character-set-server=utf8mb4 --collation-server=utf8mb4_unicode_ci", "MYSQL_MAJOR=8.4"},
		{"docker-entrypoint.sh --port 3808", "MARIADB_VERSION=1:11.4.3+maria~ubu2404"},
		{"docker-entrypoint.sh mariadbd", ""},
		{"/entrypoint.sh mysqld", ""},
		{"container-entrypoint run-mysqld", ""},
		{"/usr/bin/pidproxy /var/run/mysqld/mysqld.pid /usr/bin/mysqld_safe", ""},
		{`/bin/sh -c '/usr/bin/mysqld_safe && 	tail -f /dev/null'`, ""},
		{`bash -c 'mysqld --user=mysql --console 2>&1 | tee -a /var/log/mysql/mysqld.log'`, ""},
		{`bash -ec 'export BOOTSTRAP=no
exec /opt/bitnami/scripts/mariadb-galera/entrypoint.sh /opt/bitnami/scripts/mariadb-galera/run.sh'`, ""},
		{`sh -c 'mysqld & pid=$!; trap "kill $pid" TERM; wait $pid'`, ""},
		{`sh -c '/etc/init.d/mariadb start; sleep infinity'`, ""},
	},
	"redis": {
		{"docker-entrypoint.sh --appendonly yes", "REDIS_VERSION=7.4.1"},
		{"docker-entrypoint.sh /usr/local/etc/redis/redis.conf", "REDIS_VERSION=7.4.1"},
		{"docker-entrypoint.sh valkey-server /usr/local/etc/redis/redis.conf", ""},
		{"tini -- docker-entrypoint.sh --save 60 1", "VALKEY_VERSION=8.0.1"},
		{"/bin/bash -ec /opt/bitnami/scripts/start-scripts/start-master.sh", "BITNAMI_APP_NAME=redis"},
		{"redis-stack-server --appendonly yes --dir /data", ""},
		{"container-entrypoint run-redis", ""},
		{"setpriv --reuid redis --regid redis --clear-groups redis-server /etc/redis/redis.conf", ""},
		{`/bin/sh -c 'while true; do redis-server /etc/redis.conf; sleep 1; done'`, ""},
		{`docker-entrypoint.sh sh -c 'redis-server --appendonly yes --requirepass "$(cat /run/secrets/redis_password)"'`, "REDIS_VERSION=7.4.1"},
		{`sh -c "cat >/tmp/r.conf <<-EOF
	# it's generated
	port 6380
	EOF
n=\$(echo \$POD | tr - ' '); exec redis-server /tmp/r.conf # the server"`, ""},
		{`sh -c 'while :; do redis-server || echo "it died at $(date)" >&2; sleep 1; done'`, ""},
		{`dumb-init --rewrite 15:2 -- redis-server`, ""},
	},
	"mongodb": {
		{"docker-entrypoint.sh --config /etc/mongo/mongod.conf", "MONGO_MAJOR=7.0 MONGO_VERSION=7.0.14"},
		{"mongod --config=/data/configdb/mongod.conf --dbpath=/data/db --replSet=rs0 --port=27017 --bind_ip=0.0.0.0", ""},
		{"/scripts/setup.sh", "BITNAMI_APP_NAME=mongodb"},
		{`/bin/sh -c 'mongod --fork --logpath /var/log/mongodb.log && tail -f /var/log/mongodb.log'`, ""},
		{"python3 /usr/local/bin/docker-entrypoint.py mongod", ""},
		{`bash -c 'chmod 400 /key; exec docker-entrypoint.sh $@' mongod --replSet rs`, "MONGO_MAJOR=7.0"},
		{`numactl --interleave=all mongod -f /etc/mongod.conf`, ""},
	},
	"etcd": {
		{"etcd --advertise-client-urls http://etcd:2379 --listen-client-urls http://0.0.0.0:2379", ""},
		{"/opt/bitnami/scripts/etcd/entrypoint.sh /opt/bitnami/scripts/etcd/run.sh", ""},
		{`/bin/sh -c 'if [ -e /usr/local/bin/migrate-if-needed.sh ]; then /usr/local/bin/migrate-if-needed.sh 1>>/var/log/etcd.log 2>&1; fi; exec /usr/local/bin/etcd --data-dir /var/etcd/data 1>>/var/log/etcd.log 2>&1'`, ""},
		{"env ETCD_UNSUPPORTED_ARCH=arm64 /usr/local/bin/etcd --data-dir=/var/lib/etcd", ""},
		{`sh -ec 'name() {
 hostname
}
if [ -e /joined ]; then
 exec etcd --name $(name) \
 --initial-cluster-state existing
fi
exec etcd --name $(name)'`, ""},
	},
	"zookeeper": {
		{"/usr/share/zookeeper/bin/zkServer.sh start-foreground", ""},
		{"/docker-entrypoint.sh zkServer.sh start-foreground", ""},
		{"/etc/confluent/docker/run", "COMPONENT=zookeeper"},
		{`sh -c 'bin/zookeeper-server-start.sh config/zookeeper.properties'`, ""},
		{"/opt/kafka/zookeeper_run.sh", ""},
		{"java -Xmx512m -cp /opt/zookeeper/lib/*:/conf org.apache.zookeeper.server.quorum.QuorumPeerMain /conf/zoo.cfg", ""},
		{`/bin/sh -c '/usr/sbin/sshd && bash /usr/bin/start-zk.sh'`, ""},
		{`sh -c 'start-zookeeper --servers=3 --data_dir=/var/lib/zookeeper/data --client_port=2181'`, ""},
	},
	"kafka": {
		{"/__cacert_entrypoint.sh /etc/kafka/docker/run", ""},
		{"/opt/kafka/kafka_run.sh", ""},
		{"/usr/bin/start-kafka.sh", ""},
		{`/bin/sh -c 'export CLUSTER_ID=$(bin/kafka-storage.sh random-uuid) && bin/kafka-storage.sh format -t $CLUSTER_ID -c config/kraft/server.properties && bin/kafka-server-start.sh config/kraft/server.properties'`, ""},
		{"/opt/bitnami/scripts/kafka/entrypoint.sh /opt/bitnami/scripts/kafka/run.sh", ""},
		{"/opt/kafka/bin/kafka-run-class.sh kafka.Kafka /etc/kafka/server.properties", ""},
		{`sh -exc 'unset KAFKA_PORT && \
export KAFKA_BROKER_ID=${POD_NAME##*-} && \
exec /etc/confluent/docker/run'`, "COMPONENT=kafka"},
	},
	"cassandra": {
		{"docker-entrypoint.sh cassandra -f", ""},
		{"docker-entrypoint.sh -Dcassandra.config=/path/to/cassandra.yaml", "CASSANDRA_VERSION=5.0.2"},
		{"gosu cassandra java -cp /opt/cassandra/lib/* -Dcassandra-foreground=yes org.apache.cassandra.service.CassandraDaemon", ""},
	},
	"scylla": {
		{"/opt/scylladb/supervisor/scylla-server.sh", ""},
		{"/usr/bin/scylla --developer-mode=1 --smp 1", ""},
	},
	"foundationdb": {
		{"/usr/bin/tini -g -- /var/fdb/scripts/fdb.bash", ""},
		{`sh -c "fdbmonitor --conffile /var/dynamic-conf/fdbmonitor.conf --lockfile /var/dynamic-conf/fdbmonitor.lockfile --loggroup sample >> /var/log/fdb-trace-logs/fdbmonitor-$(date '+%Y-%m-%d').log 2>&1"`, ""},
		{"fdbserver --listen-address 0.0.0.0:4500 --public-address auto:4500 --datadir /var/fdb/data", ""},
	},
	"rabbitmq": {
		{"docker-entrypoint.sh rabbitmq-server", ""},
		{"/opt/bitnami/scripts/rabbitmq/entrypoint.sh /opt/bitnami/scripts/rabbitmq/run.sh", ""},
		{`sh -c 'rabbitmq-plugins enable --offline rabbitmq_mqtt && rabbitmq-server'`, ""},
		{`sh -c 'service rabbitmq-server start && tail -f /dev/null'`, ""},
	},
	"elasticsearch": {
		{"/bin/tini -- /usr/local/bin/docker-entrypoint.sh eswrapper", ""},
		{"/bin/tini -- /usr/local/bin/docker-entrypoint.sh elasticsearch -Ecluster.name=logs", ""},
		{"./opensearch-docker-entrypoint.sh opensearch", ""},
		{"./opensearch-docker-entrypoint.sh -Ediscovery.type=single-node", ""},
		{`/bin/bash -c 'bin/opensearch-plugin install -b repository-s3 && ./opensearch-docker-entrypoint.sh'`, ""},
		{"/opt/bitnami/scripts/opensearch/entrypoint.sh /opt/bitnami/scripts/opensearch/run.sh", ""},
		{"java -cp lib/* org.opensearch.bootstrap.OpenSearch", ""},
	},
	"clickhouse": {
		{"/entrypoint.sh", "CLICKHOUSE_CONFIG=/etc/clickhouse-server/config.xml"},
		{"/entrypoint.sh -- --max_concurrent_queries=10", "CLICKHOUSE_CONFIG=/etc/clickhouse-server/config.xml"},
		{"/usr/bin/clickhouse docker-init", ""},
		{"clickhouse server --config-file=/etc/clickhouse-server/config.xml", ""},
		{"clickhouse su 101:101 clickhouse-server", ""},
		{"/scripts/setup.sh", "BITNAMI_APP_NAME=clickhouse"},
	},
	"": {
		{"docker-entrypoint.sh rabbitmqctl -n rabbit@rabbitmq status", ""},
		{"beam.smp -- -root /app -s elixir start_cli", ""},
		{"/usr/local/bin/docker-entrypoint.sh bin/elasticsearch-certutil ca", ""},
		{"./opensearch-docker-entrypoint.sh /bin/bash", ""},
		{"./opensearch-dashboards-docker-entrypoint.sh opensearch-dashboards", ""},
		{"elasticsearch --version", ""},
		{"./entrypoint.sh elasticsearch python index.py", ""},
		{"java -jar migrate.jar --to postgres", ""},
		{"/entrypoint.sh clickhouse-client --host clickhouse", "CLICKHOUSE_CONFIG=/etc/clickhouse-server/config.xml"},
		{"/entrypoint.sh", "KEEPER_CONFIG=/etc/clickhouse-keeper/keeper_config.xml"},
		{"/entrypoint.sh", "PG_MAJOR=17"},
		{"clickhouse local --query 'select 1'", ""},
		{"/usr/bin/clickhouse docker-init clickhouse-client", ""},
		{"docker-entrypoint.sh psql -h some-postgres -U postgres", "PG_MAJOR=17"},
		{"docker-entrypoint.sh pg_dump -h postgres -U postgres postgres", "PG_MAJOR=17"},
		{`docker-entrypoint.sh bash -c 'until pg_basebackup --pgdata=/var/lib/postgresql/data -R --slot=replication_slot --host=postgres --port=5432; do sleep 1; done'`, "PG_MAJOR=17"},
		{"docker-entrypoint.sh postgres --version", "PG_MAJOR=17"},
		{"gosu postgres initdb -D /var/lib/postgresql/data", "PG_MAJOR=17"},
		{`sh -c 'until pg_isready -h postgres -U postgres; do echo waiting for postgres; sleep 2; done'`, ""},
		{"./wait-for-it.sh postgres:5432 -- npm start", ""},
		{"./wait-for-postgres.sh postgres python app.py", ""},
		{"/opt/postgres_exporter/postgres_exporter --disable-settings-metrics", ""},
		{"/etc/postgrest/bootstrap.sh /etc/postgrest/generated.conf /etc/postgrest/base.conf", ""},
		{"/usr/sbin/pgbouncer /etc/pgbouncer/pgbouncer.ini", ""},
		{`env -i 'PGAPPNAME=pgq ticker' /patroni_wait.sh --role master -- /usr/bin/pgqd /home/postgres/pgq_ticker.ini`, ""},
		{"/controller/manager instance init", ""},
		{`/bin/sh -c 'service postgresql start && uvicorn main:app --host 0.0.0.0 --port 8000'`, ""},
		{"/opt/bitnami/scripts/postgresql/entrypoint.sh sleep infinity", "BITNAMI_APP_NAME=postgresql"},
		{`/bin/sh -c 'pg_ctlcluster 15 main start && pytest'`, ""},
		{"docker-entrypoint.sh --verbose --help", "MYSQL_MAJOR=8.4"},
		{"docker-entrypoint.sh mysql -hsome-mysql -uexample-user -p", "MYSQL_MAJOR=8.4"},
		{"docker-entrypoint.sh mariadb -h some-mariadb -u example-user", "MARIADB_VERSION=1:11.4.3+maria~ubu2404"},
		{"docker-entrypoint.sh my_print_defaults --mysqld", "MARIADB_VERSION=1:11.4.3+maria~ubu2404"},
		{"mysqld --initialize-insecure --user=mysql --datadir=/var/lib/mysql", "MYSQL_MAJOR=8.4"},
		{"tail -f /var/log/mysqld.log", ""},
		{`/bin/sh -c '/usr/bin/mysqld_safe & python3 app.py'`, ""},
		{`/bin/sh -c '/usr/bin/mysqld_safe &     sleep 10 &&     bash /setup.sh &&     wait $(jobs -p)'`, ""},
		{"docker-entrypoint.sh redis-cli -h some-redis", "REDIS_VERSION=7.4.1"},
		{"docker-entrypoint.sh chown -R redis:redis /data", "REDIS_VERSION=7.4.1"},
		{"redis-sentinel /data/conf/sentinel.conf", "REDIS_VERSION=7.4.1"},
		{"docker-entrypoint.sh redis-server /etc/redis/sentinel.conf --sentinel", "REDIS_VERSION=7.4.1"},
		{"/bin/bash -ec /opt/bitnami/scripts/start-scripts/start-sentinel.sh", "BITNAMI_APP_NAME=redis-sentinel"},
		{`/bin/sh -c 'redis-server --daemonize yes && npm start'`, ""},
		{"docker-entrypoint.sh --inspect server.js", "NODE_VERSION=22.9.0 REDIS_HOST=redis"},
		{`/bin/sh -c 'redis-server --daemonize yes && mongod --fork --logpath ~/log/mongodb.log && node --no-experimental-fetch ./dist/server.js'`, ""},
		{"docker-entrypoint.sh mongosh --host some-mongo test", "MONGO_MAJOR=7.0 MONGO_VERSION=7.0.14"},
		{"docker-entrypoint.sh mongos --configdb cfg/cfg1:27019 --bind_ip_all", "MONGO_MAJOR=7.0 MONGO_VERSION=7.0.14"},
		{"docker-entrypoint.sh mongod --repair --dbpath /data/db", "MONGO_MAJOR=7.0 MONGO_VERSION=7.0.14"},
		{"/start-agent.sh pbm-agent", ""},
		{"etcdctl --endpoints=http://etcd:2379 snapshot save /backup/etcd.db", ""},
		{"etcd grpc-proxy start --endpoints=etcd:2379 --listen-addr=0.0.0.0:23790", ""},
		{"/docker-entrypoint.sh zkCli.sh -server zookeeper", ""},
		{"zkServer.sh status", ""},
		{"/etc/confluent/docker/run", "COMPONENT=kafka-connect"},
		{"/opt/kafka/kafka_mirror_maker_2_run.sh", ""},
		{"/opt/bitnami/scripts/kafka/entrypoint.sh kafka-topics.sh --create --bootstrap-server kafka:9092 --topic events", "BITNAMI_APP_NAME=kafka"},
		{"/opt/kafka/bin/kafka-run-class.sh kafka.tools.MirrorMaker --consumer.config consumer.properties", ""},
		{"docker-entrypoint.sh nodetool -h cassandra repair", "CASSANDRA_VERSION=5.0.2"},
		{"docker-entrypoint.sh cqlsh cassandra -u cassandra -f /schema.cql", "CASSANDRA_VERSION=5.0.2"},
		{"/opt/bitnami/scylladb/supervisor/scylla-jmx.sh", ""},
		{"/usr/bin/fdb-kubernetes-monitor --mode sidecar --output-dir /var/fdb/shared-binaries --copy-binary fdbserver --copy-binary fdbcli", ""},
		{`sudo -u postgres /usr/bin/psql`, ""},
		{`su postgres`, ""},
		{`su postgres -c 'vacuumdb -a'`, ""},
		{`./entrypoint.sh postgres npm run dev`, ""},
		{`sh -c 'pg_ctl start; psql -f job.sql; pg_ctl stop'`, ""},
		{`sh -c 'redis-server --daemonize yes; job'`, ""},
		{`sh -c 'echo redis-server'`, ""},
		{`sh -c 'cat <<EOF
redis-server
EOF'`, ""},
		{`sh -c 'app # or: x; redis-server'`, ""},
		{`sh -c 'app > postgres'`, ""},
		{`sh -c 'v=$(true; postgres -V); echo $v'`, ""},
		{`sh backup.sh -c postgres`, ""},
		{`service postgresql status`, ""},
		{`cassandra -v`, ""},
		{`scylla sstable dump-data x`, ""},
		{`which mysqld`, ""},
		{`sh -c`, ""},
		{`sh -c 'if [ "$ROLE" = app ]; then exec app; else exec postgres; fi'`, ""},
		{`sh -c '[ -n "$WORKER" ] && exec worker; exec redis-server'`, ""},
		{`mysqld -I`, ""},
		{`patroni --validate-config patroni.yml`, ""},

		// These do run a server, but nothing in the line says so: other images have the same one, or it is a manager that candor does not know.
		{"/bin/sh /launch.sh init", "PGROOT=/home/postgres/pgdata/pgroot"},
		{"/controller/manager instance run --status-port-tls --log-level=info", ""},
		{"/docker-entrypoint.sh start", "KAFKA_HOME=/kafka"},
		{"/tini -g -- /docker-entrypoint.sh mgmtapi", "CASSANDRA_VERSION=5.0.2"},
		{"/usr/bin/dumb-init /bin/bash /run.sh", "CASSANDRA_VERSION=5.0.2"},
		{"/docker-entrypoint.py --seeds=scylla-node1 --smp 1 --memory 750M --overprovisioned 1 --api-address 0.0.0.0", ""},
		{"/usr/bin/fdb-kubernetes-monitor --input-dir /var/dynamic-conf --log-path /var/log/fdb-trace-logs/monitor.log", ""},
	},
}

func nameOf(db *Database) string { return cmp.Or(db, &Database{}).Name }

func TestInfer(t *testing.T) {
	total := 0
	for want, lines := range commandLines {
		total += len(lines)
		for _, c := range lines {
			command, err := text.SplitWords(c.line)
			require.NoError(t, err)
			if got := nameOf(Infer(command, strings.Fields(c.environ)).DB); got != want {
				t.Errorf("%s: inferred %q, and not %q", c.line, got, want)
			}
		}
	}
	require.Greater(t, 3*len(commandLines[""]), total, "a third of the lines infer nothing")
}

func TestTheDirectoryIsTheOneThatTheServerIsGiven(t *testing.T) {
	for script, want := range map[string]string{
		`postgres`:                                          "/image",
		`PGDATA=/own postgres`:                              "/own",
		`PGDATA=/own initdb; postgres`:                      "/image",
		`export PGDATA=$PGDATA/sub; exec postgres`:          "/image/sub",
		`D=${UNSET:-/own}; su postgres -c "postgres -D $D"`: "/own",
		`pg_basebackup -D /backup; postgres`:                "/image",
		`export PGDATA=$(cat /where); postgres`:             "",
		"PGDATA=/v/`hostname` postgres":                     "",
	} {
		found := InferScript(script, nil, []string{"PGDATA=/image"})
		require.Equal(t, want, found.DB.NamedDataDir(found.Args, found.Environ), script)
		require.NotNil(t, found.DB, script)
	}
}

func TestPostgresConfiguredDataDirs(t *testing.T) {
	files := map[string]string{
		"/etc/pg/postgresql.conf":             "#data_directory = '/old'\r\ndata_directory = '/data'\t# the volume\r\n",
		"/etc/postgresql/*/*/postgresql.conf": "data_directory = '/debian'\n",
	}
	for line, want := range map[string]string{
		"postgres -D /etc/pg": "/data", "postgres -c config_file=/etc/pg/postgresql.conf": "/data", "postgres --config-file=pg/postgresql.conf": "/data",
		"service postgresql start": "/debian", "postgres -D /etc/pg -c data_directory=/own": "", "postgres": "",
	} {
		dirs := postgresConfiguredDataDirs(strings.Fields(line), nil, "/etc", func(pattern string) string { return files[pattern] })
		require.Equal(t, want, strings.Join(dirs, ","), line)
	}
}

func TestOfServer(t *testing.T) {
	for line, want := range map[string]string{
		"redis-server *:6379":                            "redis",
		"/usr/bin/redis-server *:6379 [cluster]":         "redis",
		"redis-server *:26379 [sentinel]":                "",
		"postgres|-D|/data":                              "postgres",
		"postgres|--single":                              "",
		"postgres: checkpointer":                         "",
		"java|-cp|/libs/*|kafka.Kafka|server.cfg":        "kafka",
		"java|-Dmain=kafka.Kafka|-jar|app.jar":           "",
		"bash|/usr/bin/mysqld":                           "",
		"beam.smp|-noinput|-s|rabbit|boot|--":            "rabbitmq",
		"beam.smp|-run|escript|start|-extra|rabbitmqctl": "",
		"java|-m|org.elasticsearch.server/org.elasticsearch.bootstrap.Elasticsearch": "elasticsearch",
		"java|org.elasticsearch.launcher.CliToolLauncher":                            "",
		"clickhouse|server": "clickhouse",
		"clickhouse|client": "",
		"|":                 "",
	} {
		require.Equal(t, want, nameOf(OfServer(strings.Split(line, "|"))), line)
	}
}

func TestIsManager(t *testing.T) {
	require.True(t, IsManager(model.Process{Name: "patroni"}))
	require.True(t, IsManager(model.Process{Name: "python3", Args: []string{"python3", "/usr/bin/patroni", "x.yml"}}))
	require.False(t, IsManager(model.Process{Name: "tail", Args: []string{"tail", "/var/log/patroni"}}))
}

func FuzzInfer(f *testing.F) {
	f.Add("sh\x00-c\x00su postgres -c \"$@\" | tee\x00sh\x00postgres")
	f.Fuzz(func(t *testing.T, line string) {
		command := strings.Split(line, "\x00")
		OfServer(command)
		require.Equal(t, Infer(command, nil), Infer(append([]string{"gosu", "user"}, command...), nil), "a wrapper changes nothing")
	})
}
