//go:build k8s

package k8s

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// process is a server on the host, which lasts no longer than its test.
type process struct {
	*os.Process
	wait    func() error
	logPath string
}

func background(t testing.TB, cmd *exec.Cmd) *process {
	log, err := os.Create(t.TempDir() + "/log")
	require.NoError(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	p := &process{cmd.Process, sync.OnceValue(cmd.Wait), log.Name()}
	t.Cleanup(func() {
		_ = p.stop(syscall.SIGKILL)
		if output := p.output(); t.Failed() {
			t.Logf("%s: %s", cmd.Path, output[max(0, len(output)-2048):])
		}
	})
	return p
}

// stop returns an error unless the process then exits with 0.
func (p *process) stop(signal syscall.Signal) error {
	_ = p.Signal(signal)
	return p.wait()
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// freeAddresses are on loopback.
func freeAddresses(t testing.TB, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// getFromHost is kubenode.Node.Get for the host's loopback.
func getFromHost(address, path string) (kubenode.Reply, error) {
	response, err := http.Get(fmt.Sprint("http://", address, path))
	if err != nil {
		return kubenode.Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return kubenode.Reply{Code: response.StatusCode, Text: string(body)}, err
}
