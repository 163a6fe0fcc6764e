// Package container runs the real binary as the real PID 1 of fresh PID, mount and network namespaces, with a /tmp of its own.
package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Spec describes a container.
type Spec struct {
	Args     []string // PID 1's command line
	Env      []string // besides PATH and HOME
	Setup    string   // shell commands that PID 1 runs first, such as mounts
	Network  *Network // nil for one of its own
	Terminal bool     // whether it runs on a pty, as under docker run -it
	// Adjust may change the command before it starts, to give it other descriptors, say.
	Adjust func(*exec.Cmd)
}

// Container is a running or ended PID 1. It is killed at the end of the test.
type Container struct {
	*Network
	t        testing.TB
	args     []string
	cmd      *exec.Cmd
	keyboard *os.File // of its terminal
	ended    chan struct{}
	copying  sync.WaitGroup // its output from a terminal
	shown    atomic.Bool    // its output, in a test that fails

	mutex  sync.Mutex
	output bytes.Buffer
}

// Candor starts candor with these arguments as PID 1.
func Candor(t testing.TB, args ...string) *Container {
	t.Helper()
	return Start(t, Spec{Args: append([]string{"candor"}, args...)})
}

// ScriptArgs is the command line `candor FLAGS -- sh -c SCRIPT`.
func ScriptArgs(script string, flags ...string) []string {
	return slices.Concat([]string{"candor"}, flags, []string{"--", "sh", "-c", script})
}

// Script starts ScriptArgs as PID 1.
func Script(t testing.TB, script string, flags ...string) *Container {
	t.Helper()
	return Start(t, Spec{Args: ScriptArgs(script, flags...)})
}

// Start starts a container.
func Start(t testing.TB, spec Spec) *Container {
	t.Helper()
	if spec.Network == nil {
		spec.Network = NewNetwork(t)
	}
	c := &Container{Network: &Network{t, spec.Network.namespace}, t: t, args: spec.Args, ended: make(chan struct{})}
	c.cmd = exec.Command("sh", append([]string{"-ec", "mount -n -t proc proc /proc\n" + spec.Setup + "\nexec \"$@\"", "sh"}, onNode(spec.Args)...)...)
	c.cmd.Env = append([]string{"PATH=" + Bin("") + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "HOME=/"}, spec.Env...)
	if Race() {
		c.cmd.Env = append(c.cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	}
	c.cmd.Dir, c.cmd.Stdout, c.cmd.Stderr = "/", c, c
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Setsid: true}
	if spec.Terminal {
		defer c.openTerminal().Close()
	}
	if spec.Adjust != nil {
		spec.Adjust(c.cmd)
	}
	started := make(chan error, 2)
	go func() {
		started <- c.Enter(func() error {
			if err := mountOwnTmp(); err != nil {
				return fmt.Errorf("giving a container its own /tmp: %w", err)
			}
			if err := c.cmd.Start(); err != nil {
				return err
			}
			started <- nil
			_ = c.cmd.Wait() // on this thread, whose end PID 1 would take for its parent's death
			return nil
		})
		c.copying.Wait()
		close(c.ended)
	}()
	require.NoError(t, <-started)
	t.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		<-c.ended
		if t.Failed() {
			c.show()
		}
	})
	return c
}

// mountOwnTmp moves this thread to a new mount namespace, whose /tmp is empty but for the scratch directory.
func mountOwnTmp() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	shared, err := os.Open(scratch)
	if err != nil {
		return err
	}
	defer shared.Close()
	if err := unix.Mount("tmp", "/tmp", "tmpfs", 0, "mode=1777"); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(scratch, 0o755), unix.Mount(fmt.Sprint("/proc/self/fd/", shared.Fd()), scratch, "", unix.MS_BIND|unix.MS_REC, ""))
}

func (c *Container) Write(data []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.output.Write(data)
}

// Output waits for the end, and returns all of stdout and stderr.
func (c *Container) Output() string {
	c.t.Helper()
	c.Wait()
	return c.OutputSoFar()
}

// OutputSoFar lags behind the routes and the files. Use it inside Until, or for what comes before a line that was awaited.
func (c *Container) OutputSoFar() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.output.String()
}

// PID returns PID 1's number outside the container.
func (c *Container) PID() int { return c.cmd.Process.Pid }

// Signal signals PID 1 from outside.
func (c *Container) Signal(sig syscall.Signal) {
	c.t.Helper()
	require.NoError(c.t, c.cmd.Process.Signal(sig))
}

// SignalIfRunning signals a PID 1 that may have ended, and reports whether it was there.
func (c *Container) SignalIfRunning(sig syscall.Signal) bool { return c.cmd.Process.Signal(sig) == nil }

// Running reports whether PID 1 is still there.
func (c *Container) Running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// Stop sends TERM, and returns the exit code.
func (c *Container) Stop() int {
	c.t.Helper()
	c.Signal(syscall.SIGTERM)
	return c.Wait()
}

// Exec runs a command in the container, like kubectl exec, and returns its output and exit code.
func (c *Container) Exec(args ...string) (output string, code int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", strconv.Itoa(c.PID()), "--pid", "--mount", "--net"}, args...)...)
	// nsenter stays outside and waits, so it takes the container's end to end the command.
	cmd.Env, cmd.Cancel = c.cmd.Env, c.cmd.Process.Kill
	combined, err := cmd.CombinedOutput()
	require.NotNil(c.t, cmd.ProcessState, "nsenter: %v", err)
	if ctx.Err() != nil {
		c.giveUp(fmt.Sprintf("the end of %q, which printed %q", args, combined))
	}
	return string(combined), cmd.ProcessState.ExitCode()
}

// Verdict returns candor's last line without its time and level, once the container has ended.
func (c *Container) Verdict() string {
	c.t.Helper()
	output := c.Output()
	line, _, _ := strings.Cut(output[strings.LastIndex(output, " candor: ")+1:], "\n")
	return line
}

// RequireMessage checks that a termination message is the verdict with labels behind it, and perhaps with less of its quote.
func (c *Container) RequireMessage(path string) {
	c.t.Helper()
	verdict := regexp.QuoteMeta(c.Verdict())
	if story, rest, quotes := strings.Cut(c.Verdict(), " It said: "); quotes {
		verdict = regexp.QuoteMeta(story) + " .*" + regexp.QuoteMeta(rest[strings.LastIndex(rest, "Exit code "):])
	}
	require.Regexp(c.t, "^"+verdict+` \[program=\S+( cause=[a-z-]+)?\]\n$`, Read(path))
}

// RequireEnding waits for the end, and checks its code and its reason.
func (c *Container) RequireEnding(code int, reason string) {
	c.t.Helper()
	require.Equal(c.t, code, c.Wait(), "the exit code, with the verdict %q", c.Verdict())
	require.Regexp(c.t, "^candor: "+reason+": ", c.Verdict())
}
