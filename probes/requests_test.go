package probes

import (
	"bufio"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sentTo(t *testing.T, spec, reply string) (Result, string) {
	t.Helper()
	result, sent, err := converse(mustParse(t, spec), strings.NewReader(reply))
	require.NoError(t, err)
	return result, sent
}

func TestPostgresStartupPacket(t *testing.T) {
	for _, c := range []struct{ variable, spec, want string }{
		{"", "postgres://db", "user\x00postgres\x00database\x00postgres\x00"},
		{"app", "postgres://db/", "user\x00app\x00database\x00postgres\x00"},
		{"app", "postgres://probe:secret@db/shop?sslmode=require", "user\x00probe\x00database\x00shop\x00"},
	} {
		t.Setenv("POSTGRES_USER", c.variable)
		_, sent := sentTo(t, c.spec, postgresSCRAM)
		assert.Equal(t, bigEndian(len(sent))+"\x00\x03\x00\x00"+c.want+"application_name\x00candor\x00\x00", sent)
	}
}

func TestPostgresSessionIsEndedProperly(t *testing.T) {
	_, sent := sentTo(t, "postgres://db", postgresSession)
	assert.True(t, strings.HasSuffix(sent, "X\x00\x00\x00\x04"), "%q", sent)
}

func TestRedisLogin(t *testing.T) {
	const ping, noAuth = "*1\r\n$4\r\nPING\r\n", "-NOAUTH Authentication required.\r\n"

	result, sent := sentTo(t, "redis://:secret@db", "+PONG\r\n")
	assert.Equal(t, Result{State: Serving}, result)
	assert.Equal(t, ping+"*1\r\n$4\r\nINFO\r\n", sent, "a server that does not ask gets no password")

	result, sent = sentTo(t, "redis://:a%20b%0D%0A@db", noAuth+"+OK\r\n-LOADING text\r\n")
	assert.Equal(t, NotServing, result.State)
	assert.Equal(t, ping+"*2\r\n$4\r\nAUTH\r\n$5\r\na b\r\n\r\n"+ping, sent)

	result, sent = sentTo(t, "redis://probe:secret@db", noAuth+"-ERR unknown command 'AUTH', with args 'secret'\r\n")
	assert.Equal(t, Result{State: Serving, Detail: "rejects the check's password, so its state is unknown" + redisPasswordAdvice}, result)
	assert.Equal(t, ping+"*3\r\n$4\r\nAUTH\r\n$5\r\nprobe\r\n$6\r\nsecret\r\n", sent)
}

func TestHTTPRequest(t *testing.T) {
	_, sent := sentTo(t, "http://probe:p%40ss@db:8080/a b?c=d e#f", httpReply("200 OK"))
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(sent)))
	require.NoError(t, err)
	assert.Equal(t, "GET db:8080 /a%20b?c=d%20e", request.Method+" "+request.Host+" "+request.RequestURI)
	user, password, _ := request.BasicAuth()
	assert.Equal(t, "probe p@ss", user+" "+password)
}

func TestEtcdRequest(t *testing.T) {
	_, sent := sentTo(t, "etcd://db", httpReply("200 OK"))
	assert.Contains(t, sent, "GET /health HTTP/1.1\r\nHost: db:2379\r\n")
}

func TestValuesFromTheImagesEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "value")
	require.NoError(t, os.WriteFile(file, []byte("from a file\n"), 0o600))
	sentFrom := func(peer, spec string) string {
		var sent strings.Builder
		c, w := mustParse(t, spec), newWire(struct {
			io.Reader
			io.Writer
		}{strings.NewReader("-NOAUTH\r\n+OK\r\n+PONG\r\n"), &sent})
		w.remote = netip.MustParseAddr(peer)
		_, _ = c.protocol.ask(w, c)
		return sent.String()
	}
	for _, name := range []string{"REDISCLI_AUTH", "VALKEYCLI_AUTH", "REDIS_PASSWORD", "VALKEY_PASSWORD"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name+"_FILE", file)
			assert.Contains(t, sentFrom("127.0.0.1", "redis://db"), "\r\nfrom a file\r\n")
			t.Setenv(name, "secret")
			assert.Contains(t, sentFrom("127.0.0.1", "redis://db"), "\r\nsecret\r\n")
			assert.NotContains(t, sentFrom("203.0.113.77", "redis://db"), "AUTH", "it is not for another machine")
			assert.NotContains(t, sentFrom("127.0.0.1", "redis://:own@db"), "secret")
		})
	}

	t.Setenv("POSTGRES_USER", "")
	t.Setenv("POSTGRES_USER_FILE", file)
	assert.Equal(t, "from a file", mustParse(t, "postgres://db").user)
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	for _, unusable := range []string{pipe, file + ".missing", "/dev/zero"} {
		t.Setenv("POSTGRES_USER_FILE", unusable)
		assert.Equal(t, "postgres", mustParse(t, "postgres://db").user)
	}
}

func FuzzMariaDBLogin(f *testing.F) {
	const password = "not-on-the-wire"
	greeting := mysqlPacket("\x0a11.4.2-MariaDB\x00" + strings.Repeat("s", 44))
	for _, plugin := range []string{nativePasswordPlugin, "mysql_clear_password"} {
		body := "\xfe" + plugin + "\x00" + strings.Repeat("s", saltLength)
		f.Add(greeting + littleEndian(2<<24|len(body)) + body)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		var sent strings.Builder
		w := newWire(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(reply), &sent})
		w.remote, w.keyring = netip.IPv6Loopback(), &Keyring{Server: &Launch{Environ: []string{"MYSQL_ROOT_PASSWORD=" + password}}}
		result, _ := askMySQL(w, Check{})
		require.NotContains(t, sent.String()+result.Detail, password)
	})
}
