//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// BenchmarkStopWithConnections bounds what a server's processes add to the time in which its stop signal reaches it.
func BenchmarkStopWithConnections(b *testing.B) {
	b.Run("AsTheCommand", func(b *testing.B) { stopWithConnections(b, "as the command") })
	b.Run("BehindAShell", func(b *testing.B) { stopWithConnections(b, "behind a shell", "sh", "-c", `"$@"; :`, "sh") })
}

func stopWithConnections(b *testing.B, way string, wrapper ...string) {
	const few, many initName = "20", "2000"
	s := servers.Postgres(b).ListenEverywhere()
	s.Args = append(s.Args, "-c", "max_connections=2020")
	took := interleave([]initName{few, many}, 7, func(connections initName) float64 {
		round := &round{TB: b}
		defer round.end()
		c := container.Start(round, container.Spec{Network: s.Network, Args: slices.Concat([]string{"candor"}, s.Flags(), []string{"--"}, wrapper, s.Args)})
		c.AwaitReady()
		count, _ := strconv.Atoi(string(connections))
		for range count {
			servers.ConnectIdleClient(round, s)
		}
		arrival := timeToSignal(b, c, postmaster(b, c), syscall.SIGINT)
		c.RequireEnding(0, "stopped")
		return micros(arrival)
	})
	fmt.Printf("TERM to candor until the stop signal reaches Postgres %s, µs\n    20 idle connections %.0f   2,000 %.0f\n", way, took.median(few), took.median(many))
	atMost(b, "times as long with 2,000", took.median(many)/took.median(few), 2)
}

// round has its connections closed at its own end. Those of all rounds would use up the benchmark's descriptors.
type round struct {
	testing.TB
	cleanups []func()
}

func (r *round) Cleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *round) end() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// postmaster returns its pid outside the container: that of the first postgres on the way down from PID 1.
func postmaster(b *testing.B, c *container.Container) int {
	pid := c.PID()
	for container.Read(fmt.Sprintf("/proc/%d/comm", pid)) != "postgres\n" {
		var children string
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			children += container.Read(list)
		}
		_, err := fmt.Sscan(children, &pid)
		require.NoError(b, err, "pid %d has no child", pid)
	}
	return pid
}

// timeToSignal sends TERM to PID 1, and returns how long it takes until a signal arrives at the process.
//
// It traces that process, which the kernel then halts before its handler runs. So nothing that the server does about the signal is in the time.
func timeToSignal(b *testing.B, c *container.Container, pid int, want syscall.Signal) time.Duration {
	runtime.LockOSThread() // The tracer is a thread.
	defer runtime.UnlockOSThread()
	time.Sleep(10 * settle)
	require.NoError(b, unix.PtraceSeize(pid))
	defer time.AfterFunc(container.Patience, func() { c.SignalIfRunning(syscall.SIGKILL) }).Stop()
	sent := now()
	c.Signal(syscall.SIGTERM)
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, unix.WALL, nil)
		took := now() - sent
		require.NoError(b, err)
		require.True(b, status.Stopped(), "the server ended without its %v", want)
		if status.StopSignal() != want {
			require.NoError(b, unix.PtraceCont(pid, int(status.StopSignal())))
			continue
		}
		// unix.PtraceDetach would swallow the signal.
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(pid), 0, uintptr(want), 0, 0)
		require.Zero(b, errno)
		return took
	}
}
