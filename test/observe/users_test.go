//go:build servers

package observe

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

func as(t *testing.T, uid int, command ...string) []string {
	t.Helper()
	need.Root(t)
	id := strconv.Itoa(uid)
	return append([]string{need.Program(t, "setpriv", "util-linux"), "--reuid", id, "--regid", id, "--clear-groups"}, command...)
}

func TestOnlyRootAndCandorsOwnUserMayUseTheSocket(t *testing.T) {
	t.Parallel()
	address, dir := container.Address(), container.Dir(t)
	w := watched{container.Start(t, container.Spec{Args: as(t, 999, "candor", "--listen", address, "--state-dir", dir, "--", "db", "0", "0")}), t, address}
	w.awaitState(model.Running)
	for _, uid := range []int{0, 999} {
		output, code := w.Exec(as(t, uid, "candor", "probe", "ready")...)
		require.Zero(t, code, output)
	}
	for _, command := range [][]string{{"candor", "probe", "ready"}, {"candor", "hold"}, {"candor", "status"}} {
		output, code := w.Exec(as(t, 1000, command...)...)
		require.Contains(t, output, "only root and candor's own user")
		require.Equal(t, 1, code)
	}
	output, _ := w.Exec(as(t, 1000, "candor", "why", "--state-dir", dir)...)
	require.Contains(t, output, "only its owner may read it")
	require.Equal(t, model.Running, w.program().State)
}

func TestAnotherUserIsRefusedByARootCandor(t *testing.T) {
	t.Parallel()
	w := watch(t, server)
	w.awaitState(model.Running)
	output, code := w.Exec(as(t, 1000, "candor", "hold")...)
	require.Equal(t, 1, code)
	require.Contains(t, output, "only root and candor's own user")
	require.Positive(t, w.Metrics(w.address)[controlErrors])
	require.Equal(t, model.Running, w.program().State)
}
