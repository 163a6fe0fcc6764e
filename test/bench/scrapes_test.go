//go:build bench

package bench

import (
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// BenchmarkScrapes has all of candor at work: checks, watched output, the port and a history.
func BenchmarkScrapes(b *testing.B) {
	l, s, address := newLab(b), servers.Postgres(b), container.Address()
	network := container.MachinesNetwork(b)
	in := l.start(l.commandLine(candor, append(s.Flags(), "--listen", address, "--state-dir", b.TempDir()), s.Args...))
	container.Eventually(b, "Postgres being ready", func() bool {
		status, _ := network.Get(address, "/readyz")
		return status == http.StatusOK
	})
	const scrapes = 100_000
	for range scrapes {
		response, err := http.Get("http://" + address + "/metrics")
		require.NoError(b, err)
		_, _ = io.Copy(io.Discard, response.Body)
		require.NoError(b, response.Body.Close())
		require.Equal(b, http.StatusOK, response.StatusCode)
	}
	fmt.Println("private memory with a preset, the port and a history, MiB")
	atMost(b, "after 100,000 scrapes", in.privateMiB(), 5)
	fmt.Printf("    CPU per scrape: %.0f µs\n", micros(in.cpu())/scrapes)
	require.NoError(b, in.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(b, in.cmd.Wait())
}
