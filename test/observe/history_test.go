package observe

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestTheFourthContainerServesThreeCrashes(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	for range 3 {
		crash(t, dir)
	}
	w := watch(t, server, "--state-dir", dir)
	require.Equal(t, 3.0, w.Metrics(w.address)[exits("failed")], "from the first scrape")
	w.metric(restarts("container"), 3)
	w.metric(restarts("process"), 0)
	w.metric(`candor_consecutive_failures{program="db"}`, 3)
	w.metric(`candor_last_exit_code{program="db"}`, 3)
	w.metric(`candor_last_exit_info{cause="",program="db",reason="failed",signal=""}`, 1)
	w.metric(persistent, 1)
	w.AwaitDB()
	require.Zero(t, w.Stop())

	w = watch(t, server, "--state-dir", dir)
	w.AwaitDB()
	w.Ask("restart")
	w.metric(restarts("process"), 1)
	w.metric(restarts("container"), 3) // a rollout is no restart
	w.metric(`candor_consecutive_failures{program="db"}`, 0)
}

func TestEveryCounterStartsAtZero(t *testing.T) {
	t.Parallel()
	w := watch(t, server, "--state-dir", "off")
	scrape := w.Metrics(w.address)
	series := []string{restarts("container"), restarts("process"), "candor_oom_kills_total", "candor_orphans_reaped_total", historyErrors, persistent}
	for _, reason := range exitcode.Reasons() {
		series = append(series, exits(string(reason)))
	}
	for _, name := range series {
		require.Contains(t, scrape, name)
		require.Zero(t, scrape[name], name)
	}
}

func TestCausesOfAnUnreportedEnding(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cause        model.Cause
		stopping     bool
		boot         string
		nodeOOMKills int
		counted      float64
		advice       string
	}{
		{model.UnknownCause, false, "first", 4, 0, "forced delete"},
		{model.ProbableOOM, false, "first", 5, 1, "memory limit"},
		{model.KilledWhileStopping, true, "first", 4, 0, "terminationGracePeriodSeconds"},
		{model.NodeRestarted, true, "second", 5, 0, "node's events"},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			t.Parallel()
			node := func(boot string, oomKills int) string {
				return fakeProc(t, "/proc/sys/kernel/random/boot_id", boot+"\n") + fakeProc(t, "/proc/vmstat", fmt.Sprintf("pgfault 9\noom_kill %d\n", oomKills))
			}
			dir, full := container.Dir(t), container.CgroupV2(t, 100*mib)
			full.Use(99 * mib)
			w := watchAfter(t, node("first", 4)+full.Setup(), "exec db 9999 0", "--state-dir", dir)
			w.AwaitDB()
			sampled{watched: w, dir: dir}.awaitSample(99 * mib)
			if c.stopping {
				w.Signal(syscall.SIGTERM)
				w.Until("the mark of a stop", func() bool { return strings.Contains(read(t, dir, "state.json"), "stopping_at") })
			}
			w.Signal(syscall.SIGKILL)
			w.Wait()
			require.Nil(t, endings(t, dir)[0].ExitCode, "it shows before the next start too")

			w = watchAfter(t, node(c.boot, c.nodeOOMKills), server, "--state-dir", dir)
			w.metric(exits("unreported"), 1)
			w.metric(restarts("container"), 1)
			w.metric("candor_oom_kills_total", c.counted)
			w.metric(fmt.Sprintf(`candor_last_exit_info{cause=%q,program="db",reason="unreported",signal=""}`, c.cause), 1)
			w.Await("unreported")
			why, _ := w.Exec("env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "candor", "why")
			require.Contains(t, why, c.advice)
			w.AwaitDB()
			require.Zero(t, w.Stop())
			require.Len(t, endings(t, dir), 2)
		})
	}
}

func TestNoKillLosesTheStateOrLowersATotal(t *testing.T) {
	t.Parallel()
	dir, address, random := container.DiskDir(t), container.Address(), rand.New(rand.NewPCG(3, 3))
	highest, interrupted := map[string]float64{}, 0
	for round := range container.Rounds(50, 1000) {
		c := container.Candor(t, "--name=db", "--state-dir", dir, "--listen", address, "--log-level=error",
			"--restart=always", "--max-restarts=unlimited", "--backoff=1ms", "--backoff-max=1ms", "--", "false")
		scraped := round%2 == 1 // the other kills fall around the start
		if scraped {
			c.AwaitMetric(address, persistent, 1)
		}
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		var scrape map[string]float64
		if scraped {
			scrape = c.Metrics(address)
		}
		c.Signal(syscall.SIGKILL)
		require.Equal(t, 137, c.Wait())
		if _, err := os.Stat(filepath.Join(dir, "state.json.new")); err == nil {
			interrupted++
		}

		state, err := supervisor.ReadHistory(dir)
		require.NoError(t, err)
		totals := state.Programs["db"]
		for series, total := range map[string]uint64{
			exits("failed"): totals.Exits[exitcode.Failed], exits("unreported"): totals.Exits[exitcode.Unreported],
			restarts("container"): totals.ContainerRestarts, restarts("process"): totals.ProcessRestarts,
		} {
			require.GreaterOrEqual(t, float64(total), highest[series], "%s in round %d", series, round)
			if scrape[persistent] == 1 {
				require.GreaterOrEqual(t, float64(total), scrape[series], "%s as scraped in round %d", series, round)
			}
			highest[series] = float64(total)
		}
	}
	require.Positive(t, highest[exits("failed")])
	require.Positive(t, highest[exits("unreported")])
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		require.Contains(t, []string{"memory.json", "state.json", "state.json.new", "state.json.reserve"}, file.Name())
	}
	t.Logf("%d kills left a save half done; totals: %v", interrupted, highest)
}

func TestABadStateDirectoryNeverHarmsTheDatabase(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup, warning string
		persistent     float64
		check          string // in the container, afterwards
	}{
		"full":      {"mount -n -t tmpfs -o size=16k none $D; head -c 16384 /dev/zero >$D/fill", "no space left on device", 0, "test -s $D/fill"},
		"read-only": {"mount -n -t tmpfs -o ro none $D", "read-only file system", 0, "test ! -e $D/state.json"},
		"hung":      {"mkfifo $D/state.json", "it does not answer", 0, "test -p $D/state.json"},
		"a file":    {"rmdir $D; touch $D", "not a directory", 0, "test -f $D"},
		"corrupt":   {"echo '{\"format\":1,\"prog' >$D/state.json", "state.json.unreadable-1", 1, "grep -q prog$ $D/state.json.unreadable-1"},
		"newer":     {"echo '{\"format\":2,\"programs\":7}' >$D/state.json", "from a newer candor", 0, "grep -q :7 $D/state.json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(container.Dir(t), "state")
			w := watchAfter(t, "D="+dir+"; mkdir $D; "+c.setup, server, "--state-dir", dir)
			w.AwaitDB()
			w.Await(c.warning)
			w.metric(persistent, c.persistent)
			require.Positive(t, w.Metrics(w.address)[historyErrors])
			w.Ask("restart")
			w.metric(`candor_last_exit_code{program="db"}`, 0) // it is still recorded, in memory
			if name != "hung" {                                // where the totals have yet to load
				w.metric(exits("stopped"), 1)
			}
			w.Until("the second start", func() bool { return strings.Count("\n"+w.OutputSoFar(), "\nup ") == 2 })
			output, code := w.Exec("sh", "-c", "D="+dir+"; "+c.check)
			require.Zero(t, code, output)
			w.Stop()
			w.RequireEnding(0, "stopped")
			require.Equal(t, 1, strings.Count(w.Output(), c.warning), "one warning is enough")
		})
	}
}

func TestAnEndingIsSavedOnAVolumeThatTheDatabaseFilled(t *testing.T) {
	t.Parallel()
	dir, fill := container.Dir(t), container.NewGate(t)
	w := watchAfter(t, "mount -n -t tmpfs -o size=256k none "+dir, fill.Wait()+"; cat /dev/zero >"+dir+"/wal", "--state-dir", dir, "--linger", "1h")
	w.metric(persistent, 1)
	fill.Open()
	w.Await("candor: failed:")
	saved, _ := w.Exec("cat", dir+"/state.json")
	state := decode[model.History](t, saved)
	require.Nil(t, state.Container)
	require.Equal(t, exitcode.Failed, state.Endings[0].Reason)
}

func TestASlowStateDirectoryIsUsedOnceItAnswers(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	crash(t, dir)
	path, saved := filepath.Join(dir, "state.json"), read(t, dir, "state.json")
	require.NoError(t, os.Remove(path))
	require.NoError(t, syscall.Mkfifo(path, 0o644))
	w := watch(t, server, "--state-dir", dir, "--restart=always", "--backoff=1ms")
	w.Kill("KILL", w.AwaitDB())
	w.Until("the restart", func() bool { return w.program().Restarts == 1 })
	w.metric(persistent, 0)

	container.Write(t, path, saved)
	w.Await("being saved again") // it takes back its warning
	for series, want := range map[string]float64{
		persistent: 1, exits("failed"): 1, exits("signaled"): 1, restarts("container"): 1, restarts("process"): 1, `candor_consecutive_failures{program="db"}`: 2,
	} {
		w.metric(series, want)
	}
	require.Zero(t, w.Stop())
	require.Len(t, endings(t, dir), 3)
}

func TestASecondContainerLeavesAStateDirectoryInUseAlone(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	first := watch(t, server, "--state-dir", dir)
	first.AwaitDB()
	second := container.Script(t, "exit 3", "--state-dir", dir)
	second.RequireEnding(3, "failed")
	require.Regexp(t, "another running candor uses it|it does not answer", second.Output())
	require.Empty(t, endings(t, dir), "nor is a run in progress an ending")
	require.Contains(t, squeeze(alone(t, "status", "--state-dir", dir)), "db running")
	require.Contains(t, alone(t, "why", "--state-dir", dir), "a candor is using this state directory")
}

// aged returns a state directory that has seen n endings.
func aged(t testing.TB, dir string, n int) string {
	t.Helper()
	state, now := model.NewHistory(), time.Date(2026, 1, 1, 0, 0, 0, 123456789, time.UTC)
	record := state.CompleteEnding(model.EndingRecord{
		Ending:   model.Ending{Program: "db", Reason: exitcode.Failed, ExitCode: new(3), StartedAt: now, EndedAt: now},
		Evidence: "db exited with code 3 after 3h12m.", LogCommand: "kubectl logs --previous",
	})
	for range n {
		state.CountIfRestart("db", true)
		state.RecordEnding(record)
	}
	content, err := json.Marshal(state)
	require.NoError(t, err)
	container.Write(t, filepath.Join(dir, "state.json"), string(content))
	return dir
}

func TestTheStateStaysFlat(t *testing.T) {
	t.Parallel()
	young, old := aged(t, container.Dir(t), 100), aged(t, container.Dir(t), 100_000)
	crash(t, young)
	crash(t, old)
	size := len(read(t, old, "state.json"))
	require.InDelta(t, len(read(t, young, "state.json")), size, 100, "only digits are added")
	require.Len(t, endings(t, old), 100)
	watch(t, server, "--state-dir", old).metric(exits("failed"), 100_001)
	t.Logf("%d bytes after 100,001 endings", size)
}

// BenchmarkStartAndExit times a whole container that runs true, with its saves.
func BenchmarkStartAndExit(b *testing.B) {
	for name, dir := range map[string]string{
		"no-state": "off", "100-endings": aged(b, container.DiskDir(b), 100), "100000-endings": aged(b, container.DiskDir(b), 100_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				alone(b, "--name=db", "--state-dir", dir, "--", "true")
			}
		})
	}
}
