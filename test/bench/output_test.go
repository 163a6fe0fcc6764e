//go:build bench

package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// The values of --watch-output stand in for inits, so that the two are measured in turn.
const direct, watched initName = "off", "on"

// logged starts candor as PID 1, with its output on a pipe. As a runtime does, the reader copies that to a file.
func (l *lab) logged(watch initName, flags []string, log string, command ...string) (cmd *exec.Cmd, copied <-chan int64) {
	line := l.commandLine(candor, append([]string{"--watch-output", string(watch)}, flags...), command...)
	cmd = exec.Command("sh", append([]string{"-ec", `mount -n -t proc proc /proc; exec "$@"`, "sh"}, line...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Setsid: true}
	reader, writer, err := os.Pipe()
	require.NoError(l.b, err)
	defer writer.Close()
	file, err := os.Create(log)
	require.NoError(l.b, err)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", writer, writer
	require.NoError(l.b, cmd.Start())
	l.b.Cleanup(func() { _ = cmd.Process.Kill() })
	count := make(chan int64, 1)
	go func() {
		defer reader.Close()
		defer file.Close()
		n, _ := io.Copy(struct{ io.Writer }{file}, struct{ io.Reader }{reader}) // with read and write, and not splice
		count <- n
	}()
	return cmd, count
}

func BenchmarkWatchedLines(b *testing.B) {
	const lines = 250_000
	l := newLab(b)
	rate := interleave([]initName{direct, watched}, 21, func(watch initName) float64 {
		start := time.Now()
		cmd, copied := l.logged(watch, nil, l.dir+"/log", "awk", fmt.Sprintf(`BEGIN { while (n++ < %d) { printf "%%0119d\n", n; fflush() } }`, lines))
		require.NoError(b, cmd.Wait())
		require.EqualValues(b, 120*lines, <-copied)
		return lines / time.Since(start).Seconds() / 1000
	})
	fmt.Printf("120-byte lines, one write each, thousands a second\n    direct %.0f   watched %.0f\n", rate.median(direct), rate.median(watched))
	atMost(b, "% slower when watched", 100*(1-rate.median(watched)/rate.median(direct)), 10)
}

func pgbench(b *testing.B, s *servers.Server, args ...string) string {
	output, err := exec.Command("pgbench", slices.Concat([]string{"-h", "127.0.0.1", "-p", s.Port(), "-U", "postgres"}, args, []string{"postgres"})...).CombinedOutput()
	require.NoError(b, err, "%s", output)
	return string(output)
}

func BenchmarkWatchedPgbench(b *testing.B) {
	l, s, filled := newLab(b), servers.Postgres(b), false
	s.Network = container.MachinesNetwork(b)
	tps := interleave([]initName{direct, watched}, 11, func(watch initName) float64 {
		cmd, _ := l.logged(watch, s.Flags(), l.dir+"/log", append(slices.Clone(s.Args), "-c", "log_statement=all")...)
		container.Eventually(b, "Postgres serving", s.Serving)
		if !filled {
			pgbench(b, s, "--initialize", "--scale", "2")
			filled = true
		}
		output := pgbench(b, s, "--select-only", "--client", "4", "--time", "2")
		require.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(b, cmd.Wait())
		rate, err := strconv.ParseFloat(regexp.MustCompile(`tps = ([0-9.]+)`).FindStringSubmatch(output)[1], 64)
		require.NoError(b, err)
		return rate / 1000
	})
	fmt.Printf("pgbench with every statement logged, thousand transactions a second\n    direct %.3g   watched %.3g\n", tps.median(direct), tps.median(watched))
	noise := (slices.Max(tps[direct]) - slices.Min(tps[direct])) / 2 / tps.median(direct)
	atMost(b, "% slower when watched, against half the range of the direct runs", 100*(1-tps.median(watched)/tps.median(direct)), 100*noise)
}

func BenchmarkWatchedLongLine(b *testing.B) {
	l := newLab(b)
	peakAfter := func(size string) float64 {
		done := l.dir + "/done" + size
		cmd, _ := l.logged(watched, nil, os.DevNull, "sh", "-c", "head -c "+size+" /dev/zero; touch "+done+"; exec sleep 1000")
		container.Eventually(b, "the line's end", func() bool { return syscall.Access(done, 0) == nil })
		kiB := linux.NumberAfter(linux.ReadText(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)), "VmHWM:")
		require.NoError(b, cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(b, cmd.Wait())
		return float64(kiB) / 1024
	}
	short, long := peakAfter("1M"), peakAfter("1G")
	fmt.Printf("candor's peak resident memory, MiB\n    after a line of 1 MiB %.1f   of 1 GiB %.1f\n", short, long)
	atMost(b, "MiB more", long-short, 0.5)
}
