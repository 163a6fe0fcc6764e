package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// A front end may add and remove programs while the container runs. Each request
// is carried out whole or not at all, and disturbs no other program.
type (
	// AddPrograms puts programs into the start order, ahead of the one named Before, or else last.
	AddPrograms struct {
		Ticket   Ticket
		Programs []*model.Program
		Before   string
	}
	// RemovePrograms forgets programs that are held or have exited.
	RemovePrograms struct {
		Ticket Ticket
		Names  []string
	}

	// Added tells the driver of a new program, before any effect that concerns it.
	Added struct {
		ID, Position int
		Program      *model.Program
	}
	// Removed says that no further effect will concern a program.
	Removed struct{ ID int }
)

func (Added) effect()   {}
func (Removed) effect() {}

func (e AddPrograms) applyTo(m *Machine) {
	if m.phase != open {
		m.do(Reply{Ticket: e.Ticket, Problem: "the container is ending, so it takes no more programs"})
		return
	}
	for _, cfg := range e.Programs {
		if m.byName[cfg.Name] != nil {
			m.do(Reply{Ticket: e.Ticket, Problem: "there is a program " + cfg.Name + " already; remove that first"})
			return
		}
	}
	position := slices.Index(m.programs, m.byName[e.Before])
	if position < 0 {
		position = len(m.programs)
	}
	later := slices.Clone(m.programs[position:])
	m.programs = m.programs[:position]
	for _, cfg := range e.Programs {
		m.do(Added{ID: m.nextID, Position: len(m.programs), Program: cfg})
		m.add(cfg)
	}
	m.programs = append(m.programs, later...)
	m.do(Reply{Ticket: e.Ticket})
}

func (e RemovePrograms) applyTo(m *Machine) {
	if m.phase != open {
		m.do(Reply{Ticket: e.Ticket, Problem: "the container is ending, so its programs stay as they are"})
		return
	}
	for _, name := range e.Names {
		if p := m.byName[name]; p == nil || p.state != held && p.state != exited {
			m.do(Reply{Ticket: e.Ticket, Problem: name + " is not a program that has stopped; stop it first"})
			return
		}
	}
	for _, name := range e.Names {
		if p := m.byName[name]; p != nil {
			delete(m.byName, name)
			delete(m.byID, p.id.Program)
			m.do(Removed{p.id.Program})
		}
	}
	m.programs = slices.DeleteFunc(m.programs, func(p *program) bool { return m.byName[p.cfg.Name] == nil })
	// An update removes a program before it adds the replacement. Earlier failures
	// must not end the container in between, although nothing runs for a moment.
	for _, p := range m.programs {
		p.outlived = p.last
	}
	m.do(Reply{Ticket: e.Ticket})
}
