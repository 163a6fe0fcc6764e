//go:build k8s

package k8s

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// groupOOM is the default on cgroup v2, where candor dies with the rest of the container.
// The leak takes over a second: a burst that fits between two samples leaves no evidence.
func groupOOM(order string) func(*testing.T, *kubenode.Node) {
	return func(t *testing.T, node *kubenode.Node) {
		p := startServing(t, node, underCandor("--", "db"))
		p.awaitReady()
		p.order(order)
		p.expectProbableOOM("")
	}
}

func (p pod) expectProbableOOM(more string) {
	p.t.Helper()
	figures := `Probably out of memory: its memory was \S+ MiB of 96\.0 MiB \(\d+%\) at \S+, up \S+ MiB in \d` + more
	p.expectRestart(1, ending{137, oomKilled, "^candor: unreported: .*no chance to report.*" + figures})
	p.expectMetrics(series{exits("unreported"): 1, containerRestarts: 1, lastUnreported("probable-oom"): 1, oomKills: 1})
	require.Regexp(p.t, "unreported.*"+figures, p.Log(1))
}

func (p pod) expectOOM(message string) {
	p.t.Helper()
	p.expectRestart(1, ending{137, oomKilled, "^candor: oom: .*" + message + `.*limit 96(\.0)? MiB`})
	p.expectMetrics(series{exits("oom"): 1, containerRestarts: 1, lastExitCode: 137, oomKills: 1})
}

func mainOOM(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underCandor("--", "db"))
	p.order("/hog")
	p.expectOOM("db was killed by the kernel")
}

func workerOOM(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underCandor("--", "db"))
	p.order("/hog-in-worker")
	p.expectOOM("process in this container")
	require.Contains(t, p.Log(0), "db: flushed", "the server is stopped cleanly first")
}

func wrapperHidesOOM(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underCandor("--", "sh", "-c", "db; exit 0"))
	p.order("/hog")
	p.expectOOM("")
}

func reportedOOM(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underCandor("--on-oom", "report", "--", "db"))
	p.awaitReady()
	p.order("/hog-in-worker")
	p.expectMetrics(series{oomKills: 1})
	p.AwaitLog(0, "out of memory")
	p.awaitAnswer(":9770/readyz", http.StatusOK)
	p.expectNoRestart()

	// The label is containerd's, which remembers any OOM kill in the container's life.
	p.RequestStop()
	p.expectRestart(1, ending{0, "OOMKilled", "^candor: stopped: "})
	p.expectMetrics(series{exits("stopped"): 1, containerRestarts: 0, lastExitCode: 0, oomKills: 1})
}
