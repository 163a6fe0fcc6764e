package pid1

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestAStopLetsTheServerFlush(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, flags, script string }{
		{"behind a shell", "", "db 1 0; :"},
		{"behind two shells", "", "sh -c 'db 1 0; :'; :"},
		{"in its own session", "", "setsid db 1 0 & exec sleep 999"},
		{"behind a deaf shell", "--signal-group", "trap : TERM; db 1 0; :"},
		{"once, in a group whose shell dies", "--signal-group", "db 1 0; :"},
		{"at a later step", "--stop-signal TERM,100ms,INT", "exec db 0 0 INT"},
		{"for longer than the leftover timeout", "--leftover-timeout 100ms", "db 1 0; :"},
		{"into tee", "", "db 1 0 | tee /dev/null"},
		{"into a longer pipe", "", "db 1 0 2>&1 | cat | tee /dev/null"},
		{"into a process substitution", "", "exec bash -c 'exec db 1 0 > >(tee /dev/null)'"},
		{"with its own signal behind a shell", "--stop-signal INT", "db 1 0 INT & exec sleep 999"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := container.Script(t, test.script, strings.Fields(test.flags)...)
			c.AwaitDB()
			c.AwaitNextTick()
			requireFlushed(t, c)
		})
	}
}

func TestTheStopStepsComeInOrder(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec sigecho", "--stop-signal", "USR1,1ms,USR2,1ms,HUP,1h,TERM")
	db := c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.AwaitCount("got ", 3)
	// Signals that are pending together arrive by number, so only the log has their order.
	c.Await("SIGHUP")
	require.Regexp(t, `(?s)SIGUSR1.*SIGUSR2.*SIGHUP`, c.OutputSoFar())
	require.NotContains(t, c.OutputSoFar(), "got TERM")
	c.Kill("TERM", db)
	c.RequireEnding(0, "stopped")
}

func TestALeftoverThatIgnoresTheStopSignalGetsTerm(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "tail -f /dev/null & exec db 0 0 INT", "--leftover-timeout", "1h")
	c.AwaitDB()
	c.Signal(syscall.SIGINT)
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "flushed")
}

func TestKillingALeftoverThatIgnoresTermLeavesTheReason(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "trap '' TERM; sleep 999 & exec db 0 0", "--leftover-timeout", "300ms")
	c.AwaitDB()
	requireFlushed(t, c)
	require.Regexp(t, `KILL.* \w+ \(pid \d+\).* ignores TERM`, c.Output())
}

func TestLeftoversOfAnUnrequestedEnding(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, flags, daemon, exit string
		code                      int
		reason, says              string
	}{
		{"are stopped after a success", "--leftover-timeout 1h", "setsid db 0.3 0", "0", 0, "completed", `(?s)left db .*--pid-file.*flushed`},
		{"are stopped after a failure", "--leftover-timeout 1h", "db 0.3 5", "3", 3, "failed", `flushed`},
		{"are killed in the end", "--leftover-timeout 1s", "db 999 0", "3", 3, "failed", `had to KILL db`},
		{"spoil a success if killed", "--leftover-timeout 1s", "db 999 0", "0", 137, "stop-timeout", `had to KILL db`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			gate := container.NewGate(t)
			c := container.Script(t, test.daemon+" & "+gate.Wait()+"; exit "+test.exit, strings.Fields(test.flags)...)
			c.AwaitDB()
			gate.Open()
			c.RequireEnding(test.code, test.reason)
			require.Regexp(t, test.says, c.Output())
		})
	}
}

func TestAStoppedProcessIsContinued(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"exec db 0 0", "db 0 0; :"} {
		c := container.Script(t, text)
		db := c.AwaitDB()
		c.Kill("STOP", db)
		c.Until("db being stopped", func() bool { return strings.HasPrefix(c.Field(db, "State"), "T") })
		requireFlushed(t, c)
	}
}

func TestAStopBeforeTheStartMeansNoStart(t *testing.T) {
	t.Parallel()
	address := container.Address()
	c := container.Script(t, "echo the program ran", "--hold-file", container.File(t, ""), "--listen", address)
	c.AwaitMetric(address, `candor_program_state{program="sh",state="held"}`, 1)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.NotContains(t, c.Output(), "the program ran")
}

func TestAStopThatAScriptAbsorbedIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"trapped": "trap : TERM; echo up $$; GATE; exec db 0 0",
		"ignored": "trap '' TERM; echo up $$; GATE; exec bash -c 'sleep 0.2; exec db 0.3 0'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate, address := container.NewGate(t), container.Address()
			c := container.Script(t, strings.Replace(text, "GATE", gate.Wait(), 1), "--listen", address)
			c.AwaitDB()
			c.Signal(syscall.SIGTERM)
			c.AwaitMetric(address, `candor_program_state{program="sh",state="stopping"}`, 1)
			gate.Open()
			c.RequireEnding(0, "stopped")
		})
	}
}

func TestAStopThatCandorBeginsAnnouncesItsTimeoutAndKeepsItsReason(t *testing.T) {
	t.Parallel()
	gate := container.NewGate(t)
	address := container.Address()
	live := container.File(t, "")
	c := container.Script(t, "trap 'echo got TERM' TERM; echo up $$; "+gate.Wait(),
		"--live", "file:"+live, "--on-unhealthy", "exit", "--check-interval", "20ms", "--check-timeout", "1h", "--listen", address)
	c.AwaitDB()
	c.AwaitMetric(address, `candor_check_up{check="file:`+live+`",probe="live",program="sh"}`, 1)
	require.NoError(t, os.Remove(live))
	c.Await("with KILL after 5m")
	c.Await("got TERM")
	c.Signal(syscall.SIGTERM)
	c.AwaitMetric(address, `candor_signals_total{signal="TERM"}`, 1)
	gate.Open()
	c.RequireEnding(69, "unhealthy")
}

func TestPreStop(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, hook, timeout, says string }{
		{"runs first", "sh -c 'echo out; echo err >&2; printf last'", "1h", `(?s)pre-stop: out\n.*pre-stop: err\n.*pre-stop: last\n`},
		{"fails", "sh -c 'exit 3'", "1h", `pre-stop command failed.*code 3`},
		{"is missing", "no-such-hook", "1h", `no-such-hook is not in any directory`},
		{"hangs", "sh -c 'sleep 999; :'", "100ms", `did not finish in time`},
		{"leaves a process", "sh -c 'sleep 999 & echo left'", "1h", `pre-stop: left`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := container.Script(t, "exec db 0 0", "--pre-stop", test.hook, "--pre-stop-timeout", test.timeout)
			c.AwaitDB()
			requireFlushed(t, c)
			require.Regexp(t, test.says, c.Output())
		})
	}
}

func TestTheSignalWaitsForPreStop(t *testing.T) {
	t.Parallel()
	gate := container.NewGate(t)
	c := container.Script(t, "exec sigecho", "--pre-stop", "sh -c 'echo draining; "+gate.Wait()+"'", "--pre-stop-timeout", "1h")
	c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("pre-stop: draining\n")
	c.Signal(syscall.SIGHUP)
	c.Await("got HUP")
	require.NotContains(t, c.OutputSoFar(), "got TERM")
	gate.Open()
	c.RequireEnding(0, "stopped")
}

// nodetool drain and redis-cli shutdown end the server themselves.
func TestAPreStopThatEndsTheServerMayFinish(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(container.Dir(t), "pid")
	hook := fmt.Sprintf("sh -c 'read pid <%s; kill $pid; while [ -e /proc/$pid ]; do sleep 0.02; done; echo drained'", pidFile)
	c := container.Script(t, "echo $$ >"+pidFile+"; exec db 0 0", "--pre-stop", hook, "--pre-stop-timeout", "1h")
	c.AwaitDB()
	requireFlushed(t, c)
	require.Contains(t, c.Output(), "pre-stop: drained")
}

func TestAStopWorksWithoutProc(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{"none": "mount -n -t tmpfs none /proc", "the host's": "umount -n /proc"} {
		for _, text := range []string{"exec db 0.3 0", "db 0.3 0; :", "setsid db 0.3 0 & exec sleep 999"} {
			t.Run(name+" "+text, func(t *testing.T) {
				c := container.Start(t, container.Spec{Setup: setup, Args: container.ScriptArgs(text)})
				c.AwaitDB()
				requireFlushed(t, c)
			})
		}
	}
}
