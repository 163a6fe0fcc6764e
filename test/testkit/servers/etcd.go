package servers

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// Etcd prepares a cluster of one. Settings can be appended to Args.
func Etcd(t testing.TB) *Server {
	t.Helper()
	s := prepare(t, "etcd", "")
	client, peer := "http://"+s.Address, "http://"+container.Address()
	s.Args = []string{
		need.Program(t, "etcd", "etcd-server"), "--data-dir", s.Dir, "--logger", "zap",
		"--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
	}
	if runtime.GOARCH != "amd64" {
		s.Args = append([]string{"env", "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}, s.Args...)
	}
	s.Serving = func() bool {
		status, _ := s.Network.Get(s.Address, "/health")
		return status == http.StatusOK
	}
	s.Clean = printed("closed etcd server")
	return s
}
