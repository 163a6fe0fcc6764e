//go:build k8s

package k8s

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/operators"
)

// This file runs the chart's webhook on the host, behind a real API server, and tests that it never stands in a pod's way.

const kubernetesImage = "candor-kubernetes:dev"

// stubRegistry stands for a mirror of Docker Hub. Its repository private/postgres wants a login, and slow/postgres waits for release.
type stubRegistry struct {
	flag    string // the value of --registry that leads to it
	release func()

	mutex sync.Mutex
	asked []string
}

func startRegistry(t testing.TB) *stubRegistry {
	var images []kubenode.Image
	for _, name := range []string{"postgres:17", "private/postgres:17", "slow/postgres:17"} {
		images = append(images, kubenode.Image{Name: name, Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"postgres"}})
	}
	for _, image := range operators.Images {
		images = append(images, kubenode.Image{Name: image.Name + ":dev", Entrypoint: image.Entrypoint, Cmd: image.Cmd})
	}
	images = append(images, kubenode.Image{Name: "candor-postgres:dev", Entrypoint: []string{"candor", "--", "docker-entrypoint.sh"}})
	files, released := kubenode.RegistryFiles(t, images...), make(chan struct{})
	r := &stubRegistry{release: sync.OnceFunc(func() { close(released) })}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		r.asked = append(r.asked, request.URL.Path)
		r.mutex.Unlock()
		if strings.HasPrefix(request.URL.Path, "/v2/slow/") {
			<-released
		}
		response.Header().Set("Content-Type", kubenode.ManifestType)
		response.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		_, password, _ := request.BasicAuth()
		switch text, found := files[request.URL.Path]; {
		case password != "secret" && (request.URL.Path == "/v2/" || strings.HasPrefix(request.URL.Path, "/v2/private/")):
			response.WriteHeader(http.StatusUnauthorized)
		case found:
			fmt.Fprint(response, text)
		default:
			response.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(r.release)
	r.flag = "docker.io=" + server.URL
	return r
}

func (r *stubRegistry) count(part string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return strings.Count(strings.Join(r.asked, "\n"), part)
}

// hook is the webhook of an installed chart.
type hook struct {
	apiServer
	*process
	registry    *stubRegistry
	address     string
	certificate []byte
}

// startWebhook installs the chart, and runs its webhook with the command, the certificate and the rights that its pod would have.
// It acts on the namespace "enabled", and not on "plain".
func (api apiServer) startWebhook(t testing.TB, values ...string) hook {
	buildPlugin(t)
	h := hook{apiServer: api, registry: startRegistry(t), address: freeAddresses(t, 1)[0]}
	api.addNamespace(t, "enabled", "candor=enabled")
	api.addNamespace(t, "plain", "candor=other")
	api.installChart(t, append(values, "webhook.registries={"+h.registry.flag+"}")...)

	var (
		command []string
		secret  map[string][]byte
	)
	read := func(object, path string) []byte {
		return []byte(api.must(t, "", "get", object+"/candor-webhook", "--namespace=candor", "-o", "jsonpath={"+path+"}"))
	}
	require.NoError(t, json.Unmarshal(read("deployment", ".spec.template.spec.containers[0].command"), &command))
	require.NoError(t, json.Unmarshal(read("secret", ".data"), &secret))
	h.certificate = secret["tls.crt"]
	dir := t.TempDir()
	for name, text := range secret {
		require.NoError(t, os.WriteFile(dir+"/"+name, text, 0o600))
	}
	h.process = background(t, api.asServiceAccount(t, "candor", "candor-webhook").client(pluginPath,
		append(command[1:], "--listen", h.address, "--tls-dir", dir, "--stop-delay=0")...))

	// The API server still checks the certificate for the Service's name.
	_, port, _ := net.SplitHostPort(h.address)
	api.must(t, "", "delete", "service/candor-webhook", "--namespace=candor")
	api.must(t, "", "create", "service", "externalname", "candor-webhook", "--namespace=candor", "--external-name=localhost")
	api.must(t, "", "patch", "mutatingwebhookconfiguration/candor-candor-webhook", "--type=json",
		"--patch", `[{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": `+port+`}]`)
	kubenode.Await(t, "the webhook to act", func() error { return api.tryInjection(t, "enabled") })
	return h
}

// tryInjection returns an error unless the webhook changes, or remarks on, a database's pod in that namespace.
func (api apiServer) tryInjection(t testing.TB, namespace string) error {
	if pod := api.admit(t, namespace, postgresPod(t, `spec: {containers: [{name: db, command: [postgres]}]}`)); !pod.injected() && pod.warnings == "" {
		return errors.New("the pod is unchanged")
	}
	return nil
}

// patchedPod returns a pod of testdata, after a strategic merge patch.
func patchedPod(t testing.TB, file, patch string) string {
	t.Helper()
	return kubenode.Output(t, exec.Command(kubectlPath(t), "patch", "--kubeconfig", os.DevNull, "--local", "-o", "json", "-f", file, "--patch", patch))
}

func postgresPod(t testing.TB, patch string) string {
	return patchedPod(t, "testdata/postgres-pod.yaml", patch)
}

func withImage(image string) string {
	return `spec: {containers: [{name: db, image: "` + image + `"}]}`
}

// expectUnchanged requires that a pod is admitted as it is with no webhook, and that the warning has all the parts.
func (h hook) expectUnchanged(t *testing.T, namespace, manifest string, parts ...string) {
	t.Helper()
	before, after := h.admit(t, "plain", manifest), h.admit(t, namespace, manifest)
	require.JSONEq(t, before.comparable(t), after.comparable(t))
	require.NoError(t, matches(after.warnings, parts...))
	require.Equal(t, len(parts) == 0, after.warnings == "", after.warnings)
}

func TestPluginWebhook(t *testing.T) {
	t.Parallel()
	api := startAPIServer(t)
	api.addNamespace(t, "trusting", "candor=enabled")
	h := api.startWebhook(t, "webhook.pullSecretNamespaces={trusting}")
	t.Run("case", func(t *testing.T) {
		for name, run := range map[string]func(*testing.T, hook){
			"each-operator":   injectsEachOperator,
			"other-pods":      leavesOtherPodsAlone,
			"unusual-pods":    fitsUnusualPods,
			"namespace-rules": keepsTheNamespacesRules,
			"like-the-filter": webhookAndFilterAgree,
			"slips":           slipsBlockNoPod,
			"slow-registry":   slowRegistryBlocksNoPod,
			"pull-secrets":    pullSecretsOnlyWhereAllowed,
			"list":            listGivesReasons,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, h)
			})
		}
	})
	require.Equal(t, 1, h.registry.count("/library/postgres/manifests/17"), "the webhook reads an image once")

	t.Run("an upgrade keeps the certificate", func(t *testing.T) {
		rendered := kubenode.Output(t, api.helm(t, "upgrade", "candor", chartPath, "--namespace=candor", "--dry-run=server"))
		require.Contains(t, rendered, "caBundle: "+base64.StdEncoding.EncodeToString(h.certificate))
	})
	t.Run("down", func(t *testing.T) {
		require.NoError(t, h.Signal(syscall.SIGSTOP))
		h.expectUnchanged(t, "enabled", postgresPod(t, "{}"))
		require.NoError(t, h.Signal(syscall.SIGCONT))
		require.NoError(t, h.stop(syscall.SIGTERM))
		h.expectUnchanged(t, "enabled", postgresPod(t, "{}"))
	})
}

// A pod could not start if it were given an image that only the webhook's namespace can pull.
func TestPluginWebhookWithAPrivateImage(t *testing.T) {
	t.Parallel()
	h := startAPIServer(t).startWebhook(t, "imagePullSecrets[0].name=ours")
	h.expectUnchanged(t, "enabled", postgresPod(t, "{}"), "could not pull "+kubernetesImage, "copy the pull secret ours")
	h.must(t, "", "patch", "serviceaccount/default", "--namespace=enabled", "--patch", `imagePullSecrets: [{name: ours}]`)
	kubenode.Await(t, "the service account's secret to count", func() error {
		return matches(h.admit(t, "enabled", postgresPod(t, "{}")).text, "install-candor")
	})
}

func slipsBlockNoPod(t *testing.T, h hook) {
	for patch, said := range map[string]string{
		`metadata: {annotations: {candor/preset: postgress}}`:        "candor/preset has a value that candor may refuse; write one of postgres,",
		`metadata: {annotations: {candor/stop-timout: 30s}}`:         "candor/stop-timout names no setting",
		`metadata: {annotations: {candor/containers: "db, bd"}}`:     `names "bd"`,
		`metadata: {annotations: {candor/require-mount: "true"}}`:    "needs candor/data-dir",
		`metadata: {labels: {candor: "false"}}`:                      "write candor=disabled",
		`spec: {volumes: [{name: candor, emptyDir: {}}]}`:            "already has a volume candor",
		`spec: {initContainers: [{name: install-candor, image: o}]}`: "or a container install-candor",
		withImage("postgres:99"):                                     "has no such image",
		withImage("Postgres/postgres:17"):                            "no name of an image",
		withImage("localhost:1/postgres:17"):                         "localhost:1 is not among the registries",
	} {
		h.expectUnchanged(t, "enabled", postgresPod(t, patch), "candor was not injected", said)
	}
}

func slowRegistryBlocksNoPod(t *testing.T, h hook) {
	pod := postgresPod(t, withImage("slow/postgres:17"))
	h.expectUnchanged(t, "enabled", pod, "did not answer in time")
	h.registry.release()
	kubenode.Await(t, "the late answer to serve the next pod", func() error { return matches(h.admit(t, "enabled", pod).text, "install-candor") })
}

func pullSecretsOnlyWhereAllowed(t *testing.T, h hook) {
	addSecret := func(namespace, name, password string) {
		h.must(t, "", "create", "secret", "docker-registry", name, "--namespace", namespace, "--docker-username=user", "--docker-password", password,
			"--docker-server", strings.TrimPrefix(h.registry.flag, "docker.io="))
	}
	addSecret("trusting", "stale", "wrong")
	addSecret("trusting", "login", "secret")
	addSecret("enabled", "login", "secret")
	pod := postgresPod(t, `spec: {imagePullSecrets: [{name: missing}, {name: stale}, {name: login}], containers: [{name: db, image: "private/postgres:17"}]}`)
	require.True(t, h.admit(t, "trusting", pod).injected())
	h.expectUnchanged(t, "enabled", pod, "wants a login", "webhook.pullSecretNamespaces")
	h.expectUnchanged(t, "trusting", postgresPod(t, withImage("private/postgres:17")), "wants a login")

	account := h.asServiceAccount(t, "candor", "candor-webhook")
	for _, forbidden := range [][]string{
		{"get", "secret/login", "--namespace=enabled"}, {"get", "secrets", "--namespace=trusting"}, {"get", "secret/candor-webhook", "--namespace=candor"},
		{"get", "pods", "-A"}, {"get", "mutatingwebhookconfigurations"},
	} {
		require.ErrorContains(t, account.try("", forbidden...), "forbidden")
	}
}

func listGivesReasons(t *testing.T, h hook) {
	h.addNamespace(t, "listed")
	create := func(name, patch string) {
		h.must(t, strings.Replace(postgresPod(t, patch), `"name": "postgres"`, `"name": "`+name+`"`, 1), "create", "--namespace=listed", "-f", "-")
	}
	list := func() string {
		output, err := h.command("", "candor", "list", "--namespace=listed", "--registry", startRegistry(t).flag).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	create("early", "{}")
	require.Regexp(t, `(?m)^early +db +none +its namespace is not labelled; run kubectl label namespace listed candor=enabled`, list())

	h.must(t, "", "label", "namespace", "listed", "candor=enabled")
	kubenode.Await(t, "the label to count", func() error { return h.tryInjection(t, "listed") })
	create("injected", "{}")
	create("built-in", withImage("candor-postgres:dev"))
	create("opted-out", `metadata: {labels: {candor: disabled}}`)
	create("misspelt", `metadata: {annotations: {candor/prest: postgres}}`)
	create("client", `spec: {containers: [{name: db, args: [psql]}]}`)
	create("unknown-tag", withImage("postgres:99"))
	create("web", withImage("nginx"))
	kubenode.Await(t, "the webhook's Event", func() error { return matches(list(), "the webhook said") })
	listing := list()
	t.Log("\n" + listing)
	for _, row := range []string{
		`early +db +none +it was created before the webhook or the label`,
		`injected +db +` + kubernetesImage + ` +-$`,
		`built-in +db +its own +-$`,
		`opted-out +db +none +the pod is labelled candor=disabled`,
		`misspelt +db +none +the annotation candor/prest names no setting`,
		`client +db +none +it has a database's image, but no server shows in its command`,
		`unknown-tag +db +none +the webhook said: .*has no such image`,
		`No database was recognised in 1 other pod\(s\), of listed/web\.`,
	} {
		require.Regexp(t, "(?m)^"+row, listing)
	}
	require.Contains(t, h.output(), "Pod listed/misspelt: candor was not injected: ")
}
