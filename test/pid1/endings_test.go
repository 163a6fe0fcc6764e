package pid1

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestAnEndingThatNobodyAskedFor(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		flags, script string
		code          int
		reason, says  string
	}{
		{"", "kill -9 $$", 137, "signaled", "killed by SIGKILL"},
		{"", "kill -TERM $$", 143, "signaled", "candor did not send one"},
		{"", "ulimit -c 0; kill -SEGV $$", 139, "signaled", "points to a crash"},
		{"", "exit 42", 42, "failed", "See its last output"},
		{"", "exit 255", 255, "failed", "exited with code 255"},
		{"", "exit 137", 137, "failed", "137 usually means SIGKILL"},
		{"--log-level debug", "exit 0", 0, "completed", "Exit code 0."},
		{"--log-level debug --ok-codes 0,3-5", "exit 4", 0, "completed", "exited with code 4"},
		{"--log-level debug --ok-codes HUP", "kill -HUP $$", 0, "completed", "SIGHUP"},
		{"--ok-codes 3", "exit 0", 1, "failed", "exited with code 0"},
		{"--ok-codes 15", "kill -TERM $$", 143, "signaled", "SIGTERM"},
		{"--stop-codes 3", "exit 3", 3, "failed", "exited with code 3"},
		{"--oom-codes 3", "exit 3", 137, "oom", "--oom-codes"},
		{"--on-exit-zero fail", "exit 0", 70, "unexpected-exit", "nobody asked"},
		{"--on-exit-zero fail --ok-codes 3", "exit 3", 70, "unexpected-exit", "nobody asked"},
		{"--log-level debug --ready exec:false", "exit 0", 0, "completed", "Exit code 0."},
		{"--exit-map 42=0", "exit 42", 0, "failed", "Exit code 0 (mapped from 42)."},
		{"--exit-map 41=0", "exit 42", 42, "failed", "Exit code 42."},
		{"--exit-map KILL=9", "kill -9 $$", 9, "signaled", "mapped from 137"},
		{"--exit-map oom=99 --oom-codes 3", "exit 3", 99, "oom", "mapped from 137"},
		{"--name orders", "exit 1", 1, "failed", "failed: orders exited"},
	} {
		t.Run(test.flags+" "+test.script, func(t *testing.T) {
			c := container.Script(t, "echo started; "+test.script, strings.Fields(test.flags)...)
			c.RequireEnding(test.code, test.reason)
			require.Contains(t, c.Verdict(), test.says)
			require.Equal(t, 1, strings.Count(c.Output(), "started\n"))
		})
	}
}

func TestTheEndingOfARequestedStop(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		flags, script string
		code          int
		reason        string
	}{
		{"", "exec db 0 0", 0, "stopped"},
		{"", "exec db 0 143", 0, "stopped"},
		{"", "echo up $$; exec sleep 999", 0, "stopped"},
		{"", "exec db 0 3", 3, "failed"},
		{"", "exec db 0 130", 130, "failed"},
		{"", "trap 'kill -9 $$' TERM; echo up $$; while :; do sleep 0.02; done", 137, "signaled"},
		{"--stop-codes 3", "exec db 0 3", 0, "stopped"},
		{"--ok-codes 3", "exec db 0 3", 0, "stopped"},
		{"--oom-codes 3", "exec db 0 3", 137, "oom"},
		{"--on-exit-zero fail", "exec db 0 0", 0, "stopped"},
		{"--exit-map stopped=143", "exec db 0 0", 143, "stopped"},
		{"--stop-signal INT", "exec db 0 130 INT", 0, "stopped"},
		{"--stop-signal INT", "exec db 0 143 INT", 143, "failed"},
		{"--stop-signal TERM,100ms,KILL", "exec db 999 0", 137, "stop-timeout"},
		{"--stop-timeout 100ms", "exec db 999 0", 137, "stop-timeout"},
		{"--stop-timeout 100ms", "setsid db 999 0 & exec sleep 999", 137, "stop-timeout"},
		{"--stop-timeout 1h", "exec db 0 0", 0, "stopped"},
		// The shell dies of the stop signal, so its child's failure is the ending's.
		{"", "db 0 3; :", 3, "failed"},
		// Here it exits by its own choice, and answers for its children.
		{"", "trap 'exit 0' TERM; db 0 3 & while :; do sleep 0.02; done", 0, "stopped"},
	} {
		t.Run(test.flags+" "+test.script, func(t *testing.T) {
			t.Parallel()
			c := container.Script(t, test.script, strings.Fields(test.flags)...)
			c.AwaitDB()
			c.Stop()
			c.RequireEnding(test.code, test.reason)
		})
	}
}

func TestATermStraightToTheServerIsAFailure(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 143")
	c.Kill("TERM", c.AwaitDB())
	c.RequireEnding(143, "failed")
	require.Contains(t, c.Verdict(), "143 usually means SIGTERM; candor did not send one")
}

func TestADeathByAForwardedSignalIsNoStop(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 0")
	c.AwaitDB()
	c.Signal(syscall.SIGHUP)
	c.RequireEnding(129, "signaled")
	require.Contains(t, c.Verdict(), "candor had forwarded one")
}

func TestExitZeroAfterBeingReady(t *testing.T) {
	t.Parallel()
	for policy, code := range map[string]int{"auto": 70, "fail": 70, "pass": 0} {
		t.Run(policy, func(t *testing.T) {
			gate := container.NewGate(t)
			address := container.Address()
			c := container.Script(t, gate.Wait(), "--on-exit-zero", policy, "--ready", "exec:true", "--listen", address)
			c.AwaitRoute(address, "/readyz", 200)
			gate.Open()
			require.Equal(t, code, c.Wait())
		})
	}
}

func TestAnOrphanIsReapedAndItsCodeIsNotTheEnding(t *testing.T) {
	t.Parallel()
	// A zombie would stay in /proc, and the loop would never end.
	c := container.Script(t, `orphan=$( (sleep .2; exit 2) >/dev/null & echo $! ); while [ -e /proc/$orphan ]; do sleep 0.02; done; exit 7`)
	c.RequireEnding(7, "failed")
}

func TestAKillWithNoReadableCgroupIsNotCalledOutOfMemory(t *testing.T) {
	t.Parallel()
	c := container.Start(t, container.Spec{Setup: "mount -n -t tmpfs none /sys/fs/cgroup", Args: container.ScriptArgs("kill -9 $$")})
	c.RequireEnding(137, "signaled")
	require.Contains(t, c.Verdict(), "no readable cgroup")
	require.NotContains(t, c.Output(), "out of memory")
}
