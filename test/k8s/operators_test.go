//go:build k8s

package k8s

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/operators"
)

// These cases hold the table in docs/guides/operators.md. None of their images has candor in it: the webhook adds it.

func operatorImages(t testing.TB, base kubenode.Tree) (images []kubenode.Image) {
	shared := kubenode.NewTree(t)
	shared.Program("/usr/bin/bash", need.Program(t, "bash", "bash"))
	shared.Program("/usr/bin/standin", kubenode.Build(t, operators.Standin))
	for _, image := range operators.Images {
		own := kubenode.NewTree(t)
		require.NoError(t, fs.WalkDir(os.DirFS(image.Files()), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				own.Copy(path, filepath.Join(image.Files(), path))
			}
			return err
		}))
		images = append(images, kubenode.Image{
			Name: image.Name + ":dev", Layers: []kubenode.Tree{base, shared, own},
			User: image.UID, Env: []string{"PATH=" + image.Path}, Entrypoint: image.Entrypoint, Cmd: image.Cmd,
		})
	}
	return images
}

// operatorCases has a real API server pass each case's pod to the webhook. The patches suit the pods to an emulated node,
// and open candor's port, by which the cases follow them.
func operatorCases() (cases []testCase) {
	const patient = `{name: CANDOR_CHECK_TIMEOUT, value: 1m}`
	probed := func(port, failures int) string {
		return fmt.Sprintf(`startupProbe: {tcpSocket: {port: %d}, periodSeconds: 3, timeoutSeconds: 60, failureThreshold: 1000}, `+
			`livenessProbe: {periodSeconds: 3, timeoutSeconds: 60, failureThreshold: %d}`, port, failures)
	}
	all := []struct {
		name, pod, container string
		run                  func(*testing.T, operatorRun)
	}{
		{"injected-scylla", "scylla", `{name: scylla, resources: {limits: {cpu: null}}, env: [{name: FAIL_FIRST_START, value: "1"}]}`, scyllaEndings},
		{"injected-k8ssandra", "cassandra", `{name: cassandra, env: [` + patient + `], ` + probed(8080, 1000) + `}`, k8ssandraEndings},
		{"injected-strimzi-broker", "kafka", `{name: kafka, env: [` + patient + `, {name: CANDOR_CHECK_FAILURES, value: "1"}]}`, brokerEndings},
		{"injected-foundationdb", "foundationdb", `{name: foundationdb}`, foundationDBEndings},
		{"injected-strimzi-user-operator", "entity-operator",
			`{name: topic-operator, $patch: delete}, {name: user-operator, env: [` + patient + `], ` + probed(8081, 10) + `}`, userOperatorLivenessKill},
		{"injected-scylla-set-up", "scylla",
			`{name: scylla, resources: {limits: {cpu: null}}, env: [{name: FAIL_SETUP, value: "1"}, {name: CANDOR_START_TIMEOUT, value: 20s}]}`, scyllaFailedSetUp},
	}

	// The API server belongs to the first case that -run selects.
	var (
		mutate sync.Once
		specs  = map[string]map[string]json.RawMessage{}
	)
	for _, c := range all {
		cases = append(cases, testCase{c.name, func(t *testing.T, node *kubenode.Node) {
			mutate.Do(func() {
				api := startAPIServer(t).startWebhook(t, "image.repository=candor")
				for _, c := range all {
					var stored struct{ Spec map[string]json.RawMessage }
					manifest := operatorPod(t, c.pod, "metadata: {annotations: {candor/listen: ':9770'}}\n"+`spec: {containers: [`+c.container+`]}`)
					require.NoError(t, json.Unmarshal([]byte(api.admit(t, "enabled", manifest).text), &stored))
					// A node with no API server runs no pod that names a service account.
					delete(stored.Spec, "serviceAccount")
					delete(stored.Spec, "serviceAccountName")
					specs[c.name] = stored.Spec
				}
			})
			require.Contains(t, specs, c.name, "the pod was not admitted")
			c.run(t, operatorRun{pod{node.Start(t, specs[c.name]), t}, series{}})
		}})
	}
	return cases
}

// operatorRun is an injected pod, with the endings that it has had so far.
type operatorRun struct {
	pod
	endings series
}

func (r operatorRun) restarts() (count int) {
	for _, n := range r.endings {
		count += int(n)
	}
	return count
}

// serving waits until the present container is ready, and returns the pid of one of its servers.
func (r operatorRun) serving(server string) string {
	r.t.Helper()
	r.Await("the container to run", func(s kubenode.ContainerStatus) bool { return s.RestartCount == r.restarts() && s.State.Running != nil })
	pid := r.AwaitLog(r.restarts(), server+`: serving as (\d+)`)[1]
	r.awaitAnswer(":9770/readyz", http.StatusOK)
	return pid
}

// expect checks that the pod's status and the next container's metrics tell of the same ending.
func (r operatorRun) expect(program, reason string, code int) {
	r.t.Helper()
	r.endings[fmt.Sprintf(`candor_exits_total{program=%q,reason=%q}`, program, reason)]++
	label := "Error"
	if reason == "stopped" {
		label = "Completed"
	}
	r.expectRestart(r.restarts(), ending{code, label, "^candor: " + reason + ": "})
	r.awaitMetrics(r.endings)
}

func (r operatorRun) expectRollout(program, server string) {
	r.t.Helper()
	r.serving(server)
	r.RequestStop()
	r.expect(program, "stopped", 0)
	require.Contains(r.t, r.Log(r.restarts()-1), server+": flushed")
}

func scyllaEndings(t *testing.T, r operatorRun) {
	r.expect("scylla", "failed", 1) // its first start crashes
	require.Regexp(t, "disk is full.*Startup failed", r.Status().LastState.Terminated.Message)
	r.signal("KILL", r.serving("scylla"))
	r.expect("scylla", "signaled", 137)
	r.signal("TERM", r.serving("scylla"))
	r.expect("scylla", "unexpected-exit", 70)
	r.expectRollout("scylla", "scylla")
}

func scyllaFailedSetUp(t *testing.T, r operatorRun) {
	r.expectCrashLoop(1, ending{75, "Error", "^candor: never-ready: scylla "})
	require.Contains(t, r.Log(0), "set-up failed")
}

func brokerEndings(t *testing.T, r operatorRun) {
	r.signal("KILL", r.serving("kafka"))
	r.expect("kafka", "signaled", 137)
	r.signal("TERM", r.serving("kafka"))
	r.expect("kafka", "failed", 143)
	r.expectRollout("kafka", "kafka")

	// Strimzi's liveness probe cannot fail, but its operator restarts a broker that does not answer.
	r.serving("kafka")
	_, err := r.Get(":8080/sicken")
	require.NoError(t, err)
	r.awaitAnswer(":9770/livez", http.StatusServiceUnavailable)
	r.RequestStop()
	r.expect("kafka", "unhealthy", 69)
}

func userOperatorLivenessKill(t *testing.T, r operatorRun) {
	r.serving("operator")
	r.awaitMetrics(series{`candor_check_up{check="http://localhost:8081/healthy",probe="live",program="user-operator"}`: 1})
	_, err := r.Get(":8081/sicken")
	require.NoError(t, err)
	r.expect("user-operator", "unhealthy", 69)
}

func k8ssandraEndings(t *testing.T, r operatorRun) {
	r.signal("KILL", r.serving("cassandra"))
	r.expect("cassandra", "signaled", 137)
	r.signal("TERM", r.serving("cassandra"))
	r.expect("cassandra", "failed", 143)
	r.signal("KILL", r.serving("api"))
	r.expect("cassandra", "failed", 137)
	require.Contains(t, r.Log(r.restarts()-1), "cassandra: flushed")
	r.serving("api")
	r.expectRollout("cassandra", "cassandra")
}

func foundationDBEndings(_ *testing.T, r operatorRun) {
	r.signal("KILL", r.serving("monitor"))
	r.expect("fdb-monitor", "signaled", 137)
	r.signal("TERM", r.serving("monitor"))
	r.expect("fdb-monitor", "unexpected-exit", 70)
	r.expectRollout("fdb-monitor", "monitor")
}
