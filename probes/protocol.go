package probes

import (
	"bufio"
	"errors"
	"io"
	"net/netip"
)

// protocol is how to put the question to one kind of server.
type protocol struct {
	scheme string
	port   string
	tls    tlsUse
	// generic means that anything may be behind it, so one attempt says nothing of the next.
	generic bool
	// workerPerConnection means that each connection ties up one of a limited number of processes or threads.
	workerPerConnection bool
	// overUnix means that it may be asked at a Unix socket.
	overUnix bool
	// muteWhenFull means that at its limit of connections the server may hang up without a word.
	muteWhenFull bool
	// ask returns an error when it got no reply that it understands. It may
	// return a result as well, which stands unless TLS gives a better one.
	ask func(*wire, Check) (Result, error)
	// startTLS, if set, is the plain text that comes before a TLS handshake.
	startTLS func(io.ReadWriter) error
	// easier, if set, is what to ask of a server that does not answer in time, to see whether it lives.
	easier *protocol
}

type tlsUse uint8

const (
	tlsIfDemanded tlsUse = iota
	tlsNever
	tlsAlways
)

var protocols = []protocol{
	{scheme: "tcp", ask: askTCP, tls: tlsNever, generic: true},
	{scheme: "http", port: "80", ask: askHTTP, tls: tlsNever, generic: true},
	{scheme: "https", port: "443", ask: askHTTP, tls: tlsAlways, generic: true},
	{scheme: "postgres", port: "5432", ask: askPostgres, startTLS: startPostgresTLS, workerPerConnection: true, overUnix: true},
	{scheme: "mysql", port: "3306", ask: askMySQL, tls: tlsNever, workerPerConnection: true, overUnix: true}, // it greets before any TLS
	{scheme: "redis", port: "6379", ask: askRedis, overUnix: true, muteWhenFull: true},                       // over TLS
	{scheme: "zookeeper", port: "2181", ask: askZooKeeper, muteWhenFull: true},
	{scheme: "etcd", port: "2379", ask: askEtcd, easier: &protocol{ask: askEtcdAlone}},
	{scheme: "mongodb", port: "27017", ask: askMongoDB, muteWhenFull: true, workerPerConnection: true, overUnix: true},
	{scheme: "cql", port: "9042", ask: askCQL},
	{scheme: "kafka", port: "9092", ask: askKafka},
}

// Details that several protocols share.
const (
	tooManyConnections = "too many connections"
	timedOut           = "timed out"
	stateHidden        = ", so its state is unknown"
)

// maxReply bounds all that one connection reads.
const maxReply = 64 << 10

var errGarbled = errors.New("the reply is not in this protocol; is the port right?")

// wire is a connection whose reads are bounded.
type wire struct {
	*bufio.Reader
	out io.Writer

	from, to netip.Addr
	guard    *guard
	keys     *Keyring // may be nil

	// parting is set by a protocol that stops at the login.
	parting parting
	// lastWords may be set with it, to go on talking after the attempt has its result.
	lastWords func()
}

func newWire(conn io.ReadWriter) *wire {
	w := &wire{Reader: new(bufio.Reader), guard: &guard{}}
	w.use(conn)
	return w
}

func (w *wire) use(conn io.ReadWriter) {
	w.Reset(io.LimitReader(conn, maxReply))
	w.out = conn
}

func (w *wire) send(request string) error {
	_, err := io.WriteString(w.out, request)
	return err
}

// take reads exactly n bytes. n may come from the server, so it is not trusted.
func (w *wire) take(n uint32) ([]byte, error) {
	if n > maxReply {
		return nil, errGarbled
	}
	data := make([]byte, n)
	_, err := io.ReadFull(w, data)
	return data, err
}

// exchange sends a request and reads the fixed-size header of the reply.
func (w *wire) exchange(request string, headerSize uint32) ([]byte, error) {
	if err := w.send(request); err != nil {
		return nil, err
	}
	return w.take(headerSize)
}
