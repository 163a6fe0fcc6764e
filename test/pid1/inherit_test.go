package pid1

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestTheChildInheritsWhatItWouldWithoutCandor(t *testing.T) {
	t.Parallel()
	file := container.File(t, "")
	for name, command := range map[string][]string{
		"environment": {"env"},
		"arguments":   {"printf", "[%s]", "", "a b", "--", "--help", "$HOME", "\xff"},
		"limits":      {"cat", "/proc/self/limits"},
		"descriptors": {"sh", "-c", "cd /proc/$$/fd; echo *; readlink 3 4 5 9"},
		"stdin":       {"cat"},
		"the rest":    {"sh", "-c", "umask; pwd; nice; setpriv --dump; grep THP_enabled /proc/self/status"},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(prefix ...string) string {
				c := container.Start(t, container.Spec{
					Args:   slices.Concat(prefix, command),
					Env:    []string{"GOMAXPROCS=64", "GOGC=1", "GOMEMLIMIT=1MiB", "GODEBUG=madvdontneed=1", "EMPTY=", "CANDOR_PORT=tcp://127.0.0.1:1"},
					Setup:  "ulimit -Sn 333; umask 027; cd /usr; exec 3<" + file + " 4</dev/zero 5>/dev/null 9</etc",
					Adjust: func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader("some input") },
				})
				require.Equal(t, 0, c.Wait())
				require.NotEmpty(t, c.Output())
				return c.Output()
			}
			require.Equal(t, run(), run("candor", "--listen", container.Address(), "--termination-log", container.File(t, ""), "--"))
		})
	}
}

func TestTheOutputDoesNotPassThroughCandor(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "for fd in 0 1 2; do [ /proc/1/fd/$fd -ef /proc/$$/fd/$fd ] || exit 1; done")
	require.Equal(t, 0, c.Wait())
}

func TestARestartedChildKeepsTheOriginalFileLimit(t *testing.T) {
	t.Parallel()
	c := container.Start(t, container.Spec{Setup: "ulimit -Sn 333", Args: container.ScriptArgs("echo limit $(ulimit -Sn); exit 1", "--restart", "always", "--backoff", "0")})
	c.RequireEnding(1, "failed")
	require.Equal(t, 4, strings.Count(c.Output(), "limit 333\n"))
}

func TestNoIgnoredOrBlockedSignalReachesTheChild(t *testing.T) {
	t.Parallel()
	deaf := []string{"env", "--ignore-signal", "--block-signal"}
	c := container.Start(t, container.Spec{Args: append(deaf, "candor", "--", "grep", "^Sig[BI]", "/proc/self/status")})
	require.Equal(t, 0, c.Wait())
	require.Equal(t, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n", c.Output())

	c = container.Start(t, container.Spec{Args: append(deaf, "candor", "--", "sigecho")})
	c.AwaitDB()
	c.Signal(syscall.SIGUSR1)
	c.Await("got USR1")
	c.Stop()
	c.RequireEnding(0, "stopped")
}
