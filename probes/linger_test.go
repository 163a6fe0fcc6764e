package probes

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// holdsOn is a server that says something to each client and then sits on the connection, until it is let go.
type holdsOn struct {
	accepted atomic.Int32
	letGo    context.CancelFunc
	spec     string
}

func startHolding(t *testing.T, scheme, first, afterwards string) *holdsOn {
	holding, letGo := context.WithCancel(t.Context())
	s := &holdsOn{letGo: letGo}
	s.spec = scheme + "://" + fakeServer(t, func(conn net.Conn) {
		s.accepted.Add(1)
		if holding.Err() != nil {
			says(afterwards)(conn)
			return
		}
		_, _ = io.WriteString(conn, first)
		<-holding.Done()
	})
	return s
}

func TestAStuckServerGetsNoSecondConnection(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, scheme, healthy string) {
		if scheme == "http" {
			assert.True(t, mustParse(t, "http://db").protocol.stateless)
			return
		}
		s := startHolding(t, scheme, "", healthy)
		check := mustParse(t, s.spec)
		container.Eventually(t, "a connection being kept", func() bool { // on a busy machine the dial itself can time out
			require.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, 30*time.Millisecond, s.spec))
			return stateOf(t, check).lingering != nil
		})
		held := stateOf(t, check).lingering
		for range 3 {
			assert.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, 30*time.Millisecond, s.spec))
			assert.Same(t, held, stateOf(t, check).lingering, "it has opened another")
		}
		s.letGo()
		assert.Equal(t, Result{State: Serving}, runCheck(t, s.spec))
	})
}

func stateOf(t *testing.T, c Check) *serverState {
	state := c.lockServerState(t.Context())
	require.NotNil(t, state)
	state.unlock()
	return state
}

func TestALostConnectionIsGivenUpUnlessItTiesUpAWorker(t *testing.T) {
	for scheme, want := range map[string]bool{"redis": false, "postgres": true} {
		conn, err := net.Dial("tcp", startHolding(t, "", "", "").spec[len("://"):])
		require.NoError(t, err)
		left := halfClose(conn.(*net.TCPConn), nil)
		left.since = left.since.Add(-2 * abandonAfter)
		over, cancel := context.WithCancel(t.Context())
		cancel()
		assert.Equal(t, want, left.stillOpen(over, mustParse(t, scheme+"://db").protocol), scheme)
	}
}

func TestADelayedLoginIsNoFailureAndGetsNoSecondConnection(t *testing.T) {
	for scheme, greeting := range map[string]string{"mysql": mysqlPacket("\x0a8.4.0\x00\x01"), "postgres": postgresSCRAM} {
		t.Run(scheme, func(t *testing.T) {
			s := startHolding(t, scheme, greeting, greeting)
			require.Equal(t, Result{State: Serving}, runCheck(t, s.spec))
			for range 100 {
				require.Equal(t, Result{State: Serving, Detail: delaysLogins}, runCheck(t, s.spec))
			}
			require.EqualValues(t, 1, s.accepted.Load())
			s.letGo()
			container.Eventually(t, "the remark going", func() bool { return runCheck(t, s.spec) == Result{State: Serving} })
			require.Greater(t, s.accepted.Load(), int32(1))
		})
	}
}

func TestAMariaDBThatFreezesAfterItsGreetingIsNoAnswer(t *testing.T) {
	s := startHolding(t, "mysql", mysqlPacket("\x0a5.5.5-10.11.6-MariaDB\x00"), "")
	require.Equal(t, Result{State: Serving}, runCheck(t, s.spec))
	require.Equal(t, Result{State: NoAnswer, Detail: "timed out"}, runWithin(t, 30*time.Millisecond, s.spec))
	require.EqualValues(t, 1, s.accepted.Load())
}

func TestAnEtcdThatAnswersOnlyForItselfIsNotServing(t *testing.T) {
	spec := "etcd://" + fakeServer(t, func(conn net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err == nil && request.URL.Query().Get("serializable") == "true" {
			_, _ = io.WriteString(conn, httpReply("200 OK"))
		}
		staysSilent(conn)
	})
	result := runWithin(t, 3*time.Second, spec)
	assert.Equal(t, NotServing, result.State)
	assert.Contains(t, result.Detail, "lags")
}
