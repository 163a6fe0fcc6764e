package pid1

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
)

// reapVariable has the test binary run reportReapedStatus.
const reapVariable = "CANDOR_TEST_REAP"

// reportReapedStatus says whether the kernel still tells how a child ended, once that has been reaped.
func reportReapedStatus() int {
	var pidfd int
	child := exec.Command("true")
	child.SysProcAttr = &unix.SysProcAttr{PidFD: &pidfd}
	if err := child.Run(); err != nil {
		fmt.Println(err)
		return 1
	}
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	fmt.Println("status kept:", unix.IoctlPidfdInfo(pidfd, &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0)
	return 0
}

// If the kit's old node were like any other, the tests that run on it would pass and prove nothing.
func TestTheKitsOldNodeHidesStatusesAndHasDockersCapabilities(t *testing.T) {
	run := func() string {
		dir := container.Dir(t)
		c := container.Start(t, container.Spec{
			Setup: "mount -n -t tmpfs none " + dir + "; echo mounted >" + dir + "/file",
			Args:  container.ScriptArgs("cat /proc/1/status " + dir + "/file; " + container.TestBinary),
			Env:   []string{reapVariable + "=1"},
		})
		require.Zero(t, c.Wait())
		return c.Output()
	}
	require.Contains(t, run(), fmt.Sprintln("status kept:", !container.OldKernel()))

	t.Setenv(container.OldNodeVariable, "1")
	require.True(t, container.OldKernel())
	output := run()
	require.Contains(t, output, "status kept: false\n")
	require.Contains(t, output, "mounted\n")
	for _, set := range []string{"CapPrm", "CapEff", "CapBnd"} {
		require.Contains(t, output, set+":\t00000000a80425fb\n")
	}
	// su and sudo need this to stay as it was.
	own, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	require.NoError(t, err)
	require.Contains(t, output, fmt.Sprintf("NoNewPrivs:\t%d\n", own))
}
