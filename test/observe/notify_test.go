//go:build servers

package observe

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestNotify(t *testing.T) {
	t.Parallel()
	notify := need.Program(t, "systemd-notify", "systemd")
	ready, reload := container.NewGate(t), container.NewGate(t)
	w := watch(t, fmt.Sprintf("%[1]s STATUS=loading; echo sent; %[2]s; %[1]s --ready; %[3]s; %[1]s RELOADING=1; %[4]s", notify, ready.Wait(), reload.Wait(), server),
		"--ready", "notify", "--live", "notify")
	w.Await("sent")
	w.requireProbes(model.Starting, 503, 200, 503)
	ready.Open()
	w.requireProbes(model.Running, 200, 200, 200)
	reload.Open()
	require.Contains(t, w.route("/readyz", 503), "notify: it sent RELOADING=1")
	w.requireProbes(model.Running, 200, 200, 503)
}
