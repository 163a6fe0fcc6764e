//go:build k8s

package k8s

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

func TestManifests(t *testing.T) {
	t.Parallel()
	api := startAPIServer(t)
	api.addNamespace(t, "strict", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	api.must(t, "", "create", "-f", "testdata/podmonitor-crd.yaml")
	kubenode.Await(t, "PodMonitors to be served", func() error { return api.try("", "get", "podmonitors") })
	validate := []string{"create", "--namespace=strict", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"}

	for example, manifests := range map[string]string{"postgres": kustomize(t, "postgres"), "stock-postgres": filter(t, "", "-f", stockPostgres)} {
		t.Run(example, func(t *testing.T) {
			api.must(t, manifests, validate...)
			require.ErrorContains(t, api.try(strings.ReplaceAll(manifests, "readinessProbe", "readinesProbe"), validate...), "unknown field")

			// Pod Security is enforced on pods, and only warns about what makes them.
			pod := fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"postgres-0"},"spec":%s}`, podOf(t, manifests))
			api.must(t, pod, validate...)
			require.ErrorContains(t, api.try(strings.ReplaceAll(pod, `"runAsNonRoot":true`, `"runAsNonRoot":false`), validate...), "violates PodSecurity")
		})
	}

	t.Run("podmonitor-finds-candor", func(t *testing.T) {
		type port struct {
			Name          string
			ContainerPort int
		}
		manifests := kustomize(t, "postgres")
		monitor := specOf[struct {
			Selector            struct{ MatchLabels map[string]string }
			PodMetricsEndpoints []struct{ Port string }
		}](t, manifests, "PodMonitor")
		template := specOf[struct {
			Template struct {
				Metadata struct{ Labels map[string]string }
				Spec     struct{ Containers []struct{ Ports []port } }
			}
		}](t, manifests, "StatefulSet").Template
		require.Equal(t, template.Metadata.Labels, monitor.Selector.MatchLabels)
		require.Contains(t, template.Spec.Containers[0].Ports, port{monitor.PodMetricsEndpoints[0].Port, candorPort})
	})
}

// With no engine to run the file, Compose parses it and candor judges the command line in it.
func TestCompose(t *testing.T) {
	compose := exec.Command(kubenode.CondaProgram(t, "docker-compose", "docker-compose"), "-f", "../../examples/compose/compose.yaml", "config", "--format", "json")
	compose.Env = append(os.Environ(), "POSTGRES_PASSWORD=secret")
	var file struct {
		Services map[string]struct {
			Build               struct{ Context, Dockerfile string }
			Entrypoint, Command []string
			Healthcheck         struct{ Test []string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(kubenode.Output(t, compose)), &file))
	service := file.Services["postgres"]

	candor := candorBinary(t)
	settings := kubenode.Output(t, exec.Command(candor, slices.Concat([]string{"config"}, service.Entrypoint[1:], service.Command)...))
	require.Regexp(t, `restart\W+on-failure`, settings)
	require.Regexp(t, `on-unhealthy\W+exit`, settings)

	require.Equal(t, []string{"CMD", "candor", "probe", "ready"}, service.Healthcheck.Test)
	require.FileExists(t, filepath.Join(service.Build.Context, service.Build.Dockerfile))
}
