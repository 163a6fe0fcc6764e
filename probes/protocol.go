package probes

import "io"

// protocol describes how to check one kind of server.
type protocol struct {
	scheme      string
	defaultPort string
	tls         tlsMode
	// stateless means that an attempt remembers nothing from earlier ones, such as whether the server wanted TLS. It is set for tcp and
	// http(s), where candor does not know what kind of server it is talking to.
	stateless bool
	// workerPerConnection means that each connection ties up one of the server's limited number of processes or threads.
	workerPerConnection bool
	// hasUnixScheme means that there is also a scheme SCHEME+unix, for a Unix socket.
	hasUnixScheme bool
	// hangsUpWhenFull means that at its connection limit the server may close a new connection with no reply. Redis does so only over TLS.
	hangsUpWhenFull bool
	// ask speaks the protocol on an open connection. It returns an error if it got no reply that it understands.
	// It may return a result together with the error. That result is used unless a retry, with TLS switched on or off, gets an answer.
	ask func(*wire, Check) (Result, error)
	// startTLS, if set, makes the plain-text exchange that comes before a TLS handshake.
	startTLS func(io.ReadWriter) error
	// fallback, if set, is a cheaper question for a server that does not answer in time, to find out whether it is alive.
	fallback *protocol
}

type tlsMode uint8

const (
	tlsIfDemanded tlsMode = iota // plain text first, and TLS if the server does not understand that
	tlsNever
	tlsAlways
)

var protocols = []protocol{
	{scheme: "tcp", ask: askTCP, tls: tlsNever, stateless: true},
	{scheme: "http", defaultPort: "80", ask: askHTTP, tls: tlsNever, stateless: true},
	{scheme: "https", defaultPort: "443", ask: askHTTP, tls: tlsAlways, stateless: true},
	{scheme: "postgres", defaultPort: "5432", ask: askPostgres, startTLS: startPostgresTLS, workerPerConnection: true, hasUnixScheme: true},
	// MySQL sends its greeting in plain text even if it demands TLS.
	{scheme: "mysql", defaultPort: "3306", ask: askMySQL, tls: tlsNever, workerPerConnection: true, hasUnixScheme: true},
	{scheme: "redis", defaultPort: "6379", ask: askRedis, hasUnixScheme: true, hangsUpWhenFull: true},
	{scheme: "zookeeper", defaultPort: "2181", ask: askZooKeeper, hangsUpWhenFull: true},
	{scheme: "etcd", defaultPort: "2379", ask: askEtcd, fallback: &protocol{ask: askEtcdMemberOnly}},
	{scheme: "mongodb", defaultPort: "27017", ask: askMongoDB, hangsUpWhenFull: true, workerPerConnection: true, hasUnixScheme: true},
	{scheme: "cql", defaultPort: "9042", ask: askCQL},
	{scheme: "kafka", defaultPort: "9092", ask: askKafka},
	{scheme: "amqp", defaultPort: "5672", ask: askAMQP},
	{scheme: "elasticsearch", defaultPort: "9200", ask: askElasticsearch},
	{scheme: "clickhouse", defaultPort: "8123", ask: askClickHouse},
}

// These are parts of a result's Detail that several protocols share.
const (
	tooManyConnections = "too many connections"
	timedOut           = "timed out"
	stateUnknown       = ", so its state is unknown"
)
