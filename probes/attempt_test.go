package probes

import (
	"context"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forEachProtocol runs a test for each scheme that reads a reply, with that of a healthy server.
func forEachProtocol(t *testing.T, test func(t *testing.T, scheme, healthy string)) {
	for i, r := range replies {
		if i == 0 || replies[i-1].scheme != r.scheme {
			t.Run(r.scheme, func(t *testing.T) { test(t, r.scheme, r.reply) })
		}
	}
}

func TestBrokenServersAreNoAnswer(t *testing.T) {
	garbage := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)
	forEachProtocol(t, func(t *testing.T, scheme, healthy string) {
		for name, handle := range map[string]func(net.Conn){
			"garbage":   says(string(garbage)),
			"cut short": says(healthy[:5]),
			"floods": func(conn net.Conn) {
				for err := error(nil); err == nil; {
					_, err = io.WriteString(conn, healthy[:1]+strings.Repeat("z", 4096))
				}
			},
		} {
			result := runCheck(t, scheme+"://"+fakeServer(t, handle))
			assert.Equal(t, NoAnswer, result.State, name)
			assert.NotContains(t, []string{"", "timed out"}, result.Detail, name)
		}
	})
}

func TestSlowServersTimeOut(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, scheme, healthy string) {
		// Each byte comes well within the deadline; only their sum outlasts it.
		const deadline = 60 * time.Millisecond
		drips := func(conn net.Conn) {
			for i := range len(healthy) {
				time.Sleep(deadline / 3)
				if _, err := io.WriteString(conn, healthy[i:i+1]); err != nil || t.Context().Err() != nil {
					return
				}
			}
		}
		assert.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, deadline, scheme+"://"+fakeServer(t, drips)))
		assert.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, deadline, scheme+"://"+fakeServer(t, staysSilent)))
	})
}

func TestAStartingZooKeeperIsNotWaitedFor(t *testing.T) {
	address := fakeServer(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "This ZooKeeper instance is not currently serving requests\n")
		staysSilent(conn)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	assert.Equal(t, NotServing, mustParse(t, "zookeeper://"+address).Run(ctx).State)
	assert.NoError(t, ctx.Err())
}

func TestCancellingEndsAnAttempt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := fakeServer(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		staysSilent(conn)
	})
	assert.Equal(t, Result{State: NoAnswer, Detail: "cancelled"}, mustParse(t, "redis://"+address).Run(ctx))
}

func TestTCP(t *testing.T) {
	assert.Equal(t, Result{State: Serving}, runCheck(t, "tcp://"+fakeServer(t, staysSilent)))

	// The client end of a connection holds a port on which nothing listens.
	conn, err := net.Dial("tcp", fakeServer(t, staysSilent))
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, Result{State: NoAnswer, Detail: "connection refused"}, runCheck(t, "tcp://"+conn.LocalAddr().String()))
}

// tlsOnly is a server that refuses plain text in its protocol's way.
func tlsOnly(scheme string, config *tls.Config, handle func(net.Conn)) func(net.Conn) {
	if scheme != "postgres" {
		return overTLS(config, handle)
	}
	return func(conn net.Conn) {
		first := make([]byte, 8)
		_, _ = io.ReadFull(conn, first)
		if string(first) != bigEndian(8)+bigEndian(80877103) {
			says(postgresError("28000", "no pg_hba.conf entry, no encryption"))(conn)
			return
		}
		_, _ = io.WriteString(conn, "S")
		overTLS(config, handle)(conn)
	}
}

func TestTLSOnlyServers(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, scheme, healthy string) {
		if scheme == "http" || scheme == "mysql" {
			assert.Equal(t, tlsNever, mustParse(t, scheme+"://db").protocol.tls)
			return
		}
		var connections atomic.Int32
		handle := tlsOnly(scheme, serverTLS(t), says(healthy))
		spec := scheme + "://" + fakeServer(t, func(conn net.Conn) {
			connections.Add(1)
			handle(conn)
		})
		for range 3 {
			assert.Equal(t, Result{State: Serving}, runCheck(t, spec))
		}
		assert.EqualValues(t, 1+3, connections.Load(), "plain text is tried once only")

		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			config := serverTLS(t)
			config.ClientAuth, config.MaxVersion = tls.RequireAnyClientCert, version
			assert.Equal(t, Result{State: Serving, Detail: "demands a TLS client certificate, so its state is unknown"},
				runCheck(t, scheme+"://"+fakeServer(t, tlsOnly(scheme, config, says(healthy)))))
		}
	})
}

func TestWhatTLSShows(t *testing.T) {
	config, incompatible, optional := serverTLS(t), serverTLS(t), serverTLS(t)
	incompatible.MaxVersion = tls.VersionTLS10
	optional.ClientAuth = tls.RequestClientCert
	mandatory := serverTLS(t)
	mandatory.ClientAuth = tls.RequireAnyClientCert
	for _, c := range []struct {
		name, scheme string
		handle       func(net.Conn)
		want         State
	}{
		{"the state behind it", "redis", overTLS(config, says("-LOADING text\r\n")), NotServing},
		{"a proxy with nothing behind it", "redis", overTLS(config, hangsUp), NoAnswer},
		{"no version in common", "redis", overTLS(incompatible, hangsUp), Serving},
		{"an optional certificate", "redis", overTLS(optional, says("-LOADING text\r\n")), NotServing},
		{"https, unverified", "https", overTLS(config, says(httpReply("200 OK"))), Serving},
		{"https must get its status", "https", overTLS(mandatory, says(httpReply("200 OK"))), NoAnswer},
		{"https never falls back", "https", says(httpReply("200 OK")), NoAnswer},
		{"http never upgrades", "http", overTLS(config, says(httpReply("200 OK"))), NoAnswer},
	} {
		assert.Equal(t, c.want, runCheck(t, c.scheme+"://"+fakeServer(t, c.handle)).State, c.name)
	}
	hung := fakeServer(t, overTLS(optional, staysSilent))
	assert.Equal(t, NoAnswer, runWithin(t, 200*time.Millisecond, "redis://"+hung).State, "silence after the handshake")
}

func TestServerThatDropsTLS(t *testing.T) {
	var dropped atomic.Bool
	pong := says("+PONG\r\n")
	secured := overTLS(serverTLS(t), pong)
	spec := "redis://" + fakeServer(t, func(conn net.Conn) {
		if dropped.Load() {
			pong(conn)
		} else {
			secured(conn)
		}
	})
	assert.Equal(t, Result{State: Serving}, runCheck(t, spec))
	dropped.Store(true)
	assert.Equal(t, Result{State: Serving}, runCheck(t, spec))
}

func BenchmarkPostgres(b *testing.B) {
	check := mustParse(b, "postgres://"+fakeServer(b, says(postgresSCRAM)))
	b.ReportAllocs()
	for b.Loop() {
		if result := check.Run(b.Context()); result.State != Serving {
			b.Fatal(result)
		}
	}
}
