package observe

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestEachKindOfCheckDrivesBothProbes(t *testing.T) {
	t.Parallel()
	type kind struct {
		check, name, problem string
		pass, fail           func()
	}
	overHTTP := func(start func(*httptest.Server)) func(*testing.T, *container.Network) kind {
		return func(t *testing.T, network *container.Network) kind {
			var well atomic.Bool
			s := &httptest.Server{Listener: network.Listen(container.Address()), Config: &http.Server{
				Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					if !well.Load() {
						w.WriteHeader(http.StatusInternalServerError)
					}
				}),
			}}
			start(s)
			t.Cleanup(s.Close)
			return kind{s.URL + "/health", s.URL + "/health", "HTTP 500", func() { well.Store(true) }, func() { well.Store(false) }}
		}
	}
	for name, prepare := range map[string]func(*testing.T, *container.Network) kind{
		"tcp": func(_ *testing.T, network *container.Network) kind {
			address := container.Address()
			var listener net.Listener
			return kind{"tcp://" + address, "tcp://" + address, "refused", func() { listener = network.Listen(address) }, func() { _ = listener.Close() }}
		},
		"http":  overHTTP((*httptest.Server).Start),
		"https": overHTTP((*httptest.Server).StartTLS),
		"exec": func(t *testing.T, _ *container.Network) kind {
			gate := container.NewGate(t)
			return kind{"exec:test -e " + gate.Path, "exec:test", "exited with code 1", func() { gate.Open() }, gate.Close}
		},
		"file": func(t *testing.T, _ *container.Network) kind {
			gate := container.NewGate(t)
			return kind{gate.Check(), gate.Check(), "no such file", func() { gate.Open() }, gate.Close}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			network := container.NewNetwork(t)
			k := prepare(t, network)
			labels := fmt.Sprintf(`{check=%q,probe="live",program="db"}`, k.name)
			w := watchIn(t, container.Spec{Network: network}, server, "--ready", k.check, "--live", k.check)
			w.Until("a failed attempt", func() bool { return strings.Contains(w.route("/readyz", 503), k.problem) })
			w.requireProbes(model.Starting, 503, 200, 503)
			k.pass()
			w.requireProbes(model.Running, 200, 200, 200)
			w.metric("candor_check_up"+labels, 1)
			w.metric("candor_check_failures_total"+labels, 0)
			k.fail()
			require.Regexp(t, k.name+": .*"+k.problem, w.route("/livez", 503))
			w.requireProbes(model.Running, 200, 503, 503)
			w.metric("candor_check_up"+labels, 0)
			require.GreaterOrEqual(t, w.Metrics(w.address)["candor_check_failures_total"+labels], 3.0)
		})
	}
}

func TestExitZeroAfterReadyIsUnexpected(t *testing.T) {
	t.Parallel()
	end := container.NewGate(t)
	w := watch(t, end.Wait(), "--ready", "exec:true")
	w.route("/readyz", 200)
	end.Open()
	w.RequireEnding(70, "unexpected-exit")

	require.Zero(t, container.Script(t, "true", "--ready", "exec:false").Wait(), "it was never ready, like --version")
}

func TestStartTimeout(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec sleep 999", "--ready", "exec:false", "--start-timeout", "300ms")
	c.RequireEnding(75, "never-ready")
	require.Regexp(t, "--start-timeout of 300ms.*exec:false", c.Verdict())
}

func TestStallTimeout(t *testing.T) {
	t.Parallel()
	t.Run("ends a program that only waits", func(t *testing.T) {
		t.Parallel()
		c := container.Script(t, "exec sleep 999", "--ready", "exec:false", "--stall-timeout", "2s")
		c.RequireEnding(75, "never-ready")
		require.Contains(t, c.Verdict(), "no CPU or I/O progress")
	})
	t.Run("ends one that logs that it waits", func(t *testing.T) {
		t.Parallel()
		container.Script(t, "while :; do echo waiting for a peer; sleep .5; done", "--ready", "exec:false", "--stall-timeout", "2s").RequireEnding(75, "never-ready")
	})
}

func TestAHungCheckIsNotRepeatedAndDelaysNoAnswer(t *testing.T) {
	t.Parallel()
	attempts := container.File(t, "")
	w := watch(t, server, "--ready", "exec:echo x >>"+attempts+"; sleep 9999")
	w.AwaitDB()
	w.Until("an attempt", func() bool { return read(t, attempts) != "" })
	for range 100 {
		code, _ := w.Get(w.address, "/readyz")
		require.Equal(t, 503, code)
	}
	require.Equal(t, "x\n", read(t, attempts))
	w.Stop()
	w.RequireEnding(0, "stopped")
}

func TestAnAttemptThatTimesOutIsEndedBeforeTheNext(t *testing.T) {
	t.Parallel()
	t.Run("exec", func(t *testing.T) {
		log := container.File(t, "")
		// Each attempt looks for the one before it.
		w := watch(t, server, "--check-timeout", "300ms", "--ready",
			fmt.Sprintf(`exec:for p in $(cat %[1]s); do [ -e /proc/$p ] && echo overlap >>%[1]s; done; echo $$ >>%[1]s; exec sleep 9999`, log))
		w.Until("three attempts", func() bool { return strings.Count(read(t, log), "\n") >= 3 })
		require.NotContains(t, read(t, log), "overlap")
		require.Regexp(t, "did not finish in time|no result in", w.route("/readyz", 503))
	})
	t.Run("http", func(t *testing.T) {
		network := container.NewNetwork(t)
		listener := network.Listen(container.Address())
		w := watchIn(t, container.Spec{Network: network}, server, "--check-timeout", "300ms", "--live", "http://"+listener.Addr().String())
		var hungUp atomic.Bool
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, err = io.Copy(io.Discard, conn)
				hungUp.Store(err == nil)
			}
		}()
		w.Until("candor hanging up", hungUp.Load)
		w.route("/livez", 503)
	})
}

func TestExecChecksAmidOrphansNeverFail(t *testing.T) {
	t.Parallel()
	attempts := container.File(t, "")
	w := watch(t, "while :; do (false &); done", "--check-interval", "1ms", "--ready", "exec:true", "--ready", "exec:echo >>"+attempts)
	for done := 0; done < container.Rounds(200, 1000); done += 100 {
		w.Until("100 more attempts", func() bool { return len(read(t, attempts)) >= done+100 })
	}
	checks := w.program().Checks
	require.Len(t, checks, 2)
	for _, check := range checks {
		require.True(t, check.Up)
		require.Zero(t, check.Failures)
	}
	require.Positive(t, w.Metrics(w.address)["candor_orphans_reaped_total"])
}
