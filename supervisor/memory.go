package supervisor

import (
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/memory"
)

// memoryState is what the supervisor remembers of the container's memory.
type memoryState struct {
	oomKills   uint64 // the cgroup's count of OOM kills when it was last read
	lastSample model.MemorySample
	// peak is the latest sample in which usage had risen. After an OOM kill has freed memory, it still shows the usage before the kill.
	peak model.MemorySample
}

// watchOOMKills gives the state machine the memory limit, and begins to watch the cgroup's count of OOM kills.
func (l *loop) watchOOMKills() {
	if l.cgroup == nil {
		return
	}
	kills := l.cgroup.OOMKills()
	l.memory.oomKills = kills
	l.machine.Step(l.clock.Now(), machine.MemoryRead{Limit: l.cgroup.Limit()})
	l.background.Go(func() {
		l.cgroup.WatchOOMKills(kills, func() { l.post(l.countOOMKills) })
	})
}

// countOOMKills reports any OOM kills since the last call to the state machine, and to l.recorder, which totals them across containers.
func (l *loop) countOOMKills() {
	if l.cgroup == nil {
		return
	}
	total := l.cgroup.OOMKills()
	if total <= l.memory.oomKills {
		return
	}
	kills := total - l.memory.oomKills
	l.memory.oomKills = total
	l.recorder.AddOOMKills(kills)
	figures := machine.MemoryRead{Limit: l.cgroup.Limit(), Peak: l.cgroup.Peak()}
	// Put the peak into the message about the kill only if usage was high or rising fast. A low, steady figure explains nothing.
	if l.memory.peak.RunningOut() {
		figures.Detail = l.memory.peak.String()
	}
	l.dispatch(figures)
	l.dispatch(machine.OOMKilled{Kills: kills})
}

// samplesMemory reports whether memory usage must be sampled: for --stop-at-memory, or to leave the last figure on disk (in the termination
// log or the state directory) in case an OOM kill takes candor too. If not, an idle candor need not wake up.
func (l *loop) samplesMemory() bool {
	return l.cgroup != nil && (l.terminationLog.Enabled() || l.recorder.UsesDisk() || l.cfg.StopAtMemory > 0)
}

func (l *loop) startMemorySampler() {
	l.warnIfStopAtMemoryHasNoEffect()
	if !l.samplesMemory() {
		return
	}
	l.background.Go(func() {
		oomKillsCandor := l.cgroup.KillsTogether()
		memory.NewSampler(memory.SamplerOptions{
			Cgroup:         l.cgroup,
			KilledTogether: oomKillsCandor,
			Changed:        func(sample model.MemorySample) { l.post(func() { l.recordSample(sample, oomKillsCandor) }) },
			StopAtPercent:  l.cfg.StopAtMemory,
			Started:        func() bool { return len(l.shared.Latest.Load().ProbeFailures(model.StartupProbe)) == 0 },
			Stop:           func(sample model.MemorySample) { l.post(func() { l.stopAtMemory(sample) }) },
		}).Run(l.done)
	})
}

func (l *loop) warnIfStopAtMemoryHasNoEffect() {
	warn := func(why string) { l.log.Print(model.Warn, "", "--stop-at-memory has no effect, because "+why) }
	switch {
	case l.cfg.StopAtMemory == 0:
	case l.cgroup == nil:
		warn("the container's memory cgroup cannot be read; mount /proc and /sys/fs/cgroup")
	case l.cgroup.Limit() == 0:
		warn("the container has no memory limit; give it one")
	case len(l.programs.mainNames()) == 0:
		warn("it stops main programs, and there is none; mark the database as main")
	}
}

func (l *loop) recordSample(sample model.MemorySample, oomKillsCandor bool) {
	l.terminationLog.SetMemorySample(sample, oomKillsCandor)
	l.recorder.SetMemorySample(sample)
	if sample.Used > l.memory.lastSample.Used || sample.At.Equal(l.memory.peak.At) {
		l.memory.peak = sample
	}
	l.memory.lastSample = sample
}

// stopAtMemory tells the state machine that usage has reached --stop-at-memory.
func (l *loop) stopAtMemory(sample model.MemorySample) {
	l.dispatch(machine.MemoryRead{Limit: sample.Limit, Detail: sample.String()})
	l.dispatch(machine.MemoryRunningOut{})
}
