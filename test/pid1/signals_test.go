package pid1

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestEverySignalThatGoCanReceiveIsForwarded(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec sigecho", "--stop-on", "TERM")
	c.AwaitDB()
	forwarded := 0
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if signals.Receivable(sig) && sig != syscall.SIGTERM {
			c.Signal(sig)
			c.Await("got " + signals.Name(sig) + ".")
			forwarded++
		}
	}
	require.Equal(t, 54, forwarded)
	require.NotContains(t, c.OutputSoFar(), "candor:")
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestTheOtherSignalsDoNoHarm(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 0")
	c.AwaitDB()
	for _, sig := range []syscall.Signal{syscall.SIGPROF, syscall.SIGPIPE, syscall.SIGCHLD, syscall.SIGURG, 32, 33, 34} {
		c.Signal(sig)
	}
	requireFlushed(t, c)
}

func TestQuitReachesTheServerAndDumpsNoGoroutines(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 0 QUIT")
	c.AwaitDB()
	c.Signal(syscall.SIGQUIT)
	require.Equal(t, 0, c.Wait())
	require.Regexp(t, `^up \d+\nflushing\nflushed\n$`, c.Output())
}

func TestTheStopSignalIsTheOneReceived(t *testing.T) {
	t.Parallel()
	for sig, flags := range map[syscall.Signal][]string{syscall.SIGINT: nil, syscall.SIGUSR2: {"--stop-on", "usr2,15"}} {
		c := container.Script(t, "exec db 0 0 "+signals.Name(sig), flags...)
		c.AwaitDB()
		c.Signal(sig)
		c.RequireEnding(0, "stopped")
		require.Contains(t, c.Output(), "flushed")
	}
}

func TestTermIsOnlyForwardedWhenItIsNoStopSignal(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 143", "--stop-on", "INT")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(143, "failed")
}

func TestSignalMapRewritesAndDrops(t *testing.T) {
	t.Parallel()
	address := container.Address()
	c := container.Script(t, "exec sigecho", "--signal-map", "HUP=USR1,WINCH=none", "--listen", address)
	c.AwaitDB()
	c.Signal(syscall.SIGWINCH)
	c.AwaitMetric(address, `candor_signals_total{signal="WINCH"}`, 1)
	c.Signal(syscall.SIGHUP)
	c.Await("got USR1.")
	require.Equal(t, 0, c.Stop())
	require.NotRegexp(t, "got (HUP|WINCH)", c.Output())
}

func TestOnlySignalGroupReachesTheChildren(t *testing.T) {
	t.Parallel()
	for flag, recipients := range map[string]int{"--signal-group=false": 1, "--signal-group": 2} {
		c := container.Script(t, "sigecho & exec sigecho", flag)
		c.AwaitCount("up ", 2)
		c.Signal(syscall.SIGUSR1)
		c.AwaitCount("got USR1.", recipients)
		require.Equal(t, 0, c.Stop())
		require.Equal(t, recipients, strings.Count(c.Output(), "got USR1."))
		require.Equal(t, 2, strings.Count(c.Output(), "got TERM."))
	}
}

func TestARepeatedStopSignalIsForwarded(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 999 0")
	c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("flushing")
	c.Stop()
	c.RequireEnding(1, "failed")
	require.Contains(t, c.Output(), "aborted by a second signal")
}

func TestARepeatedStopSignalChangesNothingInAConfiguredStop(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--stop-signal=TERM", "--pre-stop=true"} {
		gate := container.NewGate(t)
		address := container.Address()
		c := container.Script(t, "trap 'echo got TERM' TERM; trap 'echo got HUP' HUP; echo up $$; "+gate.Wait(), flag, "--listen", address, "--pre-stop-timeout", "1h")
		c.AwaitDB()
		c.Signal(syscall.SIGTERM)
		c.Await("got TERM")
		c.Signal(syscall.SIGTERM)
		c.AwaitMetric(address, `candor_signals_total{signal="TERM"}`, 2)
		c.Signal(syscall.SIGHUP) // it would come after the second TERM
		c.Await("got HUP")
		gate.Open()
		c.RequireEnding(0, "stopped")
		require.Equal(t, 1, strings.Count(c.Output(), "got TERM"), flag)
	}
}
