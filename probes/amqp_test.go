package probes

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAMQPIsAskedOnlyUntilItHasAnswered(t *testing.T) {
	config := serverTLS(t)
	for name, secure := range map[string]func(func(net.Conn)) func(net.Conn){
		"plain": func(handle func(net.Conn)) func(net.Conn) { return handle },
		"TLS":   func(handle func(net.Conn)) func(net.Conn) { return overTLS(config, handle) },
	} {
		t.Run(name, func(t *testing.T) {
			requests, mayClose := make(chan string, 3), make(chan struct{}, 2)
			spec := "amqp://" + fakeServer(t, secure(func(conn net.Conn) {
				request, _ := io.ReadAll(io.LimitReader(conn, int64(len(amqpHeader))))
				requests <- string(request)
				if len(request) > 0 {
					says(amqpStart)(conn)
				} else {
					<-mayClose
				}
			}))
			defer close(mayClose)

			require.Equal(t, healthy, runCheck(t, spec))
			require.Equal(t, amqpHeader, <-requests)
			mayClose <- struct{}{}
			require.Equal(t, healthy, runCheck(t, spec))
			require.Empty(t, <-requests)
			require.Equal(t, noAnswer(timedOut), runWithin(t, 50*time.Millisecond, spec), "a server that hangs")
		})
	}
}

func TestAMQPBehindTheProxyProtocolIsServing(t *testing.T) {
	result := runCheck(t, "amqp://"+fakeServer(t, hangsUp))
	require.Equal(t, Serving, result.State)
	require.Contains(t, result.Detail, "proxy_protocol")
}
