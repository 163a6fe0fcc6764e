//go:build k8s

package k8s

import (
	"encoding/json"
	"errors"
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

// admitted is the part of a pod that the tests read, as the API server would store it.
type admitted struct {
	text     string
	Metadata struct{ Labels map[string]string }
	Spec     struct{ InitContainers, Containers []admittedContainer }
	Status   struct{ QOSClass string }
}

type admittedContainer struct {
	Name    string
	Command []string
	Args    []string
	Env     []variable
	Ports   []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts []struct{ Name, MountPath, SubPath string }
}

func (p admitted) injected() bool { return p.Metadata.Labels["candor-injected"] == "true" }

func (c admittedContainer) setting(name string) (values []string) {
	for _, v := range c.Env {
		if v.Name == name {
			values = append(values, v.Value)
		}
	}
	return values
}

// binaries returns the paths at which candor is mounted.
func (c admittedContainer) binaries() (paths []string) {
	for _, m := range c.VolumeMounts {
		if m.Name == "candor" && m.SubPath == "candor" {
			paths = append(paths, m.MountPath)
		}
	}
	return paths
}

// operatorPod returns a pod of testdata/operators, after a strategic merge patch.
func operatorPod(t *testing.T, name, patch string) string {
	t.Helper()
	return kubenode.Output(t, exec.Command(kubectlPath(t), "patch", "--kubeconfig", os.DevNull, "--local", "-o", "json",
		"-f", "testdata/operators/"+name+".yaml", "--patch", patch))
}

func (api apiServer) admit(t *testing.T, namespace, manifest string) admitted {
	t.Helper()
	pod := admitted{text: api.must(t, manifest, "create", "--namespace", namespace, "--dry-run=server", "--warnings-as-errors", "-o", "json", "-f", "-")}
	require.NoError(t, json.Unmarshal([]byte(pod.text), &pod))
	return pod
}

// installPolicy does what the docs tell a user to, for the namespace "enabled", and waits until it has taken effect.
func (api apiServer) installPolicy(t *testing.T) {
	api.must(t, "", "apply", "--warnings-as-errors", "-k", "../../examples/kubernetes/inject")
	api.addNamespace(t, "enabled", "candor=enabled")
	api.awaitInjection(t, "enabled", operatorPod(t, "kafka", "{}"))
}

func (api apiServer) awaitInjection(t *testing.T, namespace, manifest string) {
	t.Helper()
	kubenode.Await(t, "the policy to act", func() error {
		if !api.admit(t, namespace, manifest).injected() {
			return errors.New("the pod is unchanged")
		}
		return nil
	})
}

func injection(t *testing.T, api apiServer) {
	api.installPolicy(t)
	api.addNamespace(t, "plain", "candor=other")
	t.Run("each operator", func(t *testing.T) { injectsEachOperator(t, api) })
	t.Run("other pods", func(t *testing.T) { leavesOtherPodsAlone(t, api) })
	t.Run("unusual pods", func(t *testing.T) { fitsUnusualPods(t, api) })
	t.Run("the namespace's rules", func(t *testing.T) { keepsTheNamespacesRules(t, api) })
	t.Run("a row of the user's", func(t *testing.T) { takesAnotherRow(t, api) })
	t.Run("v1 differs only in its version", func(t *testing.T) {
		require.Equal(t, strings.ReplaceAll(kustomize(t, "inject"), "k8s.io/v1beta1\n", "k8s.io/v1\n"), kustomize(t, "inject-v1"))
	})
}

func injectsEachOperator(t *testing.T, api apiServer) {
	type want struct {
		replaced, wrapped, port, live string
	}
	for name, containers := range map[string][]want{
		"scylla":       {{"/usr/bin/supervisord", "/usr/bin/bash", "9770", "http://localhost:10000/system/uptime_ms"}},
		"kafka":        {{"/usr/bin/tini", "", "9770", "exec:/opt/kafka/kafka_readiness.sh"}},
		"cassandra":    {{"/tini", "", "9770", "http://localhost:8080/api/v0/probes/liveness"}},
		"foundationdb": {{"", "/usr/bin/fdb-kubernetes-monitor", "9770", ""}},
		"entity-operator": {
			{"/usr/bin/tini", "", "9770", "http://localhost:8081/healthy"},
			{"/usr/bin/tini", "", "9771", "http://localhost:8080/healthy"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := operatorPod(t, name, "{}")
			before, after := api.admit(t, "plain", manifest), api.admit(t, "enabled", manifest)
			require.False(t, before.injected())
			require.True(t, after.injected())
			require.Equal(t, before.Status.QOSClass, after.Status.QOSClass)
			require.Len(t, after.Spec.InitContainers, 1)
			for i, want := range containers {
				was, got := before.Spec.Containers[i], after.Spec.Containers[i]
				require.Equal(t, strings.Fields("/usr/bin/candor "+want.replaced), got.binaries())
				if want.wrapped == "" {
					require.Empty(t, got.Command)
				} else {
					require.Equal(t, []string{"/usr/bin/candor", "--", want.wrapped}, got.Command[:3])
				}
				require.Equal(t, []string{":" + want.port}, got.setting("CANDOR_LISTEN"))
				require.Equal(t, want.port, fmt.Sprint(got.Ports[len(got.Ports)-1].ContainerPort))
				require.Equal(t, want.live, strings.Join(got.setting("CANDOR_LIVE"), ""))
				require.Subset(t, got.Command, was.Command)
				require.Equal(t, was.Args, got.Args)
				require.Subset(t, got.Env, was.Env)
				require.Subset(t, got.Ports, was.Ports)
				require.Subset(t, got.VolumeMounts, was.VolumeMounts)
			}
		})
	}
}

func leavesOtherPodsAlone(t *testing.T, api apiServer) {
	for name, patch := range map[string]string{
		"no labels":                `metadata: {labels: null}`,
		"another value":            `metadata: {labels: {strimzi.io/kind: KafkaConnect}}`,
		"another operator's label": `metadata: {labels: {strimzi.io/kind: null, app.kubernetes.io/managed-by: cass-operator}}`,
		"opted out":                `metadata: {labels: {candor: disabled}}`,
		"another container":        `spec: {containers: [{name: kafka, $patch: delete}, {name: exporter, image: exporter}]}`,
		"the volume's name":        `spec: {volumes: [{name: candor, emptyDir: {}}]}`,
		"the installer's name":     `spec: {initContainers: [{name: install-candor, image: other}]}`,
		"a mount over tini":        `spec: {volumes: [{name: own, emptyDir: {}}], containers: [{name: kafka, volumeMounts: [{name: own, mountPath: /usr/bin/tini}]}]}`,
		"a volume above tini":      `spec: {volumes: [{name: own, emptyDir: {}}], containers: [{name: kafka, volumeMounts: [{name: own, mountPath: /usr/bin/, readOnly: true}]}]}`,
		"candor already":           `spec: {containers: [{name: kafka, command: [/opt/candor/candor, --, run]}]}`,
		"Windows":                  `spec: {os: {name: windows}, containers: [{name: kafka, securityContext: null}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			manifest := operatorPod(t, "kafka", patch)
			before, after := api.admit(t, "plain", manifest), api.admit(t, "enabled", manifest)
			require.False(t, after.injected())
			require.Equal(t, before.Spec, after.Spec)
		})
	}
}

func fitsUnusualPods(t *testing.T, api apiServer) {
	inject := func(t *testing.T, name, patch string) admitted {
		t.Helper()
		pod := api.admit(t, "enabled", operatorPod(t, name, patch))
		require.True(t, pod.injected())
		return pod
	}
	t.Run("its own settings win", func(t *testing.T) {
		got := inject(t, "kafka", `spec: {containers: [{name: kafka, env: [{name: CANDOR_LIVE, value: notify}, {name: CANDOR_LISTEN, value: ":1234"}]}]}`).Spec.Containers[0]
		require.Equal(t, []string{"notify"}, got.setting("CANDOR_LIVE"))
		require.Equal(t, []string{":1234"}, got.setting("CANDOR_LISTEN"))
		require.Empty(t, got.Ports)
	})
	t.Run("its own volume for the history", func(t *testing.T) {
		for _, own := range []string{
			`volumeMounts: [{name: own, mountPath: /var/lib/candor}]`, `volumeMounts: [{name: own, mountPath: /var/lib/candor/}]`,
			`volumeMounts: [{name: own, mountPath: /var/lib, readOnly: true}]`, `volumeDevices: [{name: own, devicePath: /var/lib/candor}]`,
		} {
			got := inject(t, "kafka", `spec: {volumes: [{name: own, persistentVolumeClaim: {claimName: own}}], containers: [{name: kafka, `+own+`}]}`)
			require.NotContains(t, got.text, "state-kafka", own)
		}
	})
	t.Run("its own path for the termination message", func(t *testing.T) {
		got := inject(t, "kafka", `spec: {containers: [{name: kafka, terminationMessagePath: /tmp/message}]}`).Spec.Containers[0]
		require.Equal(t, []string{"/tmp/message"}, got.setting("CANDOR_TERMINATION_LOG"))
	})
	t.Run("admitted again, as from a backup", func(t *testing.T) {
		once := inject(t, "scylla", "{}")
		require.Equal(t, once.Spec, api.admit(t, "enabled", once.text).Spec)
	})
	t.Run("init containers and sidecars stay in front", func(t *testing.T) {
		got := inject(t, "kafka", `spec: {initContainers: [{name: kafka-init, image: other}, {name: mesh, image: other, restartPolicy: Always}]}`).Spec.InitContainers
		require.Equal(t, []admittedContainer{{Name: "kafka-init"}, {Name: "mesh"}}, got[:2])
		require.Equal(t, "install-candor", got[2].Name)
	})
	t.Run("resources of the pod, and huge pages", func(t *testing.T) {
		for _, patch := range []string{
			`spec: {resources: ` + qosClasses["Guaranteed"] + `, containers: [{name: kafka, resources: null}]}`,
			`spec: {containers: [{name: kafka, resources: {requests: null, limits: {cpu: 2, memory: 1Gi, hugepages-2Mi: 64Mi}}}]}`,
		} {
			require.Equal(t, "Guaranteed", inject(t, "kafka", patch).Status.QOSClass, patch)
		}
	})
	t.Run("no port where it may be taken", func(t *testing.T) {
		for _, patch := range []string{`spec: {hostNetwork: true}`, `spec: {containers: [{name: other, image: other, ports: [{containerPort: 9770}]}]}`} {
			for _, got := range inject(t, "kafka", patch).Spec.Containers {
				require.Empty(t, got.setting("CANDOR_LISTEN"), patch)
			}
		}
	})
	t.Run("the live check follows the probe", func(t *testing.T) {
		const probe = `spec: {containers: [{name: cassandra, livenessProbe: %s}]}`
		moved := inject(t, "cassandra", fmt.Sprintf(probe, `{httpGet: {port: 8443, scheme: HTTPS, path: alive}}`))
		require.Equal(t, []string{"https://localhost:8443/alive"}, moved.Spec.Containers[0].setting("CANDOR_LIVE"))
		for _, other := range []string{
			`{httpGet: null, exec: {command: [curl]}}`, `null`, `{httpGet: {port: undeclared}}`,
			`{httpGet: {host: 192.0.2.1}}`, `{httpGet: {httpHeaders: [{name: Authorization, value: token}]}}`,
		} {
			require.Empty(t, inject(t, "cassandra", fmt.Sprintf(probe, other)).Spec.Containers[0].setting("CANDOR_LIVE"), other)
		}
	})
	// An expression that costs too much fails, and the pod would silently go without.
	t.Run("a large pod", func(t *testing.T) {
		repeat := func(count int, format string) string {
			var items []string
			for i := range count {
				items = append(items, fmt.Sprintf(format, 1000+i))
			}
			return strings.Join(items, ", ")
		}
		pod := inject(t, "kafka", fmt.Sprintf(`spec: {initContainers: [%s], containers: [%s, {name: kafka, env: [%s]}]}`,
			repeat(10, "{name: init-%d, image: other}"), repeat(30, "{name: side-%d, image: other, ports: [{containerPort: %[1]d}]}"),
			repeat(500, "{name: V%d, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}")))
		require.Len(t, pod.Spec.InitContainers, 11)
		for _, c := range pod.Spec.Containers {
			require.Equal(t, c.Name == "kafka", slices.Contains(c.binaries(), "/usr/bin/tini"), c.Name)
		}
	})
}

// qosClasses has, for each class, a container's resources that put a pod in it.
var qosClasses = map[string]string{
	"Guaranteed": `{limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 2, memory: 1Gi}}`,
	"Burstable":  `{requests: {cpu: 2, memory: 1Gi}}`,
	"BestEffort": `null`,
}

func keepsTheNamespacesRules(t *testing.T, api apiServer) {
	api.addNamespace(t, "ruled", "candor=enabled", "pod-security.kubernetes.io/enforce=restricted")
	for _, name := range []string{"kafka", "entity-operator", "cassandra"} {
		api.awaitInjection(t, "ruled", operatorPod(t, name, "{}"))
	}
	withResources := func(resources string) string {
		return operatorPod(t, "kafka", `spec: {containers: [{name: kafka, resources: `+resources+`}]}`)
	}
	for class, resources := range qosClasses {
		pod := api.admit(t, "ruled", withResources(resources))
		require.True(t, pod.injected())
		require.Equal(t, class, pod.Status.QOSClass)
	}

	api.must(t, `{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "floor"}, "spec": {"limits": [{"type": "Container", "min": {"memory": "512Mi"}}]}}`,
		"create", "--namespace=ruled", "-f", "-")
	small := withResources(`{requests: {memory: 64Mi}}`)
	kubenode.Await(t, "the limit range to act", func() error {
		if api.try(small, "create", "--namespace=ruled", "--dry-run=server", "-f", "-") == nil {
			return errors.New("a pod below it is admitted")
		}
		return nil
	})
	require.True(t, api.admit(t, "ruled", withResources(qosClasses["Guaranteed"])).injected())
}

// editedExamples returns a copy of examples/kubernetes with one change in one file.
func editedExamples(t *testing.T, file, old, replacement string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("../../examples/kubernetes")))
	text, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	require.Contains(t, string(text), old)
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(strings.Replace(string(text), old, replacement, 1)), 0o644))
	return dir
}

func takesAnotherRow(t *testing.T, api apiServer) {
	const rows = `[
        {'label': 'app=cache', 'container': 'kafka', 'wrap': 'tini -- docker-entrypoint.sh', 'cmd': 'redis-server --save 60', 'CANDOR_PRESET': 'redis'},
        {'label': 'app=pair', 'container': 'kafka', 'wrap': 'first', 'port': '9770'},
        {'label': 'app=pair', 'container': 'second', 'wrap': 'second', 'port': '9770'},
        {'label': 'app=high', 'container': 'kafka', 'wrap': 'first', 'port': '97700'},
        {'labels': 'app=cache', 'container': 'kafka'},
        {'label': 'app=cache', 'name': 'kafka'},
        {'label': 'app=mistyped', 'container': 'kafka', 'wrap': 'docker-entrypoint.sh', 'port': 'not a number'},
        { // ScyllaDB`
	api.must(t, "", "apply", "-k", editedExamples(t, "inject/operators.yaml", "[\n        { // ScyllaDB", rows)+"/inject")
	labelled := func(app string, containers ...string) string {
		return operatorPod(t, "kafka", fmt.Sprintf("metadata: {labels: {strimzi.io/kind: null, app: %s}}\nspec: {containers: %v}", app, containers))
	}
	api.awaitInjection(t, "enabled", labelled("cache"))
	got := api.admit(t, "enabled", labelled("cache")).Spec.Containers[0]
	require.Equal(t, []string{"/usr/bin/candor", "--", "tini", "--", "docker-entrypoint.sh"}, got.Command)
	require.Equal(t, []variable{{"CANDOR_PRESET", "redis"}}, got.Env)
	got = api.admit(t, "enabled", labelled("cache", "{name: kafka, args: null}")).Spec.Containers[0]
	require.Equal(t, "/usr/bin/candor -- tini -- docker-entrypoint.sh redis-server --save 60", strings.Join(got.Command, " "))

	// No slip in a row may keep a pod from being admitted, or candor from starting.
	pair := api.admit(t, "enabled", labelled("pair", "{name: second, image: other}")).Spec.Containers
	require.Equal(t, []string{":9770"}, slices.Concat(pair[0].setting("CANDOR_LISTEN"), pair[1].setting("CANDOR_LISTEN")))
	require.Empty(t, api.admit(t, "enabled", labelled("high")).Spec.Containers[0].Ports)
	require.Equal(t, api.admit(t, "plain", labelled("mistyped")).Spec, api.admit(t, "enabled", labelled("mistyped")).Spec)
}

func componentKeepsQoS(t *testing.T, api apiServer) {
	for class, resources := range qosClasses {
		const image, file = "          image: postgres:17\n", "unmodified-image/statefulset.yaml"
		line := "          resources: " + resources + "\n"
		if class == "BestEffort" {
			line = ""
		}
		manifests := api.must(t, "", "kustomize", editedExamples(t, file, image, image+line)+"/unmodified-image")
		pod := api.admit(t, "strict", fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"postgres-0"},"spec":%s}`, podOf(t, manifests)))
		require.Len(t, pod.Spec.InitContainers, 1)
		require.Equal(t, class, pod.Status.QOSClass)
	}
}
