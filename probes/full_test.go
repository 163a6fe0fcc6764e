package probes

import (
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServerThatHangsUpWithoutAWord(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, scheme, healthy string) {
		var reply atomic.Value
		spec := scheme + "://" + fakeServer(t, func(conn net.Conn) { says(reply.Load().(string))(conn) })
		after := func(said string) State {
			reply.Store(said)
			runCheck(t, spec)
			reply.Store("")
			return runCheck(t, spec).State
		}
		if scheme == "amqp" { // There a hang-up is the expected answer.
			assert.Equal(t, Serving, after(healthy))
			return
		}
		if scheme != "redis" && scheme != "zookeeper" && scheme != "mongodb" {
			assert.Equal(t, NoAnswer, after(healthy))
			return
		}
		assert.Equal(t, NotServing, after(""), "it is alive, but has never served")
		assert.Equal(t, Serving, after(healthy))
		assert.Equal(t, Serving, after(""), "it stays so")
		for _, r := range replies {
			if r.scheme == scheme && r.state == NotServing {
				assert.Equal(t, NotServing, after(r.reply), r.name)
			}
		}
	})
}

func TestAResetIsAHangUpHoweverEarlyItComes(t *testing.T) {
	var full atomic.Bool
	spec := "redis://" + fakeServer(t, func(conn net.Conn) {
		if full.Load() {
			_ = conn.(*net.TCPConn).SetLinger(0)
		} else {
			says("+PONG\r\n")(conn)
		}
	})
	runCheck(t, spec)
	full.Store(true)
	for range 300 {
		require.Equal(t, Serving, runCheck(t, spec).State)
	}
}

func TestIsLocal(t *testing.T) {
	for peer, want := range map[string]bool{"127.0.0.1": true, "::1": true, "203.0.113.77": false} {
		assert.Equal(t, want, isLocal(netip.MustParseAddr(peer)), peer)
	}
}
