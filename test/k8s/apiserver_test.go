//go:build k8s

package k8s

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
)

// apiServer is a real kube-apiserver, on loopback or in a guest, as one of its users sees it.
type apiServer struct {
	address     string
	credentials kubenode.Credentials
	kubectl     string
	home        string // has the user's kubeconfig and the clients' caches
}

func connect(t testing.TB, address string, credentials kubenode.Credentials) apiServer {
	return apiServer{address: address, credentials: credentials, kubectl: kubectlPath(t)}.withToken(t, credentials.AdminToken)
}

// withToken is the same server for another user.
func (api apiServer) withToken(t testing.TB, token string) apiServer {
	api.home = t.TempDir()
	require.NoError(t, os.WriteFile(api.home+"/kubeconfig", []byte(api.credentials.Kubeconfig(api.address, token)), 0o600))
	return api
}

// startAPIServer runs kube-apiserver and etcd on loopback until the test ends. There is no node and no controller.
func startAPIServer(t testing.TB) apiServer {
	api, _ := startCrashableAPIServer(t)
	return api
}

// startCrashableAPIServer also returns a function that kills the API server, calls meanwhile, and starts another on the same etcd.
func startCrashableAPIServer(t testing.TB) (api apiServer, crash func(meanwhile func())) {
	etcd, server := need.Program(t, "etcd", "etcd-server"), kubenode.ServerProgram(t, "kube-apiserver")
	dir, addresses, credentials := t.TempDir(), freeAddresses(t, 3), kubenode.NewCredentials(t)
	store, peers := "http://"+addresses[0], "http://"+addresses[1]
	background(t, exec.Command(etcd, "--data-dir", dir+"/etcd", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers))

	api = connect(t, addresses[2], credentials)
	host, port, _ := net.SplitHostPort(api.address)
	flags := append(credentials.APIServerFlags(dir, func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }),
		"--etcd-servers", store, "--bind-address", host, "--advertise-address", host, "--secure-port", port)
	var running *process
	start := func() {
		running = background(t, exec.Command(server, flags...))
		kubenode.Await(t, "the API server", func() error {
			_, err := api.request(http.MethodGet, "/readyz", "")
			return err
		})
	}
	start()
	return api, func(meanwhile func()) {
		_ = running.stop(syscall.SIGKILL)
		meanwhile()
		start()
	}
}

// request is always the administrator's.
func (api apiServer) request(method, path, body string) (string, error) {
	return api.credentials.Request(api.address, method, path, body)
}

// client is a command that knows of this cluster and no other, whatever this machine's user has set up.
func (api apiServer) client(program string, arguments ...string) *exec.Cmd {
	cmd := exec.Command(program, arguments...)
	cmd.Env = []string{"HOME=" + api.home, "KUBECONFIG=" + api.home + "/kubeconfig", "PATH=" + filepath.Dir(pluginPath)}
	return cmd
}

func (api apiServer) command(input string, arguments ...string) *exec.Cmd {
	cmd := api.client(api.kubectl, arguments...)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

// try runs kubectl, and returns what it said if it failed.
func (api apiServer) try(input string, arguments ...string) error {
	if output, err := api.command(input, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %q: %w: %s", arguments, err, output)
	}
	return nil
}

// must runs kubectl, and returns its output.
func (api apiServer) must(t testing.TB, input string, arguments ...string) string {
	t.Helper()
	return kubenode.Output(t, api.command(input, arguments...))
}

// addNamespace also makes the service account that a controller would.
func (api apiServer) addNamespace(t testing.TB, name string, labels ...string) {
	t.Helper()
	api.must(t, "", "create", "namespace", name)
	api.must(t, "", "create", "serviceaccount", "default", "--namespace", name)
	if len(labels) > 0 {
		api.must(t, "", append([]string{"label", "namespace", name}, labels...)...)
	}
}
