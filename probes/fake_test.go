package probes

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeServer handles each connection to a loopback port until the test ends, and returns the address.
func fakeServer(t testing.TB, handle func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
		serverStates.Clear() // another test may get this port
	})
	return listener.Addr().String()
}

// says replies whatever it is asked, then ends its side of the connection.
func says(reply string) func(net.Conn) {
	return func(conn net.Conn) {
		_, _ = io.WriteString(conn, reply)
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		staysSilent(conn)
	}
}

func staysSilent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func hangsUp(net.Conn) {}

func serverTLS(t testing.TB) *tls.Config {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
}

func overTLS(config *tls.Config, handle func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		if secured := tls.Server(conn, config); secured.Handshake() == nil {
			handle(secured)
		}
	}
}

func mustParse(t testing.TB, spec string) Check {
	t.Helper()
	check, err := Parse(spec)
	require.NoError(t, err)
	return check
}

// runCheck is for servers that answer or hang up, so its deadline is never reached.
func runCheck(t testing.TB, spec string) Result {
	t.Helper()
	return runWithin(t, time.Minute, spec)
}

func runWithin(t testing.TB, limit time.Duration, spec string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	return mustParse(t, spec).Run(ctx)
}
