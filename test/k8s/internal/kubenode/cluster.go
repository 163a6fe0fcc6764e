//go:build k8s

package kubenode

import (
	"net/http"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

const (
	serviceRange = "203.0.113.0/24"
	// apiServiceIP is the address at which pods look for the API server. The node itself has it, so there is no need for kube-proxy.
	apiServiceIP = "203.0.113.1"
)

// NewClusterDisk builds a disk that also has a control plane, for BootCluster.
func NewClusterDisk(t testing.TB, images ...Image) *Disk {
	root := Busybox(t)
	root.Program("/usr/bin/etcd", need.Program(t, "etcd", "etcd-server"))
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		root.Program("/usr/bin/"+name, ServerProgram(t, name))
	}
	return newDisk(t, root, images)
}

// BootCluster starts a node with etcd, the API server, the controllers and the scheduler beside its kubelet.
// It returns once the API server is ready, with the host's address for that. The node registers soon after.
func (d *Disk) BootCluster(t testing.TB, config Config, credentials Credentials) (node *Node, apiAddress string) {
	node = d.boot(t, t, config, func(node *Node) string {
		write := func(path, text string) { node.Write(t, path, text) }
		write("/etc/kubeconfig", credentials.Kubeconfig(apiServiceIP, credentials.AdminToken))
		node.Shell(t, `sh -e /start-api-server "$@"`, append([]string{apiServiceIP}, credentials.APIServerFlags("/etc", write)...)...)
		apiAddress = node.Forward(t, apiServiceIP+":443")
		// Until then its clients would only slow it down, or give up.
		node.Await(t, "the API server", func() error {
			_, err := credentials.Request(apiAddress, http.MethodGet, "/readyz", "")
			return err
		})
		node.Shell(t, "sh -e /start-controllers")
		// The kubelet's own server is for `kubectl logs` and `exec`.
		return "--kubeconfig /etc/kubeconfig --enable-server --address 0.0.0.0 --anonymous-auth"
	})
	return node, apiAddress
}
