package probes

import (
	"bytes"
	"encoding/binary"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func bigEndian(n int) string    { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func littleEndian(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func postgresMessage(kind, body string) string { return kind + bigEndian(4+len(body)) + body }
func postgresError(code, message string) string {
	return postgresMessage("E", "SFATAL\x00C"+code+"\x00M"+message+"\x00\x00")
}
func mysqlPacket(body string) string { return littleEndian(len(body)) + body }
func mysqlError(code int) string     { return mysqlPacket("\xff" + littleEndian(code)[:2] + "text") }
func bson(fields string) string      { return littleEndian(len(fields)+5) + fields + "\x00" }
func mongoReply(fields string) string {
	rest := "\x07\x00\x00\x00\x01\x00\x00\x00\xdd\x07\x00\x00\x00\x00\x00\x00\x00" + bson(fields+"\x01ok\x00\x00\x00\x00\x00\x00\x00\xf0\x3f")
	return littleEndian(4+len(rest)) + rest
}
func cqlFrame(opcode, body string) string {
	return "\x84\x00\x00\x01" + opcode + bigEndian(len(body)) + body
}
func redisBulk(lines ...string) string {
	text := strings.Join(lines, "\r\n")
	return "$" + strconv.Itoa(len(text)) + "\r\n" + text + "\r\n"
}
func redisInfo(lines ...string) string { return "+PONG\r\n" + redisBulk(lines...) }
func httpReply(status string) string   { return "HTTP/1.1 " + status + "\r\nContent-Length: 2\r\n\r\n{}" }

var amqpStart = amqpMethodFrame + bigEndian(6) + amqpConnectionStart + "\x00\x09\xce"

const linkDown = "uptime_in_seconds:50\r\nmaster_link_status:down\r\nmaster_link_down_since_seconds:"

var (
	postgresSCRAM   = postgresMessage("R", bigEndian(10)+"SCRAM-SHA-256\x00\x00")
	postgresTrust   = postgresMessage("R", bigEndian(0))
	postgresSession = postgresTrust + postgresMessage("S", "TimeZone\x00UTC\x00") + postgresMessage("Z", "I")

	everyBSONType = "\x03topologyVersion\x00" + bson("\x08secondary\x00\x01") + "\x04hosts\x00" + bson("") +
		"\x02setName\x00\x02\x00\x00\x00a\x00" + "\x07electionId\x00123456789012" + "\x09localTime\x0012345678" +
		"\x11operationTime\x0012345678" + "\x12connectionId\x0012345678" + "\x10setVersion\x001234" +
		"\x05hash\x00\x02\x00\x00\x00\x00ab" + "\x0anothing\x00"
)

// replies lists what servers say. The first of each scheme is a healthy server.
var replies = []struct {
	scheme, name, reply string
	state               State
	detail              string
}{
	{"http", "ok", httpReply("200 OK"), Serving, ""},
	{"http", "redirect", "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n", Serving, ""},
	{"http", "hints, then an error", "HTTP/1.1 103 Early Hints\r\n\r\n" + httpReply("500 secret"), NoAnswer, "HTTP 500 Internal Server Error"},
	{"http", "bad request", httpReply("400 Bad"), NoAnswer, "HTTP 400"},
	{"http", "echo", "GET /?token=secret HTTP/1.1\r\n\r\n", NoAnswer, "not in this protocol"},
	{"http", "endless header", "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxReply) + "\r\n\r\n", NoAnswer, "reply"},

	{"etcd", "healthy", httpReply("200 OK"), Serving, ""},
	{"etcd", "no leader", httpReply("503 Service Unavailable"), NotServing, "no leader"},
	{"etcd", "login", httpReply("401 Unauthorized"), Serving, "demands a login"},
	{"etcd", "peer port", httpReply("404 Not Found"), NotServing, "HTTP 404"},

	{"postgres", "password", postgresSCRAM, Serving, ""},
	{"postgres", "trust", postgresSession, Serving, ""},
	{"postgres", "trust, then nothing", postgresTrust, NotServing, "did not open the session"},
	{"postgres", "unknown role", postgresTrust + postgresError("28000", `role "secret" does not exist`), Serving, "28000"},
	{"postgres", "unknown database", postgresTrust + postgresError("3D000", "secret"), Serving, "3D000"},
	{"postgres", "refused, no TLS on offer", postgresError("28000", "secret, no encryption"), Serving, "28000"},
	{"postgres", "full", postgresError("53300", "secret"), Serving, "too many connections"},
	{"postgres", "pooler, wrong database", postgresError("08P01", "no such database: secret"), Serving, "08P01"},
	{"postgres", "pooler, full", postgresError("08P01", "no more connections allowed (max_client_conn)"), Serving, "too many connections"},
	{"postgres", "pooler, no backend", postgresError("08P01", "pgbouncer cannot connect to server"), NotServing, "cannot reach its backend"},
	{"postgres", "pooler, no backend for a query", postgresSession + postgresError("08P01", "server login has been failing, cached error: secret"), NotServing, "cannot reach its backend"},
	{"postgres", "recovery", postgresError("57P03", "the database system is starting up"), NotServing, "starting up"},
	{"postgres", "unprintable", postgresError("57P03", "a\n\x1b[2J\xff"+strings.Repeat("b", 999)), NotServing, "a??[2J?bbb"},
	{"postgres", "files gone", postgresError("58P01", "secret"), NotServing, "58P01"},
	{"postgres", "out of processes", "Ecould not fork new process for connection\n\x00", NotServing, "cannot start a process"},
	{"postgres", "no SQLSTATE", postgresMessage("E", "\x00"), NoAnswer, "not in this protocol"},
	{"postgres", "huge", "R\xff\xff\xff\xff", NoAnswer, "not in this protocol"},
	{"postgres", "negative", "R\x00\x00\x00\x03", NoAnswer, "not in this protocol"},

	{"mysql", "greeting", mysqlPacket("\x0a5.5.5-10.11.6-MariaDB\x00\x01\x00\x00\x00"), Serving, ""},
	{"mysql", "full", mysqlError(1040), Serving, "too many connections"},
	{"mysql", "blocked", mysqlError(1129), Serving, "blocked"},
	{"mysql", "no account", mysqlError(1130), Serving, "no account"},
	{"mysql", "shutting down", mysqlError(1053), NotServing, "1053"},
	{"mysql", "empty", mysqlPacket(""), NoAnswer, "not in this protocol"},
	{"mysql", "huge", "\xff\xff\xff\x00\x0a", NoAnswer, "not in this protocol"},

	{"redis", "pong", "+PONG\r\n", Serving, ""},
	{"redis", "login", "-NOAUTH Authentication required.\r\n", Serving, "demands a login"},
	{"redis", "no permission", "-NOPERM User secret has no permissions\r\n", Serving, "demands a login"},
	{"redis", "full", "-ERR max number of clients reached\r\n", Serving, "too many connections"},
	{"redis", "renamed", "-ERR unknown command 'PING'\r\n", Serving, "PING disabled"},
	{"redis", "loading", "-LOADING text\r\n", NotServing, "LOADING"},
	{"redis", "busy", "-BUSY text\r\n", NotServing, "BUSY"},
	{"redis", "cannot save", "-MISCONF text\r\n", NotServing, "MISCONF"},
	{"redis", "no primary", "-MASTERDOWN text\r\n", NotServing, "MASTERDOWN"},
	{"redis", "protected", "-DENIED text\r\n", NotServing, "DENIED"},
	{"redis", "another error", "-READONLY secret\r\n", NotServing, "READONLY"},
	{"redis", "no cluster", "-CLUSTERDOWN secret\r\n", Serving, "CLUSTERDOWN"},
	{"redis", "a cluster that fails", redisInfo("cluster_enabled:1") + redisBulk("cluster_state:fail"), Serving, "CLUSTERDOWN"},
	{"redis", "a cluster that works", redisInfo("cluster_enabled:1") + redisBulk("cluster_state:ok"), Serving, ""},
	{"redis", "INFO is not allowed", "+PONG\r\n-NOPERM secret\r\n", Serving, "refuses INFO"},
	{"redis", "INFO is huge", "+PONG\r\n$99999999\r\n", Serving, ""},
	{"redis", "a replica", redisInfo("master_link_status:up"), Serving, ""},
	{"redis", "never synced", redisInfo(linkDown + "-1"), NotServing, "never synced"},
	{"redis", "never synced, before 6.2", redisInfo(linkDown + "1790000000"), NotServing, "never synced"},
	{"redis", "first sync, over old keys", redisInfo(linkDown+"-1", "master_sync_in_progress:1", "db0:keys=1"), NotServing, "first sync"},
	{"redis", "old keys and no primary", redisInfo(linkDown+"-1", "db3:keys=1"), Serving, "has not reached"},
	{"redis", "lost its primary", redisInfo(linkDown + "0"), Serving, "lost its primary"},
	{"redis", "a mail server", "+OK POP3 ready\r\n", NoAnswer, "not in this protocol"},
	{"redis", "huge", "$9999999999\r\n", NoAnswer, "not in this protocol"},

	{"zookeeper", "follower", "Zookeeper version: 3.8.0\nZxid: 0x0\nMode: follower\nNode count: 5\n", Serving, ""},
	{"zookeeper", "read-only", "Zookeeper version: 3.8.0\nMode: read-only\n", NotServing, "read-only"},
	{"zookeeper", "no quorum", "This ZooKeeper instance is not currently serving requests\n", NotServing, "no quorum"},
	{"zookeeper", "disabled", "srvr is not executed because it is not in the whitelist.\n", Serving, "srvr disabled"},
	{"zookeeper", "cut short", "Zookeeper version: 3.8.0\n", NoAnswer, "closed"},

	{"mongodb", "primary", mongoReply(everyBSONType + "\x08isWritablePrimary\x00\x01"), Serving, ""},
	{"mongodb", "secondary", mongoReply("\x08isWritablePrimary\x00\x00\x08secondary\x00\x01"), Serving, ""},
	{"mongodb", "arbiter", mongoReply("\x08secondary\x00\x00\x08arbiterOnly\x00\x01"), Serving, "arbiter"},
	{"mongodb", "recovering", mongoReply(everyBSONType + "\x08secondary\x00\x00"), NotServing, "neither"},
	{"mongodb", "not initiated", mongoReply("\x08isreplicaset\x00\x01"), NotServing, "no replica set"},
	{"mongodb", "old", mongoReply("\x10code\x00" + littleEndian(59)), Serving, "too old"},
	{"mongodb", "huge field", mongoReply("\x02a\x00\xff\xff\xff\xff"), NoAnswer, "not in this protocol"},
	{"mongodb", "huge", "\xff\xff\xff\x7f" + mongoReply("")[4:], NoAnswer, "not in this protocol"},

	{"cql", "supported", cqlFrame("\x06", "\x00\x00"), Serving, ""},
	{"cql", "bootstrapping", cqlFrame("\x00", bigEndian(0x1002)), NotServing, "0x1002"},
	{"cql", "overloaded", cqlFrame("\x00", bigEndian(0x1001)), Serving, "overloaded"},
	{"cql", "other version", cqlFrame("\x00", bigEndian(0x000a)), Serving, "version 4"},
	{"cql", "login", cqlFrame("\x00", bigEndian(0x0100)), Serving, "demands a login"},
	{"cql", "echo", cqlOptions, NoAnswer, "not in this protocol"},
	{"cql", "huge", "\x84\x00\x00\x01\x06\xff\xff\xff\xff", NoAnswer, "not in this protocol"},

	{"kafka", "versions", bigEndian(16) + "cndr\x00\x00" + bigEndian(1) + "\x00\x12\x00\x00\x00\x03", Serving, ""},
	{"kafka", "unsupported version", bigEndian(10) + "cndr\x00\x23" + bigEndian(0), Serving, ""},
	{"kafka", "echo", kafkaAPIVersions, NoAnswer, "not in this protocol"},
	{"kafka", "huge count", bigEndian(10) + "cndr\x00\x00\xff\xff\xff\xff", NoAnswer, "not in this protocol"},
	{"kafka", "huge", "\x7f\xff\xff\xffcndr", NoAnswer, "not in this protocol"},

	{"amqp", "start", amqpStart, Serving, ""},
	{"amqp", "another version", "AMQP\x03\x01\x00\x00", Serving, "version 0-9-1"},
	{"amqp", "another method", amqpMethodFrame + bigEndian(4) + "\x00\x0a\x00\x32\xce", NoAnswer, "not in this protocol"},
	{"amqp", "http", httpReply("400 Bad Request"), NoAnswer, "not in this protocol"},
	{"amqp", "huge", amqpMethodFrame + "\x7f\xff\xff\xff", NoAnswer, "not in this protocol"},
	{"amqp", "length that wraps around", amqpMethodFrame + "\xff\xff\xff\xff", NoAnswer, "not in this protocol"},

	{"elasticsearch", "ok", httpReply("200 OK"), Serving, ""},
	{"elasticsearch", "login", httpReply("401 Unauthorized"), Serving, "demands a login"},
	{"elasticsearch", "circuit breaker", httpReply("429 Too Many Requests"), Serving, "overloaded"},
	{"elasticsearch", "security not initialised", httpReply("503 Service Unavailable"), NotServing, "HTTP 503"},
	{"clickhouse", "ok", httpReply("200 OK"), Serving, ""},
	{"clickhouse", "no such handler", httpReply("404 Not Found"), Serving, "HTTP 404"},
	{"clickhouse", "native port", httpReply("400 Bad Request"), NotServing, "HTTP 400"},
}

func TestReplies(t *testing.T) {
	for _, r := range replies {
		t.Run(r.scheme+"/"+r.name, func(t *testing.T) {
			result := runCheck(t, r.scheme+"://"+fakeServer(t, says(r.reply)))
			assert.Equal(t, r.state, result.State, result.Detail)
			assert.Contains(t, result.Detail, r.detail)
			assert.Equal(t, r.detail == "", result.Detail == "", result.Detail)
			assert.NotContains(t, result.Detail, "secret")
			assert.Regexp(t, `^[ -~]{0,160}$`, result.Detail)
		})
	}
}

// converse runs a protocol with no network, and returns what the check sent.
func converse(c Check, reply io.Reader) (Result, string, error) {
	var sent strings.Builder
	result, err := c.protocol.ask(newWire(struct {
		io.Reader
		io.Writer
	}{reply, &sent}), c)
	return result, sent.String(), err
}

// fuzzReplies holds a parser to a verdict that is explained and does not depend on how the bytes arrive.
func fuzzReplies(f *testing.F, scheme string) {
	for _, r := range replies {
		if r.scheme == scheme && len(r.reply) < 1000 {
			f.Add([]byte(r.reply))
		}
	}
	check := mustParse(f, scheme+"://user:password@127.0.0.1")
	f.Fuzz(func(t *testing.T, reply []byte) {
		whole, _, err := converse(check, bytes.NewReader(reply))
		require.True(t, whole.State == Serving || whole.Detail != "" || err != nil, "a failure with no explanation")
		dripped, _, _ := converse(check, iotest.OneByteReader(bytes.NewReader(reply)))
		require.Equal(t, whole, dripped)
	})
}

func FuzzHTTP(f *testing.F)      { fuzzReplies(f, "http") }
func FuzzEtcd(f *testing.F)      { fuzzReplies(f, "etcd") }
func FuzzPostgres(f *testing.F)  { fuzzReplies(f, "postgres") }
func FuzzMySQL(f *testing.F)     { fuzzReplies(f, "mysql") }
func FuzzRedis(f *testing.F)     { fuzzReplies(f, "redis") }
func FuzzZooKeeper(f *testing.F) { fuzzReplies(f, "zookeeper") }
func FuzzMongoDB(f *testing.F)   { fuzzReplies(f, "mongodb") }
func FuzzCQL(f *testing.F)       { fuzzReplies(f, "cql") }
func FuzzAMQP(f *testing.F)      { fuzzReplies(f, "amqp") }
func FuzzKafka(f *testing.F)     { fuzzReplies(f, "kafka") }
