//go:build servers

package pid1

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// asNobody goes before a command line. It needs root.
var asNobody = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}

func TestUserIsAsInDockerRun(t *testing.T) {
	t.Parallel()
	need.Root(t)
	setup := "mount -n --bind " + container.File(t, "root:x:0:0::/root:/bin/sh\nkeeper:x:4001:4002::/srv/keeper:/bin/sh\n") + " /etc/passwd\n" +
		"mount -n --bind " + container.File(t, "root:x:0:\nkeepers:x:4002:\ncerts:x:4003:keeper\n") + " /etc/group"
	for user, want := range map[string]string{
		"keeper":       "4001 4002 4003 /srv/keeper",
		"4001":         "4001 4002 4003 /srv/keeper",
		"keeper:certs": "4001 4003 /srv/keeper",
		"4100":         "4100 0 /",
		"4100:4200":    "4100 4200 /",
	} {
		t.Run(user, func(t *testing.T) {
			c := container.Start(t, container.Spec{Setup: setup, Args: append([]string{"setpriv", "--groups", "7"},
				container.ScriptArgs("echo $(id -u) $(id -G) $HOME >/dev/stdout; grep CapEff /proc/self/status >/dev/stderr", "--user", user)...)})
			require.Equal(t, 0, c.Wait())
			require.Equal(t, want+"\nCapEff:\t0000000000000000\n", c.Output())
		})
	}
}

func TestPreStopRunsAsTheUser(t *testing.T) {
	t.Parallel()
	need.Root(t)
	c := container.Script(t, "db 0.3 0; :", "--user", "4100:4200", "--pre-stop", "sh -c 'echo as $(id -u) >/dev/stdout'", "--pre-stop-timeout", "1h")
	c.AwaitDB()
	requireFlushed(t, c)
	require.Contains(t, c.Output(), "pre-stop: as 4100")
}

func TestUserMayNameWhoCandorAlreadyIs(t *testing.T) {
	t.Parallel()
	need.Root(t)
	c := container.Start(t, container.Spec{Args: slices.Concat(asNobody, container.ScriptArgs("id -u", "--user", "65534:65534"))})
	require.Equal(t, 0, c.Wait())
	require.Equal(t, "65534\n", c.Output())
}

// without goes before a command line, and takes a capability from root.
func without(capability string) []string {
	return []string{"setpriv", "--bounding-set", "-" + capability, "--inh-caps", "-" + capability}
}

func TestASignalThatCandorMayNotSendIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	need.Root(t)
	address := container.Address()
	// candor has neither CAP_KILL nor CAP_SETUID, and the command changes user as it would with sudo.
	c := container.Start(t, container.Spec{
		Setup: `install -m 4755 "$(command -v setpriv)" /tmp/setpriv`,
		Args:  slices.Concat(asNobody, container.ScriptArgs("exec /tmp/setpriv --reuid=4100 db 0 0", "--listen", address)),
	})
	db := c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("CAP_KILL")
	c.AwaitMetric(address, `candor_errors_total{component="signal"}`, 1)
	c.Kill("KILL", db)
	c.RequireEnding(137, "signaled")
}

func TestAnAbsorbedStopIsSentAgainWithoutTheRightToTrace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	gate := container.NewGate(t)
	c := container.Start(t, container.Spec{
		Args: append(without("sys_ptrace"), container.ScriptArgs("trap 'echo absorbed' TERM; echo up $$; "+gate.Wait()+"; exec db 0.3 0", "--user", "4100:4200")...),
	})
	c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("absorbed")
	gate.Open()
	c.RequireEnding(0, "stopped")
}

func TestAPipeIsStoppedFromItsSourceWithoutTheRightToTrace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	c := container.Start(t, container.Spec{Args: append(without("sys_ptrace"), container.ScriptArgs("db 1 0 | tee /dev/null", "--user", "4100:4200")...)})
	c.AwaitDB()
	requireFlushed(t, c)
}

func TestItWorksAsNobodyInAReadOnlyImageThatHoldsNothingElse(t *testing.T) {
	t.Parallel()
	need.Root(t)
	root := container.Dir(t)
	c := container.Start(t, container.Spec{
		Setup: "mount -n -t tmpfs none " + root + "; cd " + root + "; mkdir proc; mount -n -t proc proc proc\n" +
			"cp " + container.Bin("candor") + " " + container.Bin("db") + " .\n" +
			"for library in $(ldd candor 2>/dev/null | grep -o '/[^ ]*'); do cp --parents $library .; done\n" + // for the race detector
			"mount -n -o remount,ro " + root,
		Args: []string{"chroot", "--userspec=65534:65534", root, "/candor", "--", "/db", "0", "0"},
	})
	c.AwaitDB()
	requireFlushed(t, c)
	require.NotRegexp(t, "WARN|ERROR", c.Output())
}

func TestAStopNeedsNoNewThread(t *testing.T) {
	t.Parallel()
	need.Root(t)
	address, dir := container.Address(), container.Dir(t)
	c := container.Start(t, container.Spec{Args: slices.Concat(asNobody, container.ScriptArgs("db 0.5 0 | cat", "--listen", address,
		"--state-dir", dir, "--termination-log", dir+"/message", "--ready", "tcp://"+address, "--check-interval", "5ms", "--pre-stop", "true"))})
	c.AwaitDB()
	c.AwaitRoute(address, "/readyz", 200)
	output, code := c.Exec(slices.Concat(asNobody, []string{"prlimit", "--pid", "1", "--nproc=0"})...)
	require.Zero(t, code, output)
	for range 100 {
		require.NotEmpty(t, c.Metrics(address))
	}
	requireFlushed(t, c)
	require.Contains(t, c.Output(), "no process could be created")
	require.Regexp(t, "^candor: stopped: ", readFile(t, dir+"/message"))
}

func TestAUserThatCandorMayNotBecomeIsASpawnFailure(t *testing.T) {
	t.Parallel()
	need.Root(t)
	c := container.Start(t, container.Spec{Args: slices.Concat(asNobody, container.ScriptArgs("true", "--user", "0"))})
	c.RequireEnding(126, "spawn-failed")
	require.Contains(t, c.Verdict(), "--user needs root")
}

// The official images go bash, gosu, bash, server.
func TestAStopGetsThroughAGosuChain(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Program(t, "gosu", "gosu")
	for _, stage := range []string{"root", "nobody", "server"} {
		t.Run("as "+stage, func(t *testing.T) {
			t.Parallel()
			gate := container.NewGate(t)
			entrypoint := container.File(t, fmt.Sprintf(`#!/usr/bin/env bash
trap 'echo absorbed; absorbed=1' INT
if [ "$(id -un)" = %[1]s ]; then echo up $$; %[2]s; fi
if [ "$(id -u)" = 0 ]; then exec gosu nobody "$0" "$@"; fi
# The last shell's own INT must not be on its way while db starts. bash may swallow one as it starts, hence the limit.
while [ %[1]s != server ] && [ -z "$absorbed" ] && ((tries++ < 200)); do sleep .01; done
exec "$@"
`, stage, gate.Wait()))
			c := container.Candor(t, "--stop-signal", "INT", "--", entrypoint, "db", "0.5", "0", "INT")
			c.AwaitDB()
			if stage == "server" {
				requireFlushed(t, c)
				return
			}
			c.Signal(syscall.SIGTERM)
			c.Await("absorbed")
			gate.Open()
			c.RequireEnding(0, "stopped") // a second INT would have made db fail
		})
	}
}
