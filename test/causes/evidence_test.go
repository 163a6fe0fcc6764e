//go:build servers

package causes

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

const (
	watch      = "--watch-output=on"
	noSpace    = "echo 'ERROR: write: No space left on device'; "
	heapBanner = "echo 'java.lang.OutOfMemoryError: Java heap space'; "
)

func TestOutputOfAnyProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, flags string
		code          int
		reason        string
		cause         model.Cause
		quote         string
	}{
		"far above the end":       {noSpace + "seq 2000; exit 3", watch, 3, "failed", model.DiskFull, "No space"},
		"with no newline":         {"printf 'bind: Address already in use' >&2; exit 3", watch, 3, "failed", model.PortInUse, "^bind"},
		"an unknown error":        {"echo 'FATAL: odd'; echo bye; exit 3", watch, 3, "failed", "", "^FATAL: odd$"},
		"an old error":            {noSpace + "sleep 4; exit 3", watch, 3, "failed", "", "^$"},
		"an exit with 0":          {noSpace + "exit 0", watch + " --on-exit-zero=fail", 70, "unexpected-exit", "", "No space"},
		"unwatched":               {noSpace + "exit 3", "--watch-output=auto", 3, "failed", "", "^$"},
		"turned off":              {noSpace + "exit 3", "--preset=redis --watch-output=off", 3, "failed", "", "^$"},
		"a secret variable":       {"echo \"error: cannot use $DB_PASSWORD\"; exit 3", watch, 3, "failed", "", `^error: cannot use \*\*\*$`},
		"a JVM's banner":          {heapBanner + "exit 1", watch, 137, "oom", model.HeapExhausted, "OutOfMemoryError"},
		"a banner from no JVM":    {heapBanner + "exit 1", "--preset=redis", 1, "failed", "", "OutOfMemoryError"},
		"a banner that is old":    {heapBanner + "sleep 4; exit 1", watch, 1, "failed", "", "^$"},
		"a segfault, unwatched":   {"kill -SEGV $$", "--watch-output=off", 139, "signaled", model.Crash, "^$"},
		"a leftover that is slow": {"trap '' TERM; sleep 4 & " + noSpace + "exit 3", watch, 3, "failed", model.DiskFull, "No space"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t)
			p.env = []string{"DB_PASSWORD=hunter2"}
			run := p.script(c.script, strings.Fields(c.flags)...)
			run.RequireEnding(c.code, c.reason)
			p.requireCause(run, c.cause, c.quote)
		})
	}
}

func TestAServerLogCountsFromThisRunsStart(t *testing.T) {
	t.Parallel()
	p, dir := newPod(t), container.Dir(t)
	flag, toLog := "--server-log="+dir+"/*.log", " >>"+dir+"/db.log; "
	p.requireCause(p.script("echo 'ERROR Too many open files'"+toLog+"exit 3", flag), model.FileLimit, "Too many")
	p.requireCause(p.script("echo starting"+toLog+"exit 3", flag), "", "^$")
}

func TestAFullVolumeIsEvidenceByItself(t *testing.T) {
	t.Parallel()
	p, dir := newPod(t), container.Dir(t)
	p.setup = smallVolume(t, dir, "1m")
	ending := p.requireCause(p.script(fill(dir)+"exit 3", "--data-dir", dir), model.DiskFull, "^$")
	require.Contains(t, ending.Message, "0 B free of 1.0 MiB), which is probably why")

	p.requireCause(p.script(fill(dir)+"kill -ABRT $$", "--data-dir", dir), model.DiskFull, "^$")
	p.requireCause(p.script(fill(dir)+"kill -SEGV $$", "--data-dir", dir), model.Crash, "^$")
	p.requireCause(p.script(fill(dir)+"kill -KILL $$", "--data-dir", dir), "", "^$")

	ending = p.requireCause(p.script(fill(dir)+"echo 'FATAL: odd'; exit 3", "--data-dir", dir, watch), "", "odd")
	require.Contains(t, ending.Message, dir+" has 0 B free")

	p.setup = smallVolume(t, dir, "8g")
	ending = p.requireCause(p.script(noSpace+"exit 3", "--data-dir", dir, watch), model.DiskFull, "No space")
	require.Contains(t, ending.Message, "though "+dir+" has 8.0 GiB free")
	require.NotContains(t, p.ask("why"), "Grow the volume")
}

func TestTheVolumeAndTheLastStopAreMeasured(t *testing.T) {
	t.Parallel()
	const lastStop = `candor_last_stop_duration_seconds{program="db"}`
	p, dir := newPod(t), container.Dir(t)
	p.setup = smallVolume(t, dir, "4m") + "head -c 1M /dev/zero >" + dir + "/data"
	c := p.script("exec db 0.3 0", "--data-dir", dir)
	c.AwaitDB()
	c.AwaitMetric(p.address, `candor_data_dir_size_bytes{program="db"}`, 4<<20)
	c.AwaitMetric(p.address, `candor_data_dir_free_bytes{program="db"}`, 3<<20)
	require.NotContains(t, c.Metrics(p.address), lastStop)
	require.Zero(t, c.Stop())
	require.Regexp(t, `The stop took [\d.]+m?s\. Exit code 0\. \[program=db\]$`, p.message())

	next := p.script("exec db 0 0")
	next.Until("the last stop's duration", func() bool { return next.Metrics(p.address)[lastStop] >= 0.3 })
}

func TestAHangSaysWhatTheServerWasDoing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		hang, says, advice string
	}{
		"busy":      {"while :; do :; done", "it was (busy )?on the CPU", "a long command"},
		"asleep":    {"exec sleep 1000", "it was asleep", "a lock"},
		"throttled": {"while :; do n=$((n+1)); printf 'nr_throttled %09d\n' $n 1<>$CPU_STAT; sleep 0.02; done", "it was throttled by its CPU limit", "CPU limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, hung, group := newPod(t), filepath.Join(container.Dir(t), "hung"), container.CgroupV2(t, 1<<30)
			p.setup, p.env = group.Setup(), []string{"CPU_STAT=" + group.Path("cpu.stat")}
			run := p.script("touch "+hung+"; "+c.hang, "--on-unhealthy=exit", "--check-interval=50ms", "--check-timeout=500ms", "--check-failures=3",
				"--live", "exec:sh -c 'test ! -e "+hung+" || exec sleep 1000'")
			run.RequireEnding(69, "unhealthy")
			require.Regexp(t, c.says, p.message())
			require.Contains(t, p.ask("why"), c.advice)
		})
	}
}

func TestAFailureNamesTheCheckThatHadBeenFailing(t *testing.T) {
	t.Parallel()
	p, ok := newPod(t), filepath.Join(container.Dir(t), "ok")
	container.Write(t, ok, "")
	c := p.script("trap 'sleep 1.5; exit 3' USR1; echo up; while :; do sleep 0.05; done", "--ready", "file:"+ok, "--check-interval=20ms")
	c.AwaitRoute(p.address, "/readyz", 200)
	c.Await("up\n")
	require.NoError(t, syscall.Unlink(ok))
	c.AwaitRoute(p.address, "/readyz", 503)
	c.Signal(syscall.SIGUSR1)
	c.RequireEnding(3, "failed")
	require.Contains(t, p.message(), "It had been failing its check file:"+ok)
}

func TestAStopSignalThatCandorWasNotToldOf(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"exec db 0 0 QUIT", "echo up 1; exec sleep 1000"} {
		p := newPod(t)
		c := p.script(script, "--on-exit-zero=fail")
		c.AwaitDB()
		c.Signal(syscall.SIGQUIT)
		require.NotZero(t, c.Wait())
		require.Contains(t, p.message(), "--stop-on QUIT")
		require.NotRegexp(t, "nobody asked|shutdown command", p.message()+p.ask("why"))
	}
}

func TestAdviceIsForWhereCandorRuns(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"exit 3", "exit 0", "kill -KILL $$"} {
		p := newPod(t)
		p.script(script, "--on-exit-zero=fail").Wait()
		require.Contains(t, p.message(), "docker logs")
		require.NotContains(t, p.message()+p.ask("why"), "kubectl")

		p.env = []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
		p.script(script, "--on-exit-zero=fail").Wait()
		require.Contains(t, p.message(), "kubectl logs --previous")
		require.NotContains(t, p.message()+p.ask("why"), "docker")
	}
}
