//go:build torture

package torture

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
)

// eachEnding runs db with a termination log, has start disturb candor, and checks a stop and a crash.
func eachEnding(t *testing.T, start func(t *testing.T, text string, flags ...string) *container.Container) {
	for _, text := range []string{"exec db 0.1 0", "db 0.1 0; :", "setsid db 0.1 0 & exec sleep 999"} {
		t.Run("a stop of "+text, func(t *testing.T) {
			message := container.Dir(t) + "/message"
			c := start(t, text, "--termination-log", message)
			c.Stop()
			requireMessage(t, c, message, 0, "stopped")
			require.Contains(t, c.Output(), "flushed")
		})
	}
	t.Run("a stop behind a wrapper, with output watched", func(t *testing.T) {
		message := container.Dir(t) + "/message"
		c := start(t, "db 0.1 0 | cat", "--termination-log", message, "--server", "db", "--watch-output", "on")
		c.Stop()
		requireMessage(t, c, message, 0, "stopped")
		require.Contains(t, c.Output(), "flushed")
	})
	t.Run("a crash with output watched", func(t *testing.T) {
		message := container.Dir(t) + "/message"
		c := start(t, "echo 'FATAL: No space left on device'; exec db 0 1", "--termination-log", message, "--watch-output", "on")
		c.Kill("TERM", c.AwaitDB())
		require.Contains(t, requireMessage(t, c, message, 1, "failed"), "It said: FATAL: No space left on device")
	})
	t.Run("a crash", func(t *testing.T) {
		message := container.Dir(t) + "/message"
		c := start(t, "exec db 0 0", "--termination-log", message)
		c.Kill("KILL", c.AwaitDB())
		requireMessage(t, c, message, 137, "signaled")
	})
}

func TestNoFreeDescriptors(t *testing.T) {
	eachEnding(t, func(t *testing.T, text string, flags ...string) *container.Container {
		address := container.Address()
		c := container.Script(t, text, append(flags, "--listen", address, "--state-dir", container.Dir(t),
			"--ready", "exec:true", "--check-interval", "10ms", "--pre-stop", "true")...)
		c.AwaitDB()
		c.AwaitRoute(address, "/readyz", 200)
		require.NoError(t, unix.Prlimit(c.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: 3}, nil))
		_, err := fmt.Fprint(c.Dial(address), "GET /livez HTTP/1.0\r\n\r\n") // which candor cannot accept
		require.NoError(t, err)
		c.Await("too many open files")
		return c
	})
}

func TestFewDescriptorsFromTheStart(t *testing.T) {
	const fewest, enough = 8, 20 // with fewer, Go's runtime cannot start
	for limit := fewest; limit <= enough; limit++ {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			c := container.Start(t, container.Spec{Args: append([]string{"prlimit", "--nofile=" + strconv.Itoa(limit), "candor", "--"}, "sh", "-c", "exit 3")})
			if c.Wait() == 3 {
				c.RequireEnding(3, "failed")
				return
			}
			c.RequireEnding(126, "spawn-failed")
			require.Contains(t, c.Verdict(), "ulimit -n")
			require.Less(t, limit, enough)
		})
	}
}

func TestABrokenStderr(t *testing.T) {
	pipe := func(t *testing.T) (reader, writer *os.File) {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
		return reader, writer
	}
	full := func(t *testing.T, nonblocking bool) container.Spec {
		_, writer := pipe(t)
		size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
		require.NoError(t, err)
		_, err = writer.Write(make([]byte, size))
		require.NoError(t, err)
		require.NoError(t, unix.SetNonblock(int(writer.Fd()), nonblocking))
		return container.Spec{Adjust: func(cmd *exec.Cmd) { cmd.Stderr = writer }}
	}
	for name, broken := range map[string]func(*testing.T) container.Spec{
		"closed":                  func(*testing.T) container.Spec { return container.Spec{Setup: "exec 2>&-"} },
		"on a full disk":          func(*testing.T) container.Spec { return container.Spec{Setup: "exec 2>/dev/full"} },
		"never read":              func(t *testing.T) container.Spec { return full(t, false) },
		"never read, nonblocking": func(t *testing.T) container.Spec { return full(t, true) },
		"with no reader": func(t *testing.T) container.Spec {
			reader, writer := pipe(t)
			require.NoError(t, reader.Close())
			return container.Spec{Adjust: func(cmd *exec.Cmd) { cmd.Stderr = writer }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachEnding(t, func(t *testing.T, text string, flags ...string) *container.Container {
				spec := broken(t)
				spec.Args = container.ScriptArgs(text, append(flags, "--log-level", "debug", "--pre-stop", "seq "+strconv.Itoa(container.Rounds(10_000, 200_000)), "--pre-stop-timeout", "1h")...)
				c := container.Start(t, spec)
				c.AwaitDB()
				return c
			})
		})
	}
}
