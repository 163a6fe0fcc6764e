package memory

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

const mib = 1 << 20

// curve gives memory use, as a percentage of the limit, by the seconds since the start.
type curve func(seconds float64) float64

func steady(percent float64) curve { return func(float64) float64 { return percent } }

// ramp is flat at from for a minute, and then rises by so many points a second as far as to.
func ramp(from, to, rate float64) curve {
	return func(seconds float64) float64 { return min(to, from+max(0, seconds-60)*rate) }
}

// scene is a container whose memory follows a curve, on a clock that only moves while the sampler sleeps.
type scene struct {
	curve     curve
	limit     uint64 // 1000 MiB unless set
	resize    curve  // gives the limit as a percentage of the first one, which the other figures go on referring to
	stopAt    float64
	startsAt  time.Duration
	neighbour time.Duration // when the node counts an OOM kill, if ever
	lasts     time.Duration // unless memory runs out first
	diesAt    float64       // the percentage from which the database shows no memory, if any

	began              time.Time
	readings, searches int
	samples            []model.MemorySample
	stoppedAt          []float64
	stoppedWith        []model.MemorySample
}

func (s *scene) percent() float64         { return s.curve(time.Since(s.began).Seconds()) }
func (s *scene) last() model.MemorySample { return s.samples[len(s.samples)-1] }

func (s *scene) Limit() uint64 {
	if s.resize == nil {
		return s.limit
	}
	return uint64(s.resize(time.Since(s.began).Seconds()) / 100 * float64(s.limit))
}

func (s *scene) Unreclaimable() (uint64, bool) {
	s.readings++
	return uint64(s.percent() / 100 * float64(s.limit)), s.percent() < 100 && time.Since(s.began) < s.lasts
}

func (s *scene) largest() model.ProcessMemory {
	s.searches++
	time.Sleep(5 * time.Millisecond)
	return cmp.Or(s.measure(7), model.ProcessMemory{Name: "candor", PID: 1, Size: 2 * mib})
}

func (s *scene) measure(pid int) model.ProcessMemory {
	if s.diesAt > 0 && s.percent() >= s.diesAt {
		return model.ProcessMemory{}
	}
	return model.ProcessMemory{Name: "db", PID: pid, Size: uint64(min(100, s.percent()) / 100 * float64(s.limit))}
}

func play(t *testing.T, s scene) *scene {
	if s.limit == 0 {
		s.limit = 1000 * mib
	}
	synctest.Test(t, func(t *testing.T) {
		s.began = time.Now()
		sampler := NewSampler(SamplerOptions{
			Cgroup: &s, KilledTogether: true, Changed: func(sample model.MemorySample) { s.samples = append(s.samples, sample) },
			StopAtPercent: s.stopAt, Started: func() bool { return time.Since(s.began) >= s.startsAt },
			Stop: func(sample model.MemorySample) {
				s.stoppedAt, s.stoppedWith = append(s.stoppedAt, s.percent()), append(s.stoppedWith, sample)
			},
		})
		sampler.processes, sampler.sleep = &s, time.Sleep
		sampler.readNodeOOMKills = func() uint64 {
			if s.neighbour > 0 && time.Since(s.began) > s.neighbour {
				return 1
			}
			return 0
		}
		ctx, cancel := context.WithTimeout(t.Context(), s.lasts)
		defer cancel()
		sampler.Run(ctx.Done())
	})
	return &s
}

func TestALeakOfAnySpeedLeavesItsFigureAndItsRate(t *testing.T) {
	for _, rate := range []float64{0.01, 0.3, 5, 30, 95} { // the last is 1 GB/s
		last := play(t, scene{curve: ramp(20, 100, rate), lasts: time.Duration(62+80/rate) * time.Second}).last()
		require.Greater(t, last.Percent(), 90.0, rate)
		require.InEpsilon(t, rate*10*mib, float64(last.Grew)/last.Over.Seconds(), 0.3, rate)
		require.InEpsilon(t, last.Used, last.Largest.Size, 0.01, rate)
		require.Regexp(t, `^Probably out of memory: its memory was \S+ MiB of 1000.0 MiB \(\d+%\) at \S+, up \S+ MiB in \w.*, and the largest process was db \(pid 7, \S+ MiB\)\.$`, last.Note(true))
	}
}

func TestADyingProcessRemainsTheLargestWhileItsMemoryCounts(t *testing.T) {
	for _, rate := range []float64{1, 30} {
		last := play(t, scene{curve: ramp(20, 100, rate), diesAt: 90, lasts: time.Duration(62+80/rate) * time.Second}).last()
		require.Greater(t, last.Percent(), 95.0, rate)
		require.Equal(t, "db", last.Largest.Name, rate)
	}
}

func TestALeakInChunksKeepsGrowingBetweenThem(t *testing.T) {
	last := play(t, scene{curve: func(s float64) float64 { return 10 + 4*float64(int(s/30)) }, lasts: 625 * time.Second}).last()
	require.InDelta(t, 90, last.Percent(), 0.01)
	require.InDelta(t, time.Minute, last.Over, float64(2*time.Second))
}

func TestOnlyHighOrClimbingMemoryIsRunningOut(t *testing.T) {
	for name, c := range map[string]struct {
		curve curve
		lasts time.Duration
		note  string
	}{
		"low":                    {steady(23), time.Minute, "^$"},
		"high":                   {steady(93), time.Minute, "^Possibly out of memory: its memory had been 930.0 MiB .*not growing.*largest"},
		"low, climbing":          {ramp(20, 100, 30), 61500 * time.Millisecond, "^Probably"},
		"low, growing slowly":    {ramp(20, 100, 1), 100 * time.Second, "^$"},
		"one small allocation":   {ramp(60, 68, 1000), 61 * time.Second, "^$"},
		"a climb that has ended": {ramp(20, 70, 30), 66 * time.Second, "^$"},
		"high once":              {func(s float64) float64 { return max(30, 95-s) }, time.Minute, "^$"},
	} {
		require.Regexp(t, c.note, play(t, scene{curve: c.curve, lasts: c.lasts}).last().Note(true), name)
	}
}

func TestTheNoteInfersNothingWhereAnOOMKillWouldSpareCandor(t *testing.T) {
	at := time.Date(2026, 3, 1, 10, 2, 11, 0, time.UTC)
	require.Equal(t, "When last sampled, its memory had been 95.0 MiB of 100.0 MiB (95%), and not growing, since 10:02:11Z.",
		model.MemorySample{At: at, Used: 95 * mib, Limit: 100 * mib}.Note(false))
	require.Equal(t, "When last sampled, its memory was 60.0 MiB (no limit; the node has 100.0 MiB) at 10:02:11Z, up 10.0 MiB in 1m, and the largest process was a b (pid 7, 1.0 MiB).",
		model.MemorySample{At: at, Used: 60 * mib, NodeSize: 100 * mib, Grew: 10 * mib, Over: time.Minute, Largest: model.ProcessMemory{Name: "a\x1b\nb", PID: 7, Size: mib}}.Note(true))
	require.Empty(t, model.MemorySample{}.Note(true))
}

func TestFlatMemoryCostsLittle(t *testing.T) {
	for _, percent := range []float64{5, 93, 99} {
		jitter := func(s float64) float64 { return percent + 0.4*float64(int(s)%2) }
		s := play(t, scene{curve: jitter, lasts: time.Hour})
		require.Less(t, s.readings, int(time.Hour/idleInterval)+100)
		require.LessOrEqual(t, len(s.samples), 2, "nothing is written")
		require.LessOrEqual(t, s.searches, 1)
	}
}

func TestRestlessMemoryCostsABoundedAmount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s := play(t, scene{curve: func(float64) float64 { return 85 + 10*random.Float64() }, lasts: time.Minute})
	require.LessOrEqual(t, s.searches, 120, "a hundredth of the time")

	var trend trend
	for i := range 100_000 {
		used := uint64(i%1000*8 + random.IntN(1+i%700))
		trend.add(model.MemorySample{At: time.Unix(int64(i), 0), Used: used, Limit: 10_000})
		require.LessOrEqual(t, len(trend.beforeRises), 100)
		require.LessOrEqual(t, trend.sample.Grew, trend.sample.Used)
	}
}

func TestANewLimitCounts(t *testing.T) {
	var trend trend
	trend.add(model.MemorySample{At: time.Unix(1, 0), Used: 95, Limit: 100})
	require.True(t, trend.add(model.MemorySample{At: time.Unix(2, 0), Used: 95, Limit: 400}))
	require.False(t, trend.sample.RunningOut())
}

func TestOnlyAnOOMKillThatWasOutlivedIsDiscounted(t *testing.T) {
	for lasts, want := range map[time.Duration]uint64{64 * time.Second: 0, 75 * time.Second: 1} {
		require.Equal(t, want, play(t, scene{curve: steady(93), neighbour: time.Minute, lasts: lasts}).last().OutlivedOOMKills)
	}
}

func TestStopAtMemoryStopsALeakInTime(t *testing.T) {
	for _, c := range []struct{ stopAt, rate, by float64 }{{90, 0.01, 94.5}, {90, 1, 95}, {90, 10, 95}, {90, 25, 96}, {80, 1, 85}, {70, 20, 92}, {98, 0.1, 99}} {
		s := play(t, scene{curve: ramp(20, 100, c.rate), stopAt: c.stopAt, lasts: time.Duration(62+80/c.rate) * time.Second})
		require.NotEmpty(t, s.stoppedAt, c)
		require.Greater(t, s.stoppedAt[0], c.stopAt, c)
		require.Less(t, s.stoppedAt[0], c.by, c)
	}
}

func TestStopAtMemoryLeavesAServerThatFindsItsLevel(t *testing.T) {
	for name, s := range map[string]scene{
		"steady":               {curve: steady(93), stopAt: 80},
		"breathing":            {curve: func(s float64) float64 { return 92 + float64(int(s)%3) }, stopAt: 90},
		"filling a cache":      {curve: ramp(20, 93, 0.5), stopAt: 90},
		"a jump":               {curve: ramp(20, 93, 1e6), stopAt: 50},
		"one allocation":       {curve: ramp(20, 93, 100), stopAt: 80},
		"slowly, at its start": {curve: ramp(20, 97, 1), stopAt: 80, startsAt: 140 * time.Second},
		"growing, but below":   {curve: ramp(20, 89, 1), stopAt: 90},
		"the setting is off":   {curve: ramp(20, 99, 1)},
	} {
		s.lasts = 10 * time.Minute
		require.Empty(t, play(t, s).stoppedAt, name)
	}
}

// resizedTo changes the limit after half a minute.
func resizedTo(percent float64) curve {
	return func(seconds float64) float64 {
		if seconds < 30 {
			return 100
		}
		return percent
	}
}

func TestStopAtMemoryTakesNoResizeForGrowth(t *testing.T) {
	for name, s := range map[string]scene{
		"lowered":                  {curve: steady(85), resize: resizedTo(88)},
		"lowered from a low share": {curve: steady(50), resize: resizedTo(52)},
		"lowered bit by bit":       {curve: steady(70), resize: func(s float64) float64 { return max(72, 100-s) }},
		"lowered, and breathing":   {curve: func(s float64) float64 { return 82 + float64(int(s)%2) }, resize: resizedTo(88)},
		"raised":                   {curve: steady(97), resize: resizedTo(110)},
		"removed":                  {curve: ramp(85, 99, 1), resize: resizedTo(0)},
	} {
		s.stopAt, s.lasts = 80, 10*time.Minute
		require.Empty(t, play(t, s).stoppedAt, name)
	}
}

func TestStopAtMemoryStopsALeakAfterAResize(t *testing.T) {
	for name, c := range map[string]struct {
		scene
		after, by float64
	}{
		"lowered":         {scene{curve: ramp(85, 100, 0.1), resize: resizedTo(90)}, 86, 88},
		"lowered, fast":   {scene{curve: ramp(70, 100, 10), resize: resizedTo(80)}, 71, 79},
		"lowered mid-way": {scene{curve: func(s float64) float64 { return 81 + s/20 }, resize: resizedTo(87)}, 83.5, 85},
		"raised":          {scene{curve: ramp(90, 100, 0.1), resize: resizedTo(110)}, 94, 95},
	} {
		c.stopAt, c.lasts = 80, 3*time.Minute
		s := play(t, c.scene)
		require.NotEmpty(t, s.stoppedAt, name)
		require.Greater(t, s.stoppedAt[0], c.after, name)
		require.Less(t, s.stoppedAt[0], c.by, name)
	}
}

func TestAStopForGrowthGivesTheGrowth(t *testing.T) {
	// So near the limit, less than a step of growth is enough for a stop.
	s := play(t, scene{curve: ramp(99, 100, 0.01), stopAt: 90, lasts: 3 * time.Minute})
	require.NotEmpty(t, s.stoppedWith)
	require.Regexp(t, `^its memory was 994\.\d MiB .*, up 4\.\d MiB in .*largest process`, s.stoppedWith[0].String())
}

func TestTheLargestProcessIsOneOfThisContainer(t *testing.T) {
	dir := t.TempDir()
	for pid, p := range map[string]struct {
		name, cgroup string
		own, shared  int
	}{
		"self": {"candor", "/", 9000, 0}, "1": {"candor", "/", 20, 0}, "7": {"my db", "/", 30, 40},
		"8": {"worker", "/", 50, 0}, "9": {"sidecar", "/../other", 500, 0},
	} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, pid), 0o755))
		status := fmt.Appendf(nil, "Name:\t%s\nRssAnon:\t  %d kB\nRssFile:\t 999 kB\nRssShmem:\t  %d kB\n", p.name, p.own, p.shared)
		require.NoError(t, os.WriteFile(filepath.Join(dir, pid, "status"), status, 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(dir, pid, "cgroup"), []byte("0::"+p.cgroup+"\n"), 0o644))
	}
	require.Equal(t, model.ProcessMemory{Name: "my db", PID: 7, Size: 70 << 10}, procDir(dir).largest())
	require.Zero(t, procDir(dir).measure(99))
}
