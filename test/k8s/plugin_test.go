//go:build k8s

package k8s

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// This file has what the tests of kubectl-candor and its chart share. They know it only as its users do.

const chartPath = "../../kubernetes/charts/candor"

var (
	pluginPath, _ = filepath.Abs("../../bin/kubectl-candor")
	makePlugin    = sync.OnceValues(exec.Command("make", "-C", "../..", "kubectl-candor").CombinedOutput)
)

// buildPlugin returns the path of kubectl-candor. After it, an apiServer's kubectl has the command `candor`.
func buildPlugin(t testing.TB) string {
	output, err := makePlugin()
	require.NoError(t, err, "%s", output)
	return pluginPath
}

func (api apiServer) helm(t testing.TB, arguments ...string) *exec.Cmd {
	return api.client(kubenode.CondaProgram(t, "helm", "kubernetes-helm=4"), arguments...)
}

// installChart installs the release "candor" into a namespace of that name, which allows only restricted pods.
func (api apiServer) installChart(t testing.TB, values ...string) {
	api.must(t, "", "create", "namespace", "candor")
	api.must(t, "", "label", "namespace", "candor", "pod-security.kubernetes.io/enforce=restricted")
	kubenode.Output(t, api.helm(t, "install", "candor", chartPath, "--namespace", "candor", "--set", strings.Join(values, ",")))
}

// explainedPod is what the tests read of an element of `kubectl candor why -o json`.
type explainedPod struct {
	Containers []struct{ Failures []struct{ Cause string } }
}

func (api apiServer) why(t testing.TB, arguments ...string) string {
	t.Helper()
	return api.must(t, "", append([]string{"candor", "why"}, arguments...)...)
}

func (api apiServer) whyJSON(t testing.TB, arguments ...string) (pods []explainedPod) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(api.why(t, append(arguments, "-o", "json")...)), &pods))
	return pods
}

// failureEvents returns the message of each Event that the watcher has written in a namespace, after its pod's name.
func (api apiServer) failureEvents(t testing.TB, namespace string) []string {
	t.Helper()
	lines := api.must(t, "", "get", "events", "--namespace", namespace, "--field-selector", "reason=DatabaseFailed",
		"-o", `jsonpath={range .items[*]}{.involvedObject.name} {.message}{"\n"}{end}`)
	return strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' })
}

func podExits(namespace, workload, reason, cause string) string {
	return fmt.Sprintf(`candor_pod_exits_total{cause=%q,container="db",namespace=%q,reason=%q,workload=%q}`, cause, namespace, reason, workload)
}

// only returns the series whose name and labels contain all the parts.
func (got series) only(parts ...string) series {
	found := series{}
	for name, value := range got {
		if matches(name, parts...) == nil {
			found[name] = value
		}
	}
	return found
}

// matches returns an error unless the text has all the parts.
func matches(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
	}
	return nil
}
