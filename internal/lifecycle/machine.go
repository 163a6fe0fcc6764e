// Package lifecycle is candor's state machine. It takes events and the time and
// returns work; it does no I/O and reads no clock.
//
// An event only notes what happened. After it, advance compares what is wanted
// with what is, so a deadline or a next step is written once, whatever led to it.
package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// World is what the machine needs to know about its surroundings.
type World struct {
	Terminal   bool
	Kubernetes bool
}

// Machine is the state of one container.
type Machine struct {
	cfg      *model.Config
	world    World
	programs []*program
	strays   *program // at the very end, whatever no program owned
	closing  *closing
	finished bool

	childless bool
	abandoned bool        // some process outlasted KILL
	memory    *MemoryRead // nil until the cgroup has been read
	survey    survey

	now, wake time.Time
	effects   []Effect
	unchanged bool
}

// New returns a machine that starts its programs at the first Tick.
func New(cfg *model.Config, world World) *Machine {
	m := &Machine{cfg: cfg, world: world, childless: true}
	for i, p := range cfg.Programs {
		m.programs = append(m.programs, newProgram(i, p))
	}
	return m
}

// Step takes one event. The effects are valid until the next Step. If changed
// is false, Programs and Wake return what they did before.
func (m *Machine) Step(now time.Time, event Event) (effects []Effect, changed bool) {
	if m.finished {
		return nil, false
	}
	m.now, m.effects, m.unchanged = now, m.effects[:0], false
	event.applyTo(m)
	if !m.unchanged {
		m.advance()
	}
	return m.effects, !m.unchanged
}

// Wake returns when the machine needs a Tick, or the zero time for never.
func (m *Machine) Wake() time.Time { return m.wake }

func (Tick) applyTo(*Machine) {}

// advance repeats until nothing more follows, as one program's step may allow another's.
func (m *Machine) advance() {
	for done := -1; done != len(m.effects) && !m.finished; {
		done, m.wake = len(m.effects), time.Time{}
		m.watchSurvey()
		for _, p := range m.all() {
			m.advanceProgram(p)
		}
		m.closeIfHopeless()
		if m.closing != nil {
			m.advanceClosing()
		} else {
			m.startNext()
		}
	}
}

func (m *Machine) advanceProgram(p *program) {
	if p.phase == active {
		m.awaitDatabase(p)
	}
	if p.phase == active {
		m.watchOOM(p)
	}
	if p.phase == active && p.stop == nil {
		m.watchHealth(p)
	}
	if p.live() && p.stop != nil {
		m.advanceStop(p)
	}
}

func (m *Machine) all() []*program {
	if m.strays != nil {
		return []*program{m.strays} // the others are over by then
	}
	return m.programs
}

// due reports whether a time has come, and asks for a Tick if not. The zero time never comes.
func (m *Machine) due(t time.Time) bool {
	if t.IsZero() {
		return false
	}
	if t.After(m.now) && (m.wake.IsZero() || t.Before(m.wake)) {
		m.wake = t
	}
	return !t.After(m.now)
}

// limit is when a timeout that began at start runs out; never, if it is 0.
func limit(start time.Time, timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return start.Add(timeout)
}

func (m *Machine) do(effect Effect) { m.effects = append(m.effects, effect) }

func (m *Machine) log(level model.Level, p *program, format string, args ...any) {
	line := Log{Level: level, Text: fmt.Sprintf(format, args...)}
	if p != nil {
		line.Program = p.cfg.Name
	}
	m.do(line)
}
