package supervisor

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/memory"
)

// sampling is what the loop keeps of the container's memory samples.
type sampling struct {
	last model.MemorySample
	// crest is the last sample before the figure began to fall, as it does once an OOM kill has freed memory.
	crest model.MemorySample
}

// samplesMemory reports whether a sample would be of use. If not, an idle candor stays asleep.
func (l *loop) samplesMemory() bool {
	return l.cgroup != nil && (l.terminationLog.Enabled() || l.recorder.UsesDisk() || l.cfg.StopAtMemory > 0)
}

func (l *loop) startSampling() {
	l.warnIfStopAtMemoryIsIdle()
	if !l.samplesMemory() {
		return
	}
	l.background.Go(func() {
		killedTogether := l.cgroup.KillsTogether()
		memory.NewSampler(memory.SamplerOptions{
			Cgroup:         l.cgroup,
			KilledTogether: killedTogether,
			Changed:        func(sample model.MemorySample) { l.post(memorySampled{sample, killedTogether}) },
			StopAtPercent:  l.cfg.StopAtMemory,
			Started:        func() bool { return len(l.shared.Latest.Load().ProbeFailures(model.StartupProbe)) == 0 },
			Stop:           func(sample model.MemorySample) { l.post(memoryRunsOut{sample}) },
		}).Run(l.done)
	})
}

func (l *loop) warnIfStopAtMemoryIsIdle() {
	warn := func(why string) { l.log.Print(model.Warn, "", "--stop-at-memory has no effect, because "+why) }
	switch {
	case l.cfg.StopAtMemory == 0:
	case l.cgroup == nil:
		warn("the container's memory cgroup cannot be read; mount /proc and /sys/fs/cgroup")
	case l.cgroup.Limit() == 0:
		warn("the container has no memory limit; give it one")
	case !slices.ContainsFunc(l.programs.list, func(p *program) bool { return p.cfg.Main }):
		warn("it stops main programs, and there is none; mark the database as main")
	}
}

// memorySampled says that the container's memory, or what is known of it, has changed.
type memorySampled struct {
	sample         model.MemorySample
	killedTogether bool
}

func (m memorySampled) deliverTo(l *loop) {
	l.terminationLog.Sampled(m.sample, m.killedTogether)
	l.recorder.Sampled(m.sample)
	if s := &l.sampling; m.sample.Used > s.last.Used || m.sample.At.Equal(s.crest.At) {
		s.crest = m.sample
	}
	l.sampling.last = m.sample
}

// memoryRunsOut says that --stop-at-memory applies.
type memoryRunsOut struct{ sample model.MemorySample }

func (m memoryRunsOut) deliverTo(l *loop) {
	l.dispatch(machine.MemoryRead{Limit: m.sample.Limit, Sample: m.sample.String()})
	l.dispatch(machine.MemoryRunningOut{})
}

// beforeKill gives the figures that led up to an OOM kill which candor has outlived, or "" if the sampler missed them.
func (s sampling) beforeKill() string {
	if !s.crest.RunningOut() {
		return ""
	}
	return s.crest.String()
}
