//go:build k8s

package k8s

import (
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

func kubectlPath(t testing.TB) string {
	return kubenode.CondaProgram(t, "kubectl", "kubernetes-client="+kubenode.KubernetesVersion)
}

func kustomize(t *testing.T, example string) string {
	return kubenode.Output(t, exec.Command(kubectlPath(t), "kustomize", "../../examples/kubernetes/"+example))
}

// specOf decodes the spec of the object of that kind.
func specOf[T any](t *testing.T, manifests, kind string) (spec T) {
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		require.False(t, errors.Is(err, io.EOF), "no %s", kind)
		require.NoError(t, err)
		if object["kind"] == kind {
			text, err := json.Marshal(object["spec"])
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &spec))
			return spec
		}
	}
}

// podOf returns the spec of a StatefulSet's pod. A node with no API server has
// neither claims nor secrets, so these become emptyDirs and a fixed value.
func podOf(t *testing.T, manifests string) json.RawMessage {
	set := specOf[struct {
		Template             struct{ Spec map[string]any }
		VolumeClaimTemplates []struct{ Metadata struct{ Name string } }
	}](t, manifests, "StatefulSet")
	volumes, _ := set.Template.Spec["volumes"].([]any)
	for _, claim := range set.VolumeClaimTemplates {
		volumes = append(volumes, volume{Name: claim.Metadata.Name, EmptyDir: &struct{}{}})
	}
	set.Template.Spec["volumes"] = volumes
	text, err := json.Marshal(set.Template.Spec)
	require.NoError(t, err)
	return regexp.MustCompile(`"valueFrom":\{"secretKeyRef":\{[^}]*\}\}`).ReplaceAll(text, []byte(`"value":"secret"`))
}

// startExample runs an example's pod, with time-outs that suit an emulated node on a busy host.
func startExample(t *testing.T, node *kubenode.Node, manifests string) pod {
	patient := strings.NewReplacer(
		`"env":[`, `"env":[{"name":"CANDOR_CHECK_TIMEOUT","value":"1m"},`,
		`"timeoutSeconds":5`, `"timeoutSeconds":60`)
	return pod{node.Start(t, json.RawMessage(patient.Replace(string(podOf(t, manifests))))), t}
}

func (p pod) awaitPodReady(restartCount int) {
	p.t.Helper()
	status := p.Await("the readiness probe to pass", func(s kubenode.ContainerStatus) bool {
		return s.RestartCount > restartCount || s.RestartCount == restartCount && s.Ready
	})
	require.Equal(p.t, restartCount, status.RestartCount, "restartCount")
}

func (p pod) sql(statement string) string {
	p.t.Helper()
	reply := p.Exec("psql", "--no-align", "--tuples-only", "--command", statement)
	require.Zero(p.t, reply.Code, reply.Text)
	return strings.TrimSpace(reply.Text)
}

func (p pod) crashPostgres() {
	p.t.Helper()
	p.signal("KILL", `$(head -n 1 "$PGDATA/postmaster.pid")`)
	p.expectRestart(1, ending{137, "Error", "^candor: signaled: postgres was killed by SIGKILL"})
}

const (
	postgresCrashes  = `candor_exits_total{program="postgres",reason="signaled"}`
	postgresStops    = `candor_exits_total{program="postgres",reason="stopped"}`
	postgresRestarts = `candor_restarts_total{program="postgres",scope="container"}`
)

func statefulSetExample(t *testing.T, node *kubenode.Node) {
	p := startExample(t, node, kustomize(t, "postgres"))
	p.awaitPodReady(0)
	p.sql("create table kept as select 42")

	p.crashPostgres()
	p.awaitPodReady(1)
	require.Contains(t, p.Log(1), "automatic recovery in progress")
	require.Equal(t, "42", p.sql("table kept"))
	why := p.Exec("candor", "why")
	require.Contains(t, why.Text, "SIGKILL")

	p.RequestStop()
	p.expectRestart(2, ending{0, "Completed", "^candor: stopped: postgres "})
	require.Regexp(t, "(?s)received fast shutdown request.*database system is shut down", p.Log(1))
	p.expectMetrics(series{postgresCrashes: 1, postgresStops: 1, postgresRestarts: 1})
}

func injectedExample(t *testing.T, node *kubenode.Node) {
	p := startExample(t, node, filter(t, "", "-f", stockPostgres))
	p.awaitPodReady(0)
	require.Equal(t, "/usr/bin/candor\n", p.Exec("readlink", "/proc/1/exe").Text)
	p.crashPostgres()
	p.expectMetrics(series{postgresCrashes: 1, postgresRestarts: 1})
}
