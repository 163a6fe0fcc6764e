package manifest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/candor-init/candor/kubernetes/internal/inject"
)

const tidy = `# The shop's database.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db # a comment at a line's end
spec:
  template:
    spec:
      aFieldOfTheFuture: 9007199254740993
      containers:
        # the server
        - name: db
          image: "postgres:17"
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
          volumeMounts:
            - {name: data, mountPath: /data, newToo: yes}
      volumes:
        - name: data
          secret: {defaultMode: 0400}
`

const service = "apiVersion:   v1\nkind: Service\n\n\nspec: &a {ports: [ ]}   \n"

func rewrite(text string, change func(*corev1.PodTemplateSpec) *corev1.PodTemplateSpec) (string, error) {
	stream, err := Read(strings.NewReader(text))
	if err != nil {
		return "", err
	}
	for _, w := range stream.Workloads {
		w.Change(change(w.Pod))
	}
	output, err := stream.Bytes()
	return string(output), err
}

func addCandor(pod *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	injected, _ := inject.Inject(pod, inject.Options{
		Image:       "candor:dev",
		LimitRanges: func() []corev1.LimitRange { return nil },
		ReadImage: func(string) (inject.ImageCommand, error) {
			return inject.ImageCommand{Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"postgres", "-c", "on", "1:20", "0400"}}, nil
		},
	})
	return injected
}

// meaning is what kubectl would make of each document.
func meaning(t *testing.T, text string) (documents []string) {
	for _, d := range split([]byte(text)) {
		object, err := yaml.YAMLToJSON(d.text)
		require.NoError(t, err)
		documents = append(documents, string(object))
	}
	return documents
}

// roundTrip requires that each pod is written as Inject made it, and that taking candor out gives what was there before.
func roundTrip(t *testing.T, original string) (injected, restored string) {
	t.Helper()
	var want, got []*corev1.PodTemplateSpec
	injected, err := rewrite(original, func(pod *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		want = append(want, addCandor(pod))
		return want[len(want)-1]
	})
	require.NoError(t, err)
	restored, err = rewrite(injected, func(pod *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		got = append(got, pod.DeepCopy())
		delete(got[len(got)-1].Annotations, emptiesAnnotation)
		removed, err := inject.Remove(pod)
		require.NoError(t, err)
		return removed
	})
	require.NoError(t, err, injected)
	wantText, _ := json.Marshal(want)
	gotText, _ := json.Marshal(got)
	require.JSONEq(t, string(wantText), string(gotText))
	require.Equal(t, meaning(t, original), meaning(t, restored))
	return injected, restored
}

func TestATidyFileComesBackByteForByte(t *testing.T) {
	compact := "kind: Pod\nspec:\n  containers:\n  - name: db\n    command:\n    - mysqld\n"
	for _, original := range []string{tidy, compact, "---\n" + service + "--- # next\n" + tidy + "---\n", strings.ReplaceAll(tidy+"---\n"+service, "\n", "\r\n")} {
		injected, restored := roundTrip(t, original)
		require.Contains(t, injected, "install-candor")
		require.Equal(t, original, restored)
	}
}

var unusual = map[string]string{
	"empty keys": "kind: Pod\nmetadata:\n  labels: {}\n  annotations:\nspec:\n  initContainers: [] # none yet\n  volumes:\n" +
		"  containers: [{name: db, image: mysql, command: [], args: null, volumeMounts: ~}]\n",
	"empty metadata": "kind: Job\nspec: {template: {metadata: {}, spec: {containers: [{name: db, image: mysql}]}}}",
	"old metadata":   "kind: Job\nspec: {template: {metadata: {creationTimestamp: null}, spec: {containers: [{name: db, image: mysql}]}}}",
	"a CronJob":      "kind: CronJob\nspec: {jobTemplate: {spec: {template: {spec: {containers: [{name: db, image: mysql}]}}}}}",
	"a List":         "kind: List\nitems: [{kind: Service}, {kind: Pod, spec: {containers: [{name: db, image: mysql}]}}]",
	"kustomize's":    "kind: ResourceList\nfunctionConfig: {a: b}\nitems: [{kind: Pod, spec: {containers: [{name: db, image: mysql}]}}]",
	"anchors": "kind: Deployment\nspec:\n  selector: {matchLabels: &labels {app: db}}\n  template:\n    metadata: {labels: *labels}\n    spec:\n" +
		"      containers:\n        - &base {name: web, image: nginx, volumeMounts: &mounts [{name: a, mountPath: /a}]}\n" +
		"        - {<<: *base, name: db, image: mysql}\n        - {name: c, image: c, volumeMounts: *mounts}\n",
	"missing values": "kind: Pod\nspec: {containers: [{name: db, image: mysql, resources: {limits: }, env: [{name: A, value: }]}]}",
	"a replaced init": "kind: Pod\nspec:\n  containers:\n    - name: db\n      command:\n        # above\n        - /sbin/tini # beside\n        - mysqld\n" +
		"      args:\n        - |+\n          --a\n\n# below\n",
	"a repeated key": "kind: Pod\nspec:\n  volumes: [{name: a}]\n  volumes: [{name: b}]\n  containers: [{name: db, image: mysql}]\n",
	"folded text": "kind: Pod\nspec:\n  containers:\n    - name: db\n      image: mysql\n      command:\n        - sh\n        - -c\n        - >\n" +
		"          set -e;\n          if true; then\n            echo \"a\"\n          fi\n\n          exec mysqld\n" +
		"      env:\n        - name: A\n          value: |+\n            trailing \n\n        - name: B\n          value: |2\n              indented\n",
	"JSON":          `{"kind": "Pod", "x": 9007199254740993, "spec": {"containers": [{"name": "db", "image": "mysql", "args": ["-a<b"], "env": null}]}}` + "\n",
	"a JSON stream": "{\"kind\": \"Service\"}\n" + `{"kind": "Pod", "spec": {"containers": [{"name": "db", "image": "mysql"}]}}`,
	"an end marker": "kind: Pod\nspec: {containers: [{name: db, image: mysql}]}\n...\n---\n# only a comment\n",
}

func TestUnusualManifests(t *testing.T) {
	for name, original := range unusual {
		t.Run(name, func(t *testing.T) {
			injected, _ := roundTrip(t, original)
			require.Equal(t, 1, strings.Count(injected, "install-candor"))
			require.Equal(t, strings.Count(original, "#"), strings.Count(injected, "#"), "comments")
			require.Equal(t, json.Valid([]byte(original)), json.Valid([]byte(injected)))
		})
	}
}

func TestEncodings(t *testing.T) {
	want, err := rewrite(tidy, addCandor)
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tidy)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + tidy, utf16} {
		got, err := rewrite(saved, addCandor)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// A pod that is passed over in silence would go without candor.
func TestWhatCannotBeReadIsRefused(t *testing.T) {
	for text, said := range map[string]string{
		service + "---\nkind: Pod\n\tspec: {}": "starts at line 7",
		"just words":                           "not an object",
		"replicas: 3":                          "has no kind",
		service + "--- {kind: Pod}":            "runs into another",
		service + "...\nkind: Pod":             "runs into another",
		"kind: Pod\nmetadata: {name: a}\nspec: {containers: [{env: [{value: 1}]}]}": "Pod a: ",
		strings.Repeat("#", maxBytes+1):                                             "larger than 64 MiB",
	} {
		_, err := Read(strings.NewReader(text))
		require.ErrorContains(t, err, said)
	}
}

func FuzzManifests(f *testing.F) {
	f.Add([]byte(tidy))
	for _, text := range unusual {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		same, err := rewrite(string(text), func(pod *corev1.PodTemplateSpec) *corev1.PodTemplateSpec { return pod })
		if err != nil || same != string(text) || bytes.Contains(text, []byte("candor")) { // refused, or with a byte order mark
			return
		}
		// A refusal is safe. What is printed has to be right.
		if _, err := rewrite(same, addCandor); err == nil {
			roundTrip(t, same)
		}
	})
}
