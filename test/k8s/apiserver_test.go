//go:build k8s

package k8s

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
)

// apiServer is a real kube-apiserver with no node and no controller.
type apiServer struct {
	kubectl []string // the client, and the flags that aim it here
}

// startAPIServer runs kube-apiserver and etcd on loopback until the test ends.
func startAPIServer(t *testing.T) apiServer {
	etcd := need.Program(t, "etcd", "etcd-server")
	server := kubenode.CondaProgram(t, "kube-apiserver", "kubernetes-server="+kubenode.KubernetesVersion)
	client, dir, token := kubectlPath(t), t.TempDir(), rand.Text()

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
	require.NoError(t, os.WriteFile(dir+"/tokens", []byte(token+",test,test,system:masters\n"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/kubeconfig", nil, 0o600))

	ports := freePorts(t, 3)
	store, peers, port := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1], ports[2]
	background(t, etcd, "--data-dir", dir+"/etcd", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	background(t, server, "--etcd-servers", store, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "198.51.100.0/24", "--cert-dir", dir,
		"--token-auth-file", dir+"/tokens", "--authorization-mode", "RBAC", "--service-account-issuer", "test",
		"--service-account-key-file", dir+"/key", "--service-account-signing-key-file", dir+"/key",
		"--feature-gates", "MutatingAdmissionPolicy=true", "--runtime-config", "admissionregistration.k8s.io/v1beta1=true")

	api := apiServer{[]string{client, "--kubeconfig", dir + "/kubeconfig", "--cache-dir", dir + "/cache",
		"--server", "https://127.0.0.1:" + port, "--certificate-authority", dir + "/apiserver.crt", "--token", token}}
	kubenode.Await(t, "the API server", func() error { return api.try("", "get", "--raw", "/readyz") })
	return api
}

func (api apiServer) command(input string, arguments ...string) *exec.Cmd {
	cmd := exec.Command(api.kubectl[0], slices.Concat(api.kubectl[1:], arguments)...)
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
func (api apiServer) must(t *testing.T, input string, arguments ...string) string {
	t.Helper()
	return kubenode.Output(t, api.command(input, arguments...))
}

// addNamespace also makes the service account that a controller would.
func (api apiServer) addNamespace(t *testing.T, name string, labels ...string) {
	t.Helper()
	api.must(t, "", "create", "namespace", name)
	api.must(t, "", "create", "serviceaccount", "default", "--namespace", name)
	api.must(t, "", append([]string{"label", "namespace", name}, labels...)...)
}

func freePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func background(t *testing.T, program string, arguments ...string) {
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), program, arguments...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &output, &output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s: %s", program, output.String()[max(0, output.Len()-2048):])
		}
	})
}
