package pid1

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestWhatIsRestarted(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		flags, script string
		runs, code    int
	}{
		{"", "exit 3", 1, 3},
		{"--restart on-failure", "exit 3", 4, 3},
		{"--restart on-failure", "kill -9 $$", 4, 137},
		{"--restart on-failure", "exit 0", 1, 0},
		{"--restart on-failure --oom-codes 3", "exit 3", 4, 137},
		{"--restart on-failure --on-exit-zero fail", "exit 0", 4, 70},
		{"--restart on-failure --max-restarts 1", "exit 3", 2, 3},
		{"--restart on-failure --max-restarts 0", "exit 3", 1, 3},
		{"--restart always", "exit 0", 4, 0},
		{"--restart-on 2-4", "exit 3", 4, 3},
		{"--restart-on 2-4", "exit 5", 1, 5},
		{"--restart-on KILL", "kill -9 $$", 4, 137},
		{"--restart always --no-restart-on signaled", "kill -9 $$", 1, 137},
		{"--restart-on failed --no-restart-on 3", "exit 3", 1, 3},
	} {
		t.Run(test.flags+" "+test.script, func(t *testing.T) {
			c := container.Script(t, "echo a run; "+test.script, strings.Fields("--backoff 1ms "+test.flags)...)
			require.Equal(t, test.code, c.Wait())
			require.Equal(t, test.runs, strings.Count(c.Output(), "a run\n"))
			require.NotContains(t, c.Output(), "Kubernetes")
		})
	}
}

func TestASpawnFailureIsNotRestartedOnFailure(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--restart", "on-failure", "--backoff", "1h", "--", "no-such-program")
	c.RequireEnding(127, "spawn-failed")
}

// countRuns is shell commands that set $run to the number of this run.
func countRuns(t *testing.T) string {
	path := filepath.Join(container.Dir(t), "runs")
	return "echo >>" + path + "; run=$(wc -l <" + path + "); "
}

// Each restart is announced with its backoff.
func TestTheBackoffDoublesAndTheLastEndingGivesTheCode(t *testing.T) {
	t.Parallel()
	c := container.Script(t, countRuns(t)+"exit $run", "--restart", "on-failure", "--max-restarts", "4", "--backoff", "10ms", "--backoff-max", "30ms")
	c.RequireEnding(5, "failed")
	require.Equal(t, 4, strings.Count(c.Output(), "Restarting it"))
	require.Regexp(t, `(?s)in 10ms, 1 of 4.*in 20ms, 2 of 4.*in 30ms, 3 of 4.*in 30ms, 4 of 4.*--max-restarts`, c.Output())
}

func TestRestartsBeyondTheUsualBudget(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--max-restarts=unlimited", "--restart-window=1ms"} {
		c := container.Script(t, countRuns(t)+"echo a run; [ $run = 10 ]", "--restart", "on-failure", "--backoff", "2ms", "--backoff-max", "2ms", flag)
		c.RequireEnding(0, "completed")
		require.Equal(t, 10, strings.Count(c.Output(), "a run\n"))
	}
}

func TestNothingRestartsAfterAStopRequest(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 3", "--restart", "always", "--backoff", "0")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(3, "failed")
	require.Equal(t, 1, strings.Count(c.Output(), "up "))
}

func TestABackoffIsUnreadyAndAStopThereKeepsTheFailure(t *testing.T) {
	t.Parallel()
	address := container.Address()
	c := container.Script(t, "exit 3", "--restart", "on-failure", "--backoff", "1h", "--backoff-max", "1h", "--listen", address)
	c.AwaitMetric(address, `candor_program_state{program="sh",state="backoff"}`, 1)
	c.AwaitRoute(address, "/readyz", 503)
	c.Stop()
	c.RequireEnding(3, "failed")
}

func TestTheOldTreeIsGoneBeforeTheNextStart(t *testing.T) {
	t.Parallel()
	gate := container.NewGate(t)
	address := container.Address()
	c := container.Script(t, countRuns(t)+"if [ $run = 2 ]; then echo second run; exec sleep 999; fi; setsid db 0.5 0 & "+gate.Wait()+"; exit 3",
		"--restart", "on-failure", "--backoff", "0", "--leftover-timeout", "1h", "--listen", address)
	c.AwaitDB()
	gate.Open()
	c.Await("second run")
	require.Regexp(t, `(?s)flushed.*second run`, c.OutputSoFar())
	c.AwaitMetric(address, `candor_restarts_total{program="sh",scope="process"}`, 1)
	c.Signal(syscall.SIGTERM)
	c.RequireEnding(0, "stopped")
}

func TestARestartInKubernetesGetsAWarning(t *testing.T) {
	t.Parallel()
	c := container.Start(t, container.Spec{
		Env: []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}, Args: container.ScriptArgs("exit 3", "--restart", "on-failure", "--backoff", "0"),
	})
	c.RequireEnding(3, "failed")
	require.Contains(t, c.Output(), "Kubernetes does not see")
}
