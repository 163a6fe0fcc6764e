package supervisord

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/exitcode"
)

// peer is the listener's side of the pipes.
type peer struct {
	t      *testing.T
	events *bufio.Reader
	stdout *os.File
}

func newPool(t *testing.T, subscription conf.Subscription) (*eventPool, chan error) {
	warnings := make(chan error, 100)
	hub := &eventHub{identifier: "s", warn: func(err error) { warnings <- err }}
	pool := hub.addPool("p", subscription)
	t.Cleanup(pool.remove)
	return pool, warnings
}

func connect(t *testing.T, l *eventListener) peer {
	stdin, stdout, err := l.connect()
	require.NoError(t, err)
	require.NoError(t, stdin.SetReadDeadline(time.Now().Add(time.Minute)))
	l.setRunning(true)
	return peer{t, bufio.NewReader(stdin), stdout}
}

func (p peer) say(text string) {
	_, err := p.stdout.WriteString(text)
	require.NoError(p.t, err)
}

// next asks for an event, and returns its payload.
func (p peer) next() string {
	p.say("READY\n")
	header, err := p.events.ReadString('\n')
	require.NoError(p.t, err)
	var length int
	_, err = fmt.Sscanf(header[strings.LastIndex(header, "len:"):], "len:%d", &length)
	require.NoError(p.t, err)
	payload := make([]byte, length)
	_, err = io.ReadFull(p.events, payload)
	require.NoError(p.t, err)
	return string(payload)
}

func publish(p *eventPool, payloads ...string) {
	for _, payload := range payloads {
		p.hub.publish(event{eventType: conf.EventProcessExited, payload: payload})
	}
}

func states(size int) conf.Subscription {
	return conf.Subscription{Types: []conf.EventType{conf.EventProcessState}, BufferSize: size}
}

func TestASubscriptionIncludesWhatLiesBelowIt(t *testing.T) {
	for wanted, want := range map[conf.EventType]bool{conf.AnyEvent: true, "TICK": true, "TICK_60": true, "TICK_5": false, "TICK_6": false, conf.EventProcessState: false} {
		require.Equal(t, want, conf.Subscription{Types: []conf.EventType{wanted}}.Includes("TICK_60"), wanted)
	}
}

func TestTheQueueKeepsTheNewestAndWarnsOnce(t *testing.T) {
	pool, warnings := newPool(t, states(2))
	for i := range 10_000 {
		publish(pool, fmt.Sprint(i))
	}
	require.Len(t, pool.queue, 2)
	require.Len(t, warnings, 1)
	require.Equal(t, "9998", connect(t, pool.addListener("l")).next())
}

func TestAnEventIsSentAgainUntilItIsAccepted(t *testing.T) {
	pool, warnings := newPool(t, states(10))
	publish(pool, "a", "b")
	listener := pool.addListener("l")
	first := connect(t, listener)
	require.Equal(t, "a", first.next())
	first.say("RESULT 4\nFAIL")
	require.Equal(t, "a", first.next())
	first.say("RESULT 2\nOK")
	require.Equal(t, "b", first.next())

	restarted := connect(t, listener)
	require.Equal(t, "b", restarted.next())
	restarted.say("a debugging line\n" + strings.Repeat("x", 1<<20)) // which must not block it
	require.ErrorContains(t, <-warnings, "where RESULT")
	require.Equal(t, "b", connect(t, pool.addListener("other")).next())
}

func TestWithAResultHandlerAnyAnswerIsAccepted(t *testing.T) {
	pool, _ := newPool(t, conf.Subscription{Types: []conf.EventType{conf.EventProcessState}, BufferSize: 10, AcceptAnyResult: true})
	publish(pool, "a", "b")
	listener := connect(t, pool.addListener("l"))
	require.Equal(t, "a", listener.next())
	listener.say("RESULT 1\na")
	require.Equal(t, "b", listener.next())
}

func TestAListenerReactsOnlyBetweenReadingAFailureAndAskingForMore(t *testing.T) {
	pool, _ := newPool(t, states(10))
	listener := pool.addListener("l")
	p, hub := connect(t, listener), pool.hub
	publish(pool, "no failure")
	p.next()
	require.Nil(t, hub.failureBeingHandled())

	hub.publish(event{eventType: conf.EventProcessExited, failure: &exitcode.Ending{Code: 3}})
	p.say("RESULT 2\nOKREADY\n")
	require.Eventually(t, func() bool {
		hub.mutex.Lock()
		defer hub.mutex.Unlock()
		return listener.lastFailure != nil && listener.lastFailure.isUnread()
	}, time.Minute, time.Millisecond)
	require.Nil(t, hub.failureBeingHandled())

	_, err := p.events.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, 3, hub.failureBeingHandled().failure.Code)

	p.say("RESULT 2\nOK")
	publish(pool, "next")
	p.next()
	require.WithinDuration(t, time.Now(), listener.lastFailure.blameUntil, reactionTimeout/2)
	require.Eventually(t, func() bool { return hub.failureBeingHandled() == nil }, time.Minute, time.Millisecond)
}

func FuzzListenerOutput(f *testing.F) {
	for _, seed := range []string{"READY\nRESULT 2\nOKREADY\n", "READY\nRESULT 4\nFAIL", "READY\nRESULT -1\n", "READY\nRESULT 99999999999999999999\n", "READY\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		// Whatever comes, the parser ends, and sees OK no more often than it was written.
		accepted := 0
		for r := bufio.NewReaderSize(bytes.NewReader(output), maxResultLine); readReady(r) == nil; {
			ok, err := readResult(r)
			if err != nil {
				break
			}
			if ok {
				accepted++
			}
		}
		require.LessOrEqual(t, accepted, bytes.Count(output, []byte("\nOK")))

		// As the body of a result, the same bytes never throw it out of step.
		r := bufio.NewReaderSize(strings.NewReader(fmt.Sprintf("RESULT %d\n%sREADY\n", len(output), output)), maxResultLine)
		ok, err := readResult(r)
		require.NoError(t, err)
		require.Equal(t, string(output) == "OK", ok)
		require.NoError(t, readReady(r))
	})
}
