package container

import (
	"fmt"
	"os"
	"strings"

	"github.com/stretchr/testify/require"
)

// OldNodeVariable, if set, has every PID 1 run as on most users' nodes: with Docker's default
// capabilities, and as if on Linux before 6.15. Spec.Setup and Exec keep the test's own rights.
const OldNodeVariable = "CANDOR_TEST_OLD_NODE"

// onNode returns the command line that gives a PID 1 the kind of node that was asked for.
func onNode(args []string) []string {
	if os.Getenv(OldNodeVariable) == "" {
		return args
	}
	return append([]string{Bin("oldnode")}, args...)
}

// OldKernel reports whether containers cannot read the exit status of a process that another has reaped.
func OldKernel() bool {
	var major, minor int
	_, _ = fmt.Sscanf(Read("/proc/sys/kernel/osrelease"), "%d.%d", &major, &minor)
	return os.Getenv(OldNodeVariable) != "" || major < 6 || major == 6 && minor < 15
}

// RequireWrappedFailure is RequireEnding for the failure of a server that is a wrapper's child.
//
// On an old kernel candor has the server's status only if it reads the zombie before the wrapper reaps it.
// Otherwise the wrapper's failure stands in, or else the ending is a plain failure, and the message must say which.
func (c *Container) RequireWrappedFailure(code int, reason string) {
	c.t.Helper()
	verdict := c.Verdict()
	require.NotContains(c.t, verdict, "exited with code 0")
	switch {
	case !OldKernel() || c.Wait() == code && strings.HasPrefix(verdict, "candor: "+reason+": "):
		c.RequireEnding(code, reason)
	case strings.Contains(verdict, "the wrapper of"):
		// Shells pass a death by signal n on as 128+n, Python as -n, and others say only that they failed.
		require.Contains(c.t, []int{code, 256 - (code - 128), 1}, c.Wait(), verdict)
		c.RequireEnding(c.Wait(), "failed")
	default:
		c.RequireEnding(1, "failed")
		require.Contains(c.t, verdict, "could not be read")
	}
}
