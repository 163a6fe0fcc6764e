//go:build k8s

package k8s

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// These cases hold the tini and supervisord columns of the table in docs/guides/kubernetes.md.

type otherInit func(command ...string) *podSpec

var completed = ending{0, "Completed", noMessage}

func crashUnderTini(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underTini("db"))
	p.order("/exit/3")
	p.expectRestart(1, ending{3, "Error", noMessage})
}

func crashUnderSupervisord(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underSupervisord("db"))
	p.AwaitLog(0, "entered RUNNING state")
	p.order("/exit/3")
	p.AwaitLog(0, `(?s)exit status 3; not expected.*db: serving`)
	p.expectNoRestart()
}

func crashAtStartUnderTini(t *testing.T, node *kubenode.Node) {
	p := pod{node.Start(t, underTini("db", "-crash-until", "/scratch/repaired")), t}
	p.expectCrashLoop(2, ending{3, "Error", noMessage})
}

func crashAtStartUnderSupervisord(t *testing.T, node *kubenode.Node) {
	p := pod{node.Start(t, underSupervisord("db", "-crash-until", "/scratch/repaired")), t}
	p.AwaitLog(0, `(?s)db: cannot start.*entered FATAL state`)
	require.Equal(t, kubenode.Reply{Code: 1}, p.Exec("pidof", "db"), "the container lives on with no database in it")
	p.expectNoRestart()
}

func insideTermUnderTini(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underTini("db"))
	p.signal("TERM", "$(pidof db)")
	p.expectRestart(1, completed)
}

func insideTermUnderSupervisord(t *testing.T, node *kubenode.Node) {
	p := startServing(t, node, underSupervisord("db"))
	p.AwaitLog(0, "entered RUNNING state")
	p.signal("TERM", "$(pidof db)")
	p.AwaitLog(0, `(?s)exit status 143; not expected.*db: serving`)
	p.expectNoRestart()
}

func cleanStopUnder(under otherInit) func(*testing.T, *kubenode.Node) {
	return func(t *testing.T, node *kubenode.Node) {
		p := startServing(t, node, under("db"))
		p.RequestStop()
		p.expectRestart(1, completed)
		require.Contains(t, p.Log(0), "db: flushed")
	}
}

func livenessKillUnder(under otherInit) func(*testing.T, *kubenode.Node) {
	return func(t *testing.T, node *kubenode.Node) {
		p := startServing(t, node, under("db").probeLiveness(dbPort, "/health", 1))
		p.order("/sicken")
		p.expectRestart(1, completed)
	}
}

func groupOOMUnder(under otherInit) func(*testing.T, *kubenode.Node) {
	return func(t *testing.T, node *kubenode.Node) {
		p := startServing(t, node, under("db"))
		p.order("/hog-in-worker")
		p.expectRestart(1, ending{137, oomKilled, noMessage})
	}
}

func workerOOMUnder(under otherInit) func(*testing.T, *kubenode.Node) {
	return func(t *testing.T, node *kubenode.Node) {
		p := startServing(t, node, under("db"))
		p.order("/hog-in-worker")
		p.AwaitLog(0, "worker ended: signal: killed")
		p.awaitAnswer(":8080/health", http.StatusOK)
		p.expectNoRestart()
		p.RequestStop()
		p.expectRestart(1, ending{0, "OOMKilled", noMessage})
	}
}
