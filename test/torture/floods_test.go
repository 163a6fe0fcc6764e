//go:build torture

package torture

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestOneTermInAStormOfSignals(t *testing.T) {
	var noise []syscall.Signal
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		if sig != syscall.SIGKILL && sig != syscall.SIGSTOP && sig != syscall.SIGTERM && sig != syscall.SIGINT {
			noise = append(noise, sig)
		}
	}
	server, finish := patientServer(t)
	// The limit keeps real-time signals from filling a queue that the whole user shares.
	c := container.Start(t, container.Spec{Args: []string{
		"prlimit", "--sigpending=1000", "candor", "--", "env", "--ignore-signal", "--default-signal=TERM,CHLD", "sh", "-c", server,
	}})
	c.AwaitDB()
	r, count := random(0), container.Rounds(100_000, 1_000_000)
	termAt := r.IntN(count)
	for i := range count {
		sig := pick(r, noise...)
		if i == termAt {
			sig = syscall.SIGTERM
		}
		if !c.SignalIfRunning(sig) {
			t.Fatalf("candor ended with %d at signal number %d", c.Wait(), i)
		}
	}
	c.Await("got TERM")
	t.Logf("%d signals of %d kinds, TERM at %d; candor has %s threads and %s", count, len(noise)+1, termAt, status(c, "Threads"), status(c, "RssAnon"))
	finish()
	c.RequireEnding(0, "stopped")
	require.Equal(t, 1, strings.Count(c.Output(), "got TERM"))
}

func TestEveryOrphanIsReaped(t *testing.T) {
	count, address := container.Rounds(10_000, 100_000), container.Address()
	const parts = 10 // so that no single wait is long
	c := container.Script(t, fmt.Sprintf("for part in $(seq %d); do orphans %d; echo part $part.; done; exec db 0 7", parts, count/parts), "--listen", address)
	for part := range parts {
		c.Await(fmt.Sprintf("part %d.", part+1))
	}
	c.AwaitDB()
	c.AwaitMetric(address, "candor_orphans_reaped_total", float64(count))
	zombies, _ := c.Exec("sh", "-c", "grep -l '^State:.Z' /proc/[0-9]*/status")
	require.Empty(t, zombies)
	t.Logf("%d orphans; candor has %s threads and %s", count, status(c, "Threads"), status(c, "RssAnon"))
	c.Stop()
	c.RequireEnding(7, "failed")
}

func TestAnEndingAmidOrphans(t *testing.T) {
	r := random(0)
	for range container.Rounds(3, 20) {
		address, before := container.Address(), float64(r.IntN(2000))
		c := container.Script(t, "orphans "+strconv.Itoa(1e6)+" & exec db 0.05 0", "--listen", address)
		db := c.AwaitDB()
		c.Until("some orphans", func() bool { return c.Metrics(address)["candor_orphans_reaped_total"] > before })
		if r.IntN(2) == 0 {
			c.Kill("KILL", db)
			c.RequireEnding(137, "signaled")
		} else {
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "flushed")
		}
	}
}

func TestProbesAndAStopAmidSlowConnections(t *testing.T) {
	r, count, address := random(0), container.Rounds(1000, 5000), container.Address()
	server, finish := patientServer(t)
	c := container.Script(t, server, "--listen", address)
	c.AwaitDB()
	c.AwaitRoute(address, "/readyz", 200)
	probes := 0
	probe := func(path string, want int) {
		got, body := c.Get(address, path)
		require.Equal(t, want, got, "%s: %s", path, body)
		probes++
	}
	const scrape = "GET /metrics HTTP/1.1\r\nHost: db\r\n\r\n"
	var crowd []net.Conn
	for i := range count {
		conn := c.Dial(address)
		require.NoError(t, conn.(*net.TCPConn).SetLinger(0))
		crowd = append(crowd, conn)
		// No reply is ever read. candor may close any of these, so a write may fail.
		_, _ = io.WriteString(conn, pick(r, "", "", "G", "GET /livez HTTP/1.1\r\nX-Slow: ", scrape, strings.Repeat(scrape, 5),
			"POST /livez HTTP/1.1\r\nHost: db\r\nContent-Length: 9999\r\n\r\n"))
		_, _ = io.WriteString(pick(r, crowd...), "x")
		if i%25 == 0 {
			probe(pick(r, "/livez", "/readyz", "/metrics"), 200)
		}
	}
	c.Signal(syscall.SIGTERM)
	c.Await("got TERM")
	probe("/readyz", 503)
	probe("/livez", 200)
	t.Logf("%d connections and %d probes; candor has %s threads and %s", count, probes, status(c, "Threads"), status(c, "RssAnon"))
	finish()
	c.RequireEnding(0, "stopped")
}
