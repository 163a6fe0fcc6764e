package supervisor

import "github.com/candor-init/candor/supervisor/internal/machine"

// watchMemory reads the cgroup, and begins to watch its count of OOM kills.
func (l *loop) watchMemory() {
	memory := l.cgroup
	if memory == nil {
		return
	}
	l.oomKills = memory.OOMKills()
	l.machine.Step(l.clock.Now(), machine.MemoryRead{Limit: memory.Limit()})
	seen := l.oomKills
	l.background.Go(func() {
		memory.Watch(seen, func() { l.post(oomCountRose{}) })
	})
}

// oomCountRose says that the kernel has killed a process of this container.
type oomCountRose struct{}

func (oomCountRose) deliverTo(l *loop) { l.countOOMKills() }

// countOOMKills tells the machine of the kills that it has not heard of.
func (l *loop) countOOMKills() {
	memory := l.cgroup
	if memory == nil {
		return
	}
	if kills := memory.OOMKills(); kills > l.oomKills {
		risen := kills - l.oomKills
		l.oomKills = kills
		l.recorder.AddOOMKills(risen)
		l.dispatch(machine.MemoryRead{Limit: memory.Limit(), Peak: memory.Peak(), Sample: l.sampling.beforeKill()})
		l.dispatch(machine.OOMKilled{Kills: risen})
	}
}
