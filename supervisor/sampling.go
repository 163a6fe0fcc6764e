package supervisor

import (
	"slices"

	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/memwatch"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
)

// sampling is what the loop keeps of the container's memory samples.
type sampling struct {
	last memwatch.Sample
	// crest is the last sample before the figure began to fall, as it does once an OOM kill has freed memory.
	crest memwatch.Sample
}

// samplesMemory reports whether a sample would be of use. If not, an idle candor stays asleep.
func (l *loop) samplesMemory() bool {
	return l.shared.Memory != nil && (l.terminationLog.Enabled() || l.recorder.UsesDisk() || l.cfg.StopAtMemory > 0)
}

func (l *loop) startSampling() {
	l.warnIfStopAtMemoryIsIdle()
	if !l.samplesMemory() {
		return
	}
	l.background.Go(func() {
		killedTogether := l.shared.Memory.KillsTogether()
		memwatch.New(memwatch.Options{
			Cgroup:         l.shared.Memory,
			KilledTogether: killedTogether,
			Changed:        func(sample memwatch.Sample) { l.post(memorySampled{sample, killedTogether}) },
			StopAtPercent:  l.cfg.StopAtMemory,
			Started:        func() bool { return len(l.shared.Snapshot.Load().Objections(status.Startup)) == 0 },
			Stop:           func(sample memwatch.Sample) { l.post(memoryRunsOut{sample}) },
		}).Run(l.done)
	})
}

func (l *loop) warnIfStopAtMemoryIsIdle() {
	warn := func(why string) { l.log.Print(model.Warn, "", "--stop-at-memory has no effect, because "+why) }
	switch {
	case l.cfg.StopAtMemory == 0:
	case l.shared.Memory == nil:
		warn("the container's memory cgroup cannot be read; mount /proc and /sys/fs/cgroup")
	case l.shared.Memory.Limit() == 0:
		warn("the container has no memory limit; give it one")
	case !slices.ContainsFunc(l.programs.list, func(p *program) bool { return p.cfg.Main }):
		warn("it stops main programs, and there is none; mark the database as main")
	}
}

// memorySampled says that the container's memory, or what is known of it, has changed.
type memorySampled struct {
	sample         memwatch.Sample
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
type memoryRunsOut struct{ sample memwatch.Sample }

func (m memoryRunsOut) deliverTo(l *loop) {
	l.dispatch(lifecycle.MemoryRead{Limit: m.sample.Limit, Sample: m.sample.String()})
	l.dispatch(lifecycle.MemoryRunningOut{})
}

// beforeKill gives the figures that led up to an OOM kill which candor has outlived, or "" if the sampler missed them.
func (s sampling) beforeKill() string {
	if !s.crest.RunningOut() {
		return ""
	}
	return s.crest.String()
}
