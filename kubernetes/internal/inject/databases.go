package inject

import "regexp"

// database is what tells a database's container from others. candor itself knows much more, and works that out when it starts.
type database struct {
	preset     string
	images     []string       // words that name it in an image's repository
	port       int32          // where its clients usually connect
	otherPorts []int32        // where they may connect instead, as with TLS
	servers    *regexp.Regexp // matches the path of the server, or of a well-known script that starts it
	tools      *regexp.Regexp // matches the path of a client or a tool that comes in its image
	replace    string         // as in a recipe
}

// pathEndsIn matches whole elements at the end of a path.
func pathEndsIn(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(^|/)(` + alternatives + `)$`)
}

// databases has one entry for each of candor's presets. The scripts in scripts/NAME are Bitnami's, and those called run-NAME are sclorg's.
var databases = []*database{
	{
		preset: "postgres", port: 5432, images: []string{"postgres", "postgresql", "postgis", "pgvector", "timescaledb"},
		servers: pathEndsIn(`postgres|postmaster|patroni|run-postgresql(-master|-slave)?|scripts/postgresql(-repmgr)?/run\.sh`),
		tools:   pathEndsIn(`psql|pg[^/]*`),
	},
	{
		preset: "mysql", port: 3306, images: []string{"mysql", "mariadb", "percona", "xtradb"},
		servers: pathEndsIn(`mysqld(_safe)?|mariadbd(-safe)?|run-mysqld(-master|-slave)?|scripts/(mysql|mariadb|mariadb-galera)/run\.sh`),
		tools:   pathEndsIn(`(mysql|mariadb)[^/.]*`),
	},
	{
		preset: "redis", port: 6379, images: []string{"redis", "valkey"},
		servers: pathEndsIn(`(redis|redis-stack|valkey)-server|run-(redis|valkey)|scripts/(redis|valkey)(-cluster)?/run\.sh|` +
			`start-scripts/start-(master|primary|replica|node)\.sh`),
		tools: pathEndsIn(`(redis|valkey)-[^/.]*`),
	},
	{
		preset: "mongodb", port: 27017, images: []string{"mongo", "mongodb"},
		servers: pathEndsIn(`mongod|run-mongod|scripts/mongodb/run\.sh`),
		tools:   pathEndsIn(`mongo[^/.]*`),
	},
	{
		preset: "etcd", port: 2379, images: []string{"etcd"},
		servers: pathEndsIn(`etcd|scripts/etcd/run\.sh`),
		tools:   pathEndsIn(`etcd[^/.]*`),
	},
	{
		preset: "zookeeper", port: 2181, images: []string{"zookeeper"},
		servers: pathEndsIn(`zkServer\.sh|zookeeper-server-start(\.sh)?|zookeeper_run\.sh|start-zookeeper|scripts/zookeeper/run\.sh`),
		tools:   pathEndsIn(`zkCli\.sh|zookeeper-shell[^/]*`),
	},
	{
		preset: "kafka", port: 9092, images: []string{"kafka"},
		servers: pathEndsIn(`kafka-server-start(\.sh)?|kafka_run\.sh|start-kafka\.sh|kafka/docker/run|scripts/kafka/run\.sh`),
		tools:   pathEndsIn(`(kafka[-_]|connect-)[^/]*`),
	},
	{
		preset: "cassandra", port: 9042, images: []string{"cassandra"},
		servers: pathEndsIn(`cassandra|scripts/cassandra/run\.sh`),
		tools:   pathEndsIn(`cqlsh|nodetool|cassandra-stress`),
	},
	{
		preset: "scylla", port: 9042, images: []string{"scylla", "scylladb"}, replace: "/usr/bin/supervisord",
		servers: pathEndsIn(`scylla|scripts/scylladb/run\.sh`),
		tools:   pathEndsIn(`cqlsh|nodetool|scylla-[^/]*`),
	},
	{
		preset: "foundationdb", port: 4500, images: []string{"foundationdb"},
		servers: pathEndsIn(`fdbserver|fdbmonitor|fdb\.bash`),
		tools:   pathEndsIn(`fdb[^/.]*|backup_agent`),
	},
	{
		preset: "rabbitmq", port: 5672, otherPorts: []int32{5671}, images: []string{"rabbitmq"},
		servers: pathEndsIn(`rabbitmq-server|scripts/rabbitmq/run\.sh`),
		tools:   pathEndsIn(`rabbitmq[^/.]*`),
	},
	{
		preset: "elasticsearch", port: 9200, images: []string{"elasticsearch", "opensearch"},
		servers: pathEndsIn(`(elastic|open)search|eswrapper|opensearch-docker-entrypoint\.sh|scripts/(elastic|open)search/run\.sh`),
		tools:   pathEndsIn(`(elastic|open)search-[^/.]*`),
	},
	{
		preset: "clickhouse", port: 8123, otherPorts: []int32{8443, 9000, 9440}, images: []string{"clickhouse"},
		servers: pathEndsIn(`clickhouse-(server|docker-init)|scripts/clickhouse/run\.sh`),
		tools:   pathEndsIn(`clickhouse-[^/.]*`),
	},
}

// imageVariant matches a word that may follow a database's name in a repository, and leaves it the database's image.
var imageVariant = regexp.MustCompile(`^(server|cluster|galera|repmgr|sharded|stack|ha|community|enterprise|native|fips|alpine|wolfi|oss|\D{0,6}\d+s?)$`)

// clientImage matches a word that shows a client's image wherever it stands, as in fluentd-elasticsearch.
var clientImage = regexp.MustCompile(`^(exporter|fluentd|curator)$`)

// sharedScript matches the script that starts the server in each of Confluent's images.
var sharedScript = pathEndsIn(`confluent/docker/run`)

// sideWork matches the name of a program or a container that does not serve, whichever database's image it is in.
var sideWork = pathEndsIn(`sleep|tail|cat|[^/]*(sentinel|\bkeeper|exporter|backup|dump)[^/]*`)
