//go:build k8s

package k8s

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// This file tests what the webhook makes of pods. webhook_test.go starts it.

// admitted is the part of a pod that the tests read, as the API server would store it.
type admitted struct {
	text     string
	warnings string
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
	Resources    struct{ Requests, Limits map[string]string }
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

// comparable returns all of the pod that does not differ from one creation to the next.
func (p admitted) comparable(t *testing.T) string {
	var pod struct {
		Metadata struct{ Labels, Annotations map[string]string }
		Spec     json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(p.text), &pod))
	text, err := json.Marshal(pod)
	require.NoError(t, err)
	return string(text)
}

func operatorPod(t testing.TB, name, patch string) string {
	t.Helper()
	return patchedPod(t, "testdata/operators/"+name+".yaml", patch)
}

func (api apiServer) admit(t testing.TB, namespace, manifest string) admitted {
	t.Helper()
	var warnings strings.Builder
	create := api.command(manifest, "create", "--namespace", namespace, "--dry-run=server", "-o", "json", "-f", "-")
	create.Stderr = &warnings
	text, err := create.Output()
	require.NoError(t, err, warnings.String())
	pod := admitted{text: string(text), warnings: warnings.String()}
	require.NoError(t, json.Unmarshal(text, &pod))
	return pod
}

func injectsEachOperator(t *testing.T, api hook) {
	type want struct {
		replaced, wrapped, live string
	}
	for name, containers := range map[string][]want{
		"scylla":       {{"/usr/bin/supervisord", "/usr/bin/bash", "http://localhost:10000/system/uptime_ms"}},
		"kafka":        {{"/usr/bin/tini", "", "exec:/opt/kafka/kafka_readiness.sh"}},
		"cassandra":    {{"/tini", "", "http://localhost:8080/api/v0/probes/liveness"}},
		"foundationdb": {{"", "/usr/bin/fdb-kubernetes-monitor", ""}},
		"entity-operator": {
			{"/usr/bin/tini", "", "http://localhost:8081/healthy"},
			{"/usr/bin/tini", "", "http://localhost:8080/healthy"},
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
				require.Empty(t, got.setting("CANDOR_LISTEN"))
				require.Equal(t, want.live, strings.Join(got.setting("CANDOR_LIVE"), ""))
				require.Subset(t, got.Command, was.Command)
				require.Equal(t, was.Args, got.Args)
				require.Subset(t, got.Env, was.Env)
				require.Equal(t, was.Ports, got.Ports)
				require.Subset(t, got.VolumeMounts, was.VolumeMounts)
			}
		})
	}
}

func leavesOtherPodsAlone(t *testing.T, api hook) {
	for name, patch := range map[string]string{
		"opted out":         `metadata: {labels: {candor: disabled}}`,
		"another container": `spec: {containers: [{name: kafka, $patch: delete}, {name: exporter, image: kafka-exporter}]}`,
		"another value":     "metadata: {labels: {strimzi.io/kind: KafkaConnect}}\nspec: {containers: [{name: kafka, args: [kafka_connect_run.sh]}]}",
		"candor already":    `spec: {containers: [{name: kafka, command: [/opt/candor/candor, --, run]}]}`,
		"Windows":           `spec: {os: {name: windows}, containers: [{name: kafka, securityContext: null}]}`,
	} {
		t.Run(name, func(t *testing.T) { api.expectUnchanged(t, "enabled", operatorPod(t, "kafka", patch)) })
	}
	for _, mount := range []string{`mountPath: /usr/bin/tini`, `mountPath: /usr/bin/, readOnly: true`} {
		patch := `spec: {volumes: [{name: own, emptyDir: {}}], containers: [{name: kafka, volumeMounts: [{name: own, ` + mount + `}]}]}`
		api.expectUnchanged(t, "enabled", operatorPod(t, "kafka", patch), "is in the way of /usr/bin/")
	}
}

func fitsUnusualPods(t *testing.T, api hook) {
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
	t.Run("a port that is asked for goes to one container", func(t *testing.T) {
		got := inject(t, "entity-operator", `metadata: {annotations: {candor/listen: ":9770"}}`).Spec.Containers
		require.Equal(t, []string{":9770"}, slices.Concat(got[0].setting("CANDOR_LISTEN"), got[1].setting("CANDOR_LISTEN")))
		require.Equal(t, "{candor 9770}", fmt.Sprint(got[0].Ports[1]))
		api.expectUnchanged(t, "enabled", operatorPod(t, "entity-operator", `metadata: {annotations: {candor/listen: ":8080"}}`), "has the port 8080")
	})
	t.Run("a database that is a sidecar", func(t *testing.T) {
		got := inject(t, "kafka", `spec: {initContainers: [{name: first, image: other}, `+
			`{name: cache, image: redis, command: [redis-server], restartPolicy: Always}, {name: last, image: other}]}`).Spec.InitContainers
		require.Equal(t, "first install-candor cache last", fmt.Sprint(got[0].Name, " ", got[1].Name, " ", got[2].Name, " ", got[3].Name))
		require.Equal(t, []string{"/usr/bin/candor", "--", "redis-server"}, got[2].Command)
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

func keepsTheNamespacesRules(t *testing.T, api hook) {
	api.addNamespace(t, "ruled", "candor=enabled", "pod-security.kubernetes.io/enforce=restricted")
	for _, name := range []string{"kafka", "entity-operator", "cassandra"} {
		kubenode.Await(t, "the label to count", func() error { return matches(api.admit(t, "ruled", operatorPod(t, name, "{}")).text, "install-candor") })
	}
	withResources := func(resources string) string {
		return operatorPod(t, "kafka", `spec: {containers: [{name: kafka, resources: `+resources+`}]}`)
	}
	for class, resources := range qosClasses {
		pod := api.admit(t, "ruled", withResources(resources))
		require.True(t, pod.injected())
		require.Equal(t, class, pod.Status.QOSClass)
	}

	// With the database's own resources, it would keep a resize from shrinking the pod.
	installer := api.admit(t, "ruled", withResources(qosClasses["Guaranteed"])).Spec.InitContainers[0]
	require.Equal(t, map[string]string{"cpu": "100m", "memory": "64Mi"}, installer.Resources.Requests)
}

// addMinimum gives a namespace a LimitRange, and waits until both the API server and the webhook go by it.
func (h hook) addMinimum(t *testing.T, namespace string) {
	h.must(t, `{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "floor"}, "spec": {"limits": [{"type": "Container", "min": {"memory": "512Mi"}}]}}`,
		"create", "--namespace", namespace, "-f", "-")
	create := func(resources string) (string, error) {
		pod := postgresPod(t, `spec: {containers: [{name: db, resources: `+resources+`}]}`)
		output, err := h.command(pod, "create", "--namespace", namespace, "--dry-run=server", "-o", "json", "-f", "-").CombinedOutput()
		return string(output), err
	}
	kubenode.Await(t, "the limit range to act", func() error {
		if _, err := create(`{requests: {memory: 64Mi}}`); err == nil {
			return errors.New("a pod below it is admitted")
		}
		pod, _ := create(qosClasses["Guaranteed"])
		return matches(pod, `"name": "install-candor"`, `"qosClass": "Guaranteed"`)
	})
}
