//go:build k8s

package k8s

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// An API server on the host has no kubelet, so the tests write pods' statuses as one would.

// madeUpPod is a StatefulSet's pod, with one container named db. It is not safe for concurrent use.
type madeUpPod struct {
	api      apiServer
	path     string
	restarts int
}

// madeUpEnding is a container's state "terminated".
type madeUpEnding struct {
	ExitCode    int       `json:"exitCode"`
	Reason      string    `json:"reason"`
	Message     string    `json:"message"`
	FinishedAt  time.Time `json:"finishedAt"` // now if unset
	ContainerID string    `json:"containerID"`
}

var (
	fullDiskEnding = madeUpEnding{ExitCode: 1, Reason: "Error", Message: "candor: failed: postgres exited with code 1 after 108ms: " +
		"the disk is full (/data/pgdata, 0 B free of 46.5 MiB). It said: FATAL: could not write lock file \"postmaster.pid\": " +
		"No space left on device. 4th failure in 48s. Exit code 1. [program=postgres cause=disk-full]\n"}
	cleanEnding    = madeUpEnding{Reason: "Completed", Message: "candor: stopped: postgres stopped. Exit code 0. [program=postgres]\n"}
	groupOOMEnding = madeUpEnding{ExitCode: 137, Reason: "OOMKilled", Message: "candor: unreported: killed with no chance to report. [program=postgres]\n"}
)

const plainSpec = `{"containers": [{"name": "db", "image": "db"}]}`

func (api apiServer) tryToMakeUpPod(namespace, workload string, ordinal int, spec string) (*madeUpPod, error) {
	pods, name := "/api/v1/namespaces/"+namespace+"/pods", fmt.Sprint(workload, "-", ordinal)
	_, err := api.request(http.MethodPost, pods, fmt.Sprintf(`{"metadata": {"name": %q, "ownerReferences": [
		{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": %q, "uid": "1", "controller": true}]}, "spec": %s}`, name, workload, spec))
	return &madeUpPod{api: api, path: pods + "/" + name}, err
}

func (api apiServer) makeUpPod(t testing.TB, namespace, workload string) *madeUpPod {
	t.Helper()
	pod, err := api.tryToMakeUpPod(namespace, workload, 0, plainSpec)
	require.NoError(t, err)
	return pod
}

func (p *madeUpPod) setStatus(status string) error {
	_, err := p.api.request(http.MethodPatch, p.path+"/status", `{"status": `+status+`}`)
	return err
}

// tryToEnd shows the ending as the container's state, and then as the last state of its successor.
func (p *madeUpPod) tryToEnd(e madeUpEnding) error {
	e.ContainerID, e.FinishedAt = "containerd://"+rand.Text(), cmp.Or(e.FinishedAt, time.Now())
	terminated, err := json.Marshal(e)
	p.restarts++
	const status = `{"phase": "Running", "containerStatuses": [{"name": "db", "image": "db", "restartCount": %d, %s {"terminated": %s}}]}`
	return cmp.Or(err,
		p.setStatus(fmt.Sprintf(status, p.restarts-1, `"state":`, terminated)),
		p.setStatus(fmt.Sprintf(status, p.restarts, `"ready": true, "state": {"running": {}}, "lastState":`, terminated)))
}

func (p *madeUpPod) end(t testing.TB, e madeUpEnding) {
	t.Helper()
	require.NoError(t, p.tryToEnd(e))
}

func (p *madeUpPod) delete(t testing.TB) {
	t.Helper()
	_, err := p.api.request(http.MethodDelete, p.path, "")
	require.NoError(t, err)
}
