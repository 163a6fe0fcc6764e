//go:build servers

package linux

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/need"
)

func TestAnotherUsersIdentityLeavesNoTrace(t *testing.T) {
	need.Root(t)
	runtime.LockOSThread() // The thread ends with the test, and its request with it.
	require.NoError(t, unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGWINCH), 0, 0, 0))
	rootOnly := t.TempDir()
	require.NoError(t, os.Chmod(rootOnly, 0o700))

	var err error
	AsUser(65534, 65534, func() { _, err = os.ReadDir(rootOnly) })
	require.ErrorIs(t, err, os.ErrPermission)

	_, err = os.ReadDir(rootOnly)
	require.NoError(t, err)
	require.EqualValues(t, unix.SIGWINCH, parentDeathSignal())
	dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	require.Equal(t, 1, dumpable)
}
