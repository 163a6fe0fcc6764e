//go:build k8s

package k8s

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// This file tests `kubectl candor inject` as a program. The tests in its own module have the forms that a manifest may take.

const stockPostgres = "../../examples/kubernetes/stock-postgres.yaml"

// filterCommand runs inject with no cluster, and with no registry but a stand-in.
func filterCommand(t *testing.T, input string, arguments ...string) *exec.Cmd {
	cmd := apiServer{home: t.TempDir()}.client(buildPlugin(t), append([]string{"inject", "--registry", startRegistry(t).flag}, arguments...)...)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

func filter(t *testing.T, input string, arguments ...string) string {
	t.Helper()
	return kubenode.Output(t, filterCommand(t, input, arguments...))
}

func TestPluginFilter(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(stockPostgres)
	require.NoError(t, err)
	original, injected := string(text), filter(t, "", "-f", stockPostgres)
	require.NoError(t, matches(injected, "- /usr/bin/candor\n", "- docker-entrypoint.sh\n", "image: candor:dev"))

	t.Run("again, with another image, and out", func(t *testing.T) {
		require.Equal(t, injected, filter(t, injected, "-f", "-"))
		require.Equal(t, strings.Replace(injected, "image: candor:dev", "image: candor:next", 1), filter(t, injected, "-f", "-", "--image", "candor:next"))
		require.Equal(t, original, filter(t, injected, "-f", "-", "--remove"))
	})

	t.Run("a fault prints no manifest", func(t *testing.T) {
		lost := postgresPod(t, withImage("postgres:99"))
		onOwner := strings.Replace(original, "\nspec:", "\n  annotations: {candor/quote: tail}\nspec:", 1)
		for said, run := range map[string]*exec.Cmd{
			"Pod postgres: container db: it has no command": filterCommand(t, lost, "-f", stockPostgres, "-f", "-"),
			"candor/quote is not on its pod template":       filterCommand(t, onOwner, "-f", "-"),
			"starts at line 3 is no manifest":               filterCommand(t, "kind: A\n---\nkind: [", "-f", "-"),
			"it is a directory":                             filterCommand(t, "", "-f", "testdata"),
			"no such file":                                  filterCommand(t, "", "-f", "missing.yaml"),
			"with -f FILE":                                  filterCommand(t, "", stockPostgres),
			"is no name of an image":                        filterCommand(t, "", "-f", stockPostgres, "--image", "candor: dev"),
			"is no registry":                                filterCommand(t, "", "-f", stockPostgres, "--registry", "https://localhost"),
		} {
			var stdout, stderr bytes.Buffer
			run.Stdout, run.Stderr = &stdout, &stderr
			require.Error(t, run.Run(), said)
			require.Equal(t, 1, run.ProcessState.ExitCode(), said)
			require.Contains(t, stderr.String(), said)
			require.Empty(t, stdout.String(), said)
		}
	})

	t.Run("as Helm's post-renderer", func(t *testing.T) {
		user, chart := apiServer{home: t.TempDir()}, t.TempDir()
		require.NoError(t, os.WriteFile(chart+"/Chart.yaml", []byte("{apiVersion: v2, name: db, version: 1.0.0}"), 0o600))
		require.NoError(t, os.Mkdir(chart+"/templates", 0o700))
		require.NoError(t, os.WriteFile(chart+"/templates/db.yaml", text, 0o600))
		plugin, err := filepath.Abs("../../kubernetes/helm-plugin")
		require.NoError(t, err)
		kubenode.Output(t, user.helm(t, "plugin", "install", plugin))
		rendered := kubenode.Output(t, user.helm(t, "template", chart, "--post-renderer", "candor",
			"--post-renderer-args", "--image=candor:next", "--post-renderer-args", "--registry="+startRegistry(t).flag))
		require.NoError(t, matches(rendered, "- /usr/bin/candor\n", "image: candor:next"))
	})
}

// webhookAndFilterAgree also has the filter read a LimitRange from the cluster.
func webhookAndFilterAgree(t *testing.T, h hook) {
	h.addNamespace(t, "agreeing", "candor=enabled")
	h.addMinimum(t, "agreeing")
	pods := []string{postgresPod(t, `spec: {containers: [{name: db, resources: `+qosClasses["Guaranteed"]+`}]}`)}
	for _, name := range []string{"scylla", "kafka", "cassandra", "foundationdb"} {
		pods = append(pods, operatorPod(t, name, fmt.Sprintf(`spec: {containers: [{name: %s, resources: %s}]}`, name, qosClasses["Guaranteed"])))
	}
	for _, pod := range pods {
		filtered := h.must(t, pod, "candor", "inject", "--namespace=agreeing", "--image", kubernetesImage, "--registry", startRegistry(t).flag, "-f", "-")
		byWebhook := h.admit(t, "agreeing", pod)
		require.True(t, byWebhook.injected())
		require.JSONEq(t, byWebhook.comparable(t), h.admit(t, "agreeing", filtered).comparable(t))
	}
}
