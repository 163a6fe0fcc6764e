package machine

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// Environment describes where the container runs.
type Environment struct {
	Terminal   bool // candor is attached to a terminal, so a person is probably using it
	Kubernetes bool
}

// Machine is the state machine for one container. It does no I/O: Step takes an event and returns effects, which the caller carries out.
type Machine struct {
	cfg *model.Config
	env Environment

	programs []*program // in start order
	byID     map[int]*program
	byName   map[string]*program
	nextID   int

	phase   phase
	closing closingState // how the container is ending; set from the phase closingDown on

	childless     bool        // candor has no child process
	hasUnkillable bool        // some process has survived SIGKILL
	memory        *MemoryRead // the cgroup's memory limit and peak use; nil until they have been read
	snapshot      snapshotState
	wakeAt        time.Time // when the next Tick is needed; zero for never

	// These fields are valid only during one Step.
	now       time.Time
	effects   []Effect
	unchanged bool // set by an event that changes no state or deadline, such as an orphan's exit, so that Step skips advance
}

// New returns a machine that starts its programs at the first Tick, the event which says only that time has passed.
// Each program's id is its index in cfg.Programs.
func New(cfg *model.Config, env Environment) *Machine {
	m := &Machine{cfg: cfg, env: env, childless: true, byID: map[int]*program{}, byName: map[string]*program{}}
	m.snapshot.at = time.Unix(0, 0)
	for i, p := range cfg.Programs {
		m.insertProgram(i, p)
	}
	return m
}

// Step applies one event. The effects are valid until the next Step.
// If changed is false, the programs' status and the time of the next Tick are as they were.
func (m *Machine) Step(now time.Time, event Event) (effects []Effect, changed bool) {
	if m.phase == finished {
		return nil, false
	}
	m.now, m.effects, m.unchanged = now, m.effects[:0], false
	event.applyTo(m)
	if !m.unchanged {
		m.advance()
		m.requestSnapshotIfDue()
		m.wakeAt = m.nextDeadline()
	}
	return m.effects, !m.unchanged
}

// NextTickAt returns when the machine needs a Tick, or the zero time for never.
func (m *Machine) NextTickAt() time.Time { return m.wakeAt }

func (Tick) applyTo(*Machine) {}

// maxPassesPerProgram bounds advance. It is far more changes of state than one program can go through within one Step.
const maxPassesPerProgram = 50

// advance does all that is due. It repeats until a pass adds no effect, as one program's transition may allow another's.
func (m *Machine) advance() {
	m.timeOutSnapshot()
	for pass, effectsBefore := 0, -1; effectsBefore != len(m.effects) && m.phase != finished; pass++ {
		if pass > maxPassesPerProgram*(1+len(m.programs)) {
			// An endless loop here would fill the container's memory with effects, whereas Step's caller recovers from a panic.
			panic("the state machine does not come to rest")
		}
		effectsBefore = len(m.effects)
		for _, p := range m.programs {
			m.advanceProgram(p)
		}
		m.advanceContainer()
	}
}

func (m *Machine) advanceProgram(p *program) {
	if p.active() {
		m.handleServerExits(p)
	}
	switch p.state {
	case starting:
		m.advanceStarting(p)
	case running:
		m.stopIfRecovered(p)
		if p.state == running {
			m.stopIfUnhealthy(p)
		}
	case stopping, draining:
		m.advanceStop(p)
	}
}

func (m *Machine) advanceContainer() {
	if m.phase == open {
		m.closeIfAllDown()
	}
	switch m.phase {
	case open:
		m.startNext()
	case closingDown:
		m.stopPrograms()
	case sweeping:
		m.advanceSweep()
	}
}

// nextDeadline returns the first time at which advance may have something to do with no new event.
func (m *Machine) nextDeadline() time.Time {
	next := model.NextDeadline{Now: m.now}
	switch m.phase {
	case closingDown:
		next.Add(m.stopAllAt(), m.nonMainDeadline())
	case sweeping:
		m.closing.sweep.AddDeadlines(&next)
	case finished:
		return time.Time{}
	}
	next.Add(m.nextSnapshotAt(), m.snapshot.deadline())
	for _, p := range m.programs {
		if p.hasRun() {
			next.Add(p.run.oomKill.recheckAt)
		}
		if p.active() {
			next.Add(p.replacementDeadline(), p.daemonDeadline())
		}
		switch p.state {
		case backoff:
			next.Add(p.restartAt)
		case starting:
			next.Add(p.earliestReady(), p.startDeadline())
		case running:
			next.Add(p.frozenDeadline(), p.run.reset.recoveryDeadline())
		case stopping, draining:
			p.run.stop.AddDeadlines(&next)
			next.Add(p.decideAt())
		}
	}
	return next.Earliest
}

func (m *Machine) reached(deadline time.Time) bool { return model.Reached(m.now, deadline) }

func (m *Machine) emit(effect Effect) { m.effects = append(m.effects, effect) }

// log emits a line about a program, or about the whole container if p is nil.
func (m *Machine) log(level model.Level, p *program, format string, args ...any) {
	line := Log{Level: level, Text: fmt.Sprintf(format, args...)}
	if p != nil {
		line.Program = p.cfg.Name
	}
	m.emit(line)
}
