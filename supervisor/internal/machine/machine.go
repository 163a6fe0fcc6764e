package machine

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
	cfg   *model.Config
	world World

	programs []*program // in start order
	byID     map[int]*program
	byName   map[string]*program
	nextID   int

	phase   phase
	closing closing // from the phase closingDown on

	childless bool
	abandoned bool        // some process has outlasted KILL
	memory    *MemoryRead // nil until the cgroup has been read
	survey    survey
	wake      time.Time

	// These belong to the present Step.
	now       time.Time
	effects   []Effect
	unchanged bool // set by an event that cannot have made anything due
}

// New returns a machine that starts its programs at the first Tick. Their ids are their positions in cfg.
func New(cfg *model.Config, world World) *Machine {
	m := &Machine{cfg: cfg, world: world, childless: true, byID: map[int]*program{}, byName: map[string]*program{}}
	m.survey.at = time.Unix(0, 0)
	for _, p := range cfg.Programs {
		m.add(p)
	}
	return m
}

// Step takes one event. The effects are valid until the next Step. If changed
// is false, Programs and Wake return what they did before.
func (m *Machine) Step(now time.Time, event Event) (effects []Effect, changed bool) {
	if m.phase == finished {
		return nil, false
	}
	m.now, m.effects, m.unchanged = now, m.effects[:0], false
	event.applyTo(m)
	if !m.unchanged {
		m.advance()
		m.askForSurvey()
		m.wake = m.nextDeadline()
	}
	return m.effects, !m.unchanged
}

// Wake returns when the machine needs a Tick, or the zero time for never.
func (m *Machine) Wake() time.Time { return m.wake }

func (Tick) applyTo(*Machine) {}

// mostPassesPerProgram is far more moves than a program can make with no answer from the driver.
const mostPassesPerProgram = 50

// advance repeats until nothing more follows, as one program's step may allow another's.
func (m *Machine) advance() {
	m.watchSurvey()
	for pass, done := 0, -1; done != len(m.effects) && m.phase != finished; pass++ {
		if pass > mostPassesPerProgram*(1+len(m.programs)) {
			// Spinning would use up the container's memory, whereas the driver survives a panic.
			panic("the state machine does not come to rest")
		}
		done = len(m.effects)
		for _, p := range m.programs {
			m.advanceProgram(p)
		}
		m.advanceContainer()
	}
}

func (m *Machine) advanceProgram(p *program) {
	if p.undisturbed() {
		m.watchServers(p)
	}
	switch p.state {
	case starting:
		m.awaitReadiness(p)
	case running:
		m.awaitRecovery(p)
		if p.state == running {
			m.watchLiveness(p)
		}
	case stopping, draining:
		m.advanceStop(p)
	}
}

// nextDeadline returns the first time at which advance may have something to do with no new event.
func (m *Machine) nextDeadline() time.Time {
	if m.phase == finished {
		return time.Time{}
	}
	next := model.NextDeadline{Now: m.now}
	next.Add(m.nextSurveyAt(), m.survey.hungAt())
	m.closingDeadlines(&next)
	for _, p := range m.programs {
		if p.hasProcesses() {
			next.Add(p.run.oom.settleAt)
		}
		if p.undisturbed() {
			next.Add(p.successorDeadline(), p.daemonOverdueAt())
		}
		switch p.state {
		case backoff:
			next.Add(p.restartAt)
		case starting:
			next.Add(p.earliestReady(), p.startDeadline())
		case running:
			next.Add(p.frozenTooLongAt(), p.run.reset.recoveryDeadline())
		case stopping, draining:
			p.run.stop.Deadlines(&next)
			next.Add(p.concludeAt())
		}
	}
	return next.Earliest
}

func (m *Machine) reached(deadline time.Time) bool { return model.Reached(m.now, deadline) }

func (m *Machine) do(effect Effect) { m.effects = append(m.effects, effect) }

// log adds a line about a program, or about the whole container if p is nil.
func (m *Machine) log(level model.Level, p *program, format string, args ...any) {
	line := Log{Level: level, Text: fmt.Sprintf(format, args...)}
	if p != nil {
		line.Program = p.cfg.Name
	}
	m.do(line)
}
