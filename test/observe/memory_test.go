package observe

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

const mib = 1 << 20

// sampled is a container whose memory the test chooses, under a limit of 100 MiB unless it has none.
type sampled struct {
	watched
	cgroup    container.Cgroup
	dir, note string
}

// largestProcess matches the server, unless the race detector has made candor itself larger.
func largestProcess() string {
	if container.Race() {
		return `largest process was (sh|candor) `
	}
	return `largest process was sh \(pid \d+, \d\d\.\d MiB\)`
}

func nodeOOMKills(t *testing.T, kills int) string {
	return fakeProc(t, "/proc/vmstat", fmt.Sprintln("oom_kill", kills))
}

func sample(t *testing.T, cgroup container.Cgroup, used uint64, flags ...string) sampled {
	t.Helper()
	s := sampled{cgroup: cgroup, dir: container.Dir(t), note: filepath.Join(container.Dir(t), "note")}
	cgroup.Use(used)
	// The server holds 20 MB, and so is the largest process.
	script := cgroup.Join() + `ballast=$(head -c 20000000 /dev/zero | tr '\0' x); trap 'echo saved; exit' TERM; echo serving; sleep 9999 & wait`
	s.watched = watchAfter(t, cgroup.Setup()+nodeOOMKills(t, 4), script, append(flags, "--state-dir", s.dir, "--termination-log", s.note)...)
	s.Await("serving")
	s.awaitSample(used)
	return s
}

func (s sampled) awaitFile(path, pattern string) {
	s.t.Helper()
	s.Until(path+" matching "+pattern, func() bool {
		content, _ := os.ReadFile(path)
		return regexp.MustCompile(pattern).Match(content)
	})
}

func (s sampled) awaitSample(used uint64) {
	s.t.Helper()
	s.awaitFile(filepath.Join(s.dir, "memory.json"), fmt.Sprintf(`"used":%d\b`, used))
}

func (s sampled) use(used uint64) {
	s.t.Helper()
	s.cgroup.Use(used)
	s.awaitSample(used)
}

// kill returns what the next container makes of a KILL, if the node's count of OOM kills is now that.
func (s sampled) kill(oomKills int) model.Ending {
	s.t.Helper()
	s.Signal(syscall.SIGKILL)
	s.Wait()
	next := watchAfter(s.t, nodeOOMKills(s.t, oomKills), server, "--state-dir", s.dir)
	next.metric(exits("unreported"), 1)
	ending := *next.program().LastExit
	require.Equal(s.t, ending.Cause == model.ProbableOOM, next.Metrics(next.address)["candor_oom_kills_total"] == 1)
	return ending
}

const bareNote = `^candor: unreported: killed with no chance to report while running db \(since \S+\)\. Run candor why in the next container\. \[program=db\]\n$`

func TestALeakLeavesItsFiguresInTheNoteAndTheHistory(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 100*mib), 30*mib)
	s.use(95 * mib)
	// By the time of the KILL, a slow machine may have seen it stop growing.
	figures := `out of memory: its memory .* 95\.0 MiB of 100\.0 MiB \(95%\).*(up 65\.0 MiB in|not growing).*` + largestProcess()
	s.awaitFile(s.note, figures)
	s.awaitFile(filepath.Join(s.dir, "memory.json"), "largest")
	ending := s.kill(5)
	require.Equal(t, model.ProbableOOM, ending.Cause)
	require.Regexp(t, figures+".*rose from 4 to 5", ending.Message)
}

func TestANeighboursOOMKillIsNotOurs(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 100*mib), 95*mib)
	s.awaitFile(s.note, "out of memory")
	s.use(23 * mib)
	s.awaitFile(s.note, bareNote)
	ending := s.kill(5)
	require.Equal(t, model.UnknownCause, ending.Cause)
	require.Regexp(t, `23\.0 MiB of 100\.0 MiB.*another container's`, ending.Message)
}

// The kubelet gives each container the pod's whole limit, of which a sidecar here uses the rest.
func TestAnOOMKillBelowTheLimitMayComeFromASharedOne(t *testing.T) {
	t.Parallel()
	for _, limit := range []uint64{100 * mib, 0} {
		s := sample(t, container.CgroupV2(t, limit), 50*mib)
		ending := s.kill(5)
		require.Equal(t, model.UnknownCause, ending.Cause)
		require.Regexp(t, `50\.0 MiB.*may be this container's.*limit that it shares`, ending.Message)
	}
}

func TestHighMemoryAloneIsNoOOMKill(t *testing.T) {
	t.Parallel()
	require.Equal(t, model.UnknownCause, sample(t, container.CgroupV2(t, 100*mib), 93*mib).kill(4).Cause)
}

func TestAnOOMKillDuringAStopIsNotBlamedOnTheGracePeriod(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 100*mib), 97*mib, "--stop-signal", "WINCH")
	s.Signal(syscall.SIGTERM)
	s.awaitFile(s.note, `while stopping db.*When last sampled.*\(97%\)`)
	s.awaitFile(filepath.Join(s.dir, "state.json"), "stopping_at")
	require.Equal(t, model.ProbableOOM, s.kill(5).Cause)
}

func TestTheNoteSaysOnlyWhatIsKnown(t *testing.T) {
	t.Parallel()
	singleKills := container.CgroupV2(t, 100*mib)
	singleKills.Write("memory.oom.group", "0\n")
	const figuresAlone = `\)\. When last sampled, its memory had been `
	for name, c := range map[string]struct {
		cgroup container.Cgroup
		used   uint64
		note   string
	}{
		"low":                 {container.CgroupV2(t, 100*mib), 23 * mib, bareNote},
		"no limit":            {container.CgroupV2(t, 0), 23 * mib, bareNote},
		"no limit, very high": {container.CgroupV2(t, 0), 1 << 50, figuresAlone + `1\.0 PiB \(no limit`},
		"v1":                  {container.CgroupV1(t, 100*mib), 23 * mib, bareNote},
		"v1, high":            {container.CgroupV1(t, 100*mib), 95 * mib, figuresAlone + `95\.0 MiB`},
		"single kills, high":  {singleKills, 95 * mib, figuresAlone + `95\.0 MiB`},
	} {
		s := sample(t, c.cgroup, c.used)
		s.awaitFile(s.note, c.note)
		s.Signal(syscall.SIGKILL)
		s.Wait()
		require.NotContains(t, read(t, s.note), "out of memory", name)
	}
}

func TestAnOOMKillThatCandorOutlivesGetsTheFiguresFromBeforeIt(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV1(t, 100*mib), 30*mib)
	s.use(99 * mib)
	s.use(5 * mib)
	pid := s.program().PID
	s.cgroup.CountOOMKills(1)
	s.Kill("KILL", pid)
	s.RequireEnding(137, "oom")
	require.Regexp(t, `Before that, its memory .* 99\.0 MiB of 100\.0 MiB`, read(t, s.note))
}

func TestStopAtMemoryStopsAGrowingServerCleanly(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 100*mib), 40*mib, "--stop-at-memory", "50%")
	used := uint64(50 * mib)
	s.Until("the stop", func() bool {
		used += mib / 4
		s.cgroup.Use(used)
		return !s.Running()
	})
	s.RequireEnding(137, "oom")
	require.Contains(t, s.Output(), "saved\n")
	require.Regexp(t, `--stop-at-memory 50%.*exited with code.*its memory was .*, up .*`+largestProcess(), read(t, s.note))
}

func TestStopAtMemoryLeavesASteadyServerAlone(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 100*mib), 92*mib, "--stop-at-memory", "80")
	s.use(93 * mib)
	s.awaitFile(s.note, `\(93%\), and not growing`)
	s.Stop()
	s.RequireEnding(0, "stopped")
}

func TestStopAtMemoryOutlivesALoweredLimit(t *testing.T) {
	t.Parallel()
	s := sample(t, container.CgroupV2(t, 200*mib), 164*mib, "--stop-at-memory", "80")
	// It takes several readings, and so a settled baseline, to see that growth has ended.
	s.use(167 * mib)
	s.awaitFile(s.note, `167\.0 MiB of 200\.0 MiB \(84%\), and not growing`)
	s.cgroup.Write("memory.max", fmt.Sprintln(180*mib))
	s.awaitFile(s.note, `of 180\.0 MiB`)
	s.use(169 * mib)
	s.awaitFile(s.note, `169\.0 MiB of 180\.0 MiB \(94%\), and not growing`)
	s.Stop()
	s.RequireEnding(0, "stopped")
}

func TestStopAtMemorySaysWhenItCannotWork(t *testing.T) {
	t.Parallel()
	for why, setup := range map[string]string{
		"the container has no memory limit":            container.CgroupV2(t, 0).Setup(),
		"the container's memory cgroup cannot be read": fakeProc(t, "/proc/1/cgroup", ""),
	} {
		watchAfter(t, setup, server, "--stop-at-memory", "90").Await("--stop-at-memory has no effect, because " + why)
	}
}
