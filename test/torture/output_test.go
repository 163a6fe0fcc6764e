//go:build torture

package torture

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
)

// flood writes the numbers from 1 on, a line and a write for each.
func flood(count int) string {
	return fmt.Sprintf("awk 'BEGIN { while (n++ < %d) { print n; fflush() } }'", count)
}

// watchedOnAPipe runs a script whose stdout is watched, and then goes to the pipe that is returned.
func watchedOnAPipe(t *testing.T, text string, flags ...string) (*container.Container, *os.File) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	defer writer.Close()
	return container.Start(t, container.Spec{
		Args: container.ScriptArgs(text, append(flags, "--watch-output", "on")...), Adjust: func(cmd *exec.Cmd) { cmd.Stdout = writer },
	}), reader
}

// count reads a flood to its end, and reports the first line that is missing, torn or out of order.
func count(from *os.File, counted *atomic.Int64) (wrong error) {
	lines := bufio.NewScanner(from)
	for lines.Scan() {
		if want := strconv.FormatInt(counted.Add(1), 10); wrong == nil && lines.Text() != want {
			wrong = fmt.Errorf("line %s is %q", want, lines.Text())
		}
	}
	return wrong
}

func TestTheLastWordsAfterAFloodOfOutput(t *testing.T) {
	r := random(0)
	for range container.Rounds(5, 50) {
		lines := r.IntN(200_000)
		c, output := watchedOnAPipe(t, flood(lines)+"; echo 'FATAL: No space left on device' >&2; exit 3")
		var counted atomic.Int64
		require.NoError(t, count(output, &counted))
		require.EqualValues(t, lines, counted.Load())
		c.RequireEnding(3, "failed")
		require.Contains(t, c.Verdict(), "It said: FATAL: No space left on device")
	}
}

func TestAnEndingBehindAWrapperAmidAFloodOfOutput(t *testing.T) {
	r := random(0)
	for range container.Rounds(8, 100) {
		wrapper, before, address := pick(r, wrappers...), r.Int64N(50_000), container.Address()
		c, output := watchedOnAPipe(t, flood(1e9)+" & exec >&2; "+wrapper, "--server", "db", "--on-crash", "exit", "--listen", address)
		var counted atomic.Int64
		wrong := make(chan error, 1)
		go func() { wrong <- count(output, &counted) }()
		db := c.AwaitDB()
		c.AwaitServer(address, db)
		c.Until("some output", func() bool { return counted.Load() > before })
		if r.IntN(2) == 0 {
			c.Kill("KILL", db)
			c.RequireWrappedFailure(137, "signaled")
		} else {
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Equal(t, 1, strings.Count(c.Output(), "flushed"), wrapper)
		}
		require.NoError(t, <-wrong)
	}
}

func TestAStopBehindAWrapperWhileNobodyReadsTheOutput(t *testing.T) {
	for _, wrapper := range wrappers {
		t.Run(wrapper, func(t *testing.T) {
			t.Parallel()
			c, output := watchedOnAPipe(t, "yes & exec >&2; "+wrapper, "--server", "db")
			c.AwaitDB()
			c.Until("the pipe being full", func() bool {
				size, _ := unix.FcntlInt(output.Fd(), unix.F_GETPIPE_SZ, 0)
				unread, err := unix.IoctlGetInt(int(output.Fd()), unix.TIOCINQ)
				require.NoError(t, err)
				return unread > size*3/4 // Its pages need not be full.
			})
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "flushed")
		})
	}
}
