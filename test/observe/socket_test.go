package observe

import (
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

const controlErrors = `candor_errors_total{component="control"}`

// The containers share a network namespace, as those of a pod do.
func TestEachContainerReachesOnlyItsOwnCandor(t *testing.T) {
	t.Parallel()
	ready := watch(t, server)
	starting := watchIn(t, container.Spec{Network: ready.Network}, server, "--ready", "exec:false")
	ready.requireProbes(model.Running, 200, 200, 200)
	starting.requireProbes(model.Starting, 503, 200, 503)

	sidecar := container.Start(t, container.Spec{Network: ready.Network, Args: []string{"candor", "probe", "live"}})
	require.Equal(t, 1, sidecar.Wait())
	require.Contains(t, sidecar.Output(), "no candor is running in this container")

	var pid, mount syscall.Stat_t
	require.NoError(t, syscall.Stat(fmt.Sprintf("/proc/%d/ns/pid", ready.PID()), &pid))
	require.NoError(t, syscall.Stat(fmt.Sprintf("/proc/%d/ns/mnt", ready.PID()), &mount))
	var output string
	require.NoError(t, ready.Enter(func() error {
		stranger, err := net.Dial("unix", fmt.Sprintf("@candor/%d/%d/1", pid.Ino, mount.Ino))
		if err != nil {
			return err
		}
		defer stranger.Close()
		reply, err := io.ReadAll(stranger)
		output = string(reply)
		return err
	}))
	require.Contains(t, output, "not in this container")
	require.Equal(t, 1, strings.Count(output, "\n"), output)
	ready.metric(controlErrors, 1)
}
