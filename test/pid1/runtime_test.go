package pid1

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor"
	"github.com/candor-init/candor/test/testkit/container"
)

// These are the ways in which Go's runtime and library let a PID 1 down. What
// they leak into the child is in inherit_test.go, and unexpected signals are in signals_test.go.

func TestNoExitStatusIsLostAmongOrphansAndChecks(t *testing.T) {
	t.Parallel()
	runs, state := container.Rounds(30, 300), container.Dir(t)
	c := container.Script(t, "orphans 20; exit 7", "--ready", "exec:true", "--check-interval", "1ms",
		"--restart", "always", "--backoff", "0", "--max-restarts", strconv.Itoa(runs-1), "--leftover-timeout", "1h", "--state-dir", state)
	c.RequireEnding(7, "failed")
	saved, err := supervisor.ReadHistory(state)
	require.NoError(t, err)
	require.EqualValues(t, runs, saved.Programs["sh"].Exits[exitcode.Failed])
	for _, ending := range saved.Endings {
		require.Equal(t, new(7), ending.ExitCode)
	}
}

func TestAStormCrowdsOutNeitherAStopNorAnExit(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 0")
	c.AwaitDB()
	storm := []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}
	for i := 0; i < 200_000 && c.SignalIfRunning(storm[i%len(storm)]); i++ {
		if i == 10_000 {
			c.Signal(syscall.SIGTERM)
		}
	}
	c.RequireEnding(0, "stopped")
}

// A thread that waits for a hung volume would keep a TERM to itself, if it were the first.
func TestTheFirstThreadReadsNoFile(t *testing.T) {
	t.Parallel()
	// The settings are the first file that candor reads, and these are large enough to show in a thread's account.
	const size = 200_000
	settings := container.Dir(t) + "/candor.yaml"
	const text = "programs:\n  db:\n    command: [grep, -h, rchar, /proc/1/task/1/io, /proc/1/io]\n"
	require.NoError(t, os.WriteFile(settings, []byte(text+strings.Repeat("#\n", size/2)), 0o644))
	c := container.Start(t, container.Spec{Args: []string{"candor", "--config", settings}})
	require.Zero(t, c.Wait())
	var byFirstThread, byAll int
	_, err := fmt.Sscanf(c.Output(), "rchar: %d\nrchar: %d", &byFirstThread, &byAll)
	require.NoError(t, err)
	require.Greater(t, byAll, size)
	require.Less(t, byFirstThread, size)
}

// CHLD goes to the thread that forked, which would keep it if it were waiting for a hung volume by then.
func TestTheEndOfALateChildDoesNotDependOnCHLD(t *testing.T) {
	t.Parallel()
	hold := container.File(t, "")
	c := container.Script(t, "exec db 0 0", "--hold-file", hold)
	listensForCHLD := func() bool {
		caught, err := strconv.ParseUint(c.Field(1, "SigCgt"), 16, 64)
		require.NoError(t, err)
		return caught&(1<<(syscall.SIGCHLD-1)) != 0
	}
	c.Await(hold)
	c.Until("candor to listen for CHLD, as it has no child to wait for", listensForCHLD)

	require.NoError(t, os.Remove(hold))
	db := c.AwaitDB()
	c.Until("candor to wait for the child itself", func() bool { return !listensForCHLD() })
	c.Kill("KILL", db)
	c.RequireEnding(137, "signaled")
}

func TestUrgIsNeverForwarded(t *testing.T) {
	t.Parallel()
	address := container.Address()
	c := container.Script(t, "trap 'echo got URG' URG; trap 'exit 0' TERM; echo up $$; while :; do sleep 0.02; done", "--listen", address)
	c.AwaitDB()
	for range 200 { // the garbage collector preempts with URG
		require.NotEmpty(t, c.Metrics(address))
	}
	c.Signal(syscall.SIGURG)
	require.Equal(t, 0, c.Stop())
	require.NotContains(t, c.Output(), "got URG")
}

func TestAStderrThatIsGoneOrFullDelaysNoStop(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"gone", "full"} {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
		if state == "gone" {
			require.NoError(t, reader.Close())
		}
		// The hook's lines are more than the pipe and candor's queue hold.
		c := container.Start(t, container.Spec{
			Args:   container.ScriptArgs("exec db 0 3", "--pre-stop", "seq 20000", "--pre-stop-timeout", "1h"),
			Adjust: func(cmd *exec.Cmd) { cmd.Stderr = writer },
		})
		c.AwaitDB()
		require.Equal(t, 3, c.Stop(), state)
	}
}

func TestAMalformedRuntimeVariableIsFatalBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	c := container.Start(t, container.Spec{Args: container.ScriptArgs("echo the program ran"), Env: []string{"GOMEMLIMIT=2G"}})
	require.Equal(t, 2, c.Wait())
	require.Contains(t, c.Output(), "malformed GOMEMLIMIT")
	require.NotContains(t, c.Output(), "the program ran")
}

// faultVariable makes the test binary a candor with bugs, since the real one has no known way to panic.
const faultVariable = "PID1_TEST_FAULTS"

// faultyFrontend panics on the loop at USR1.
type faultyFrontend struct{}

func (faultyFrontend) Start(model.Controls) error      { return nil }
func (faultyFrontend) Close()                          { panic("a bug at the end") }
func (faultyFrontend) Observe([]model.ProgramStatus)   {}
func (faultyFrontend) StopRequested() *exitcode.Ending { return nil }
func (faultyFrontend) Logged([]byte)                   {}
func (faultyFrontend) Intercept(sig syscall.Signal) bool {
	if sig == syscall.SIGUSR1 {
		panic("a bug on the loop")
	}
	return false
}

func superviseWithFaults() int {
	cfg, err := config.FromArguments(os.Args[1:], nil)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	cfg.Frontend = faultyFrontend{}
	return supervisor.New(config.Seal(cfg)).Run()
}

func TestAPanicIsNotTheEndOfTheDatabase(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"exec db 0.3 0", "db 0.3 0; :"} {
		c := container.Start(t, container.Spec{Args: []string{container.TestBinary, "--", "sh", "-c", text}, Env: []string{faultVariable + "=1"}})
		c.AwaitDB()
		c.Signal(syscall.SIGUSR1)
		c.Await("a bug on the loop")
		requireFlushed(t, c)
	}
}
