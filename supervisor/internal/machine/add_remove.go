package machine

import "slices"

// A front end, such as candor's stand-in for supervisord, may add and remove programs while the container runs.
// Each request is carried out whole or not at all, and disturbs no other program.

func (e AddPrograms) applyTo(m *Machine) {
	if m.phase != open {
		m.reject(e.Ticket, "the container is ending, so it takes no more programs")
		return
	}
	for _, cfg := range e.Programs {
		if m.byName[cfg.Name] != nil {
			m.reject(e.Ticket, "there is a program "+cfg.Name+" already; remove that first")
			return
		}
	}
	position := slices.Index(m.programs, m.byName[e.Before])
	if position < 0 {
		position = len(m.programs)
	}
	for i, cfg := range e.Programs {
		m.emit(ProgramAdded{ID: m.nextID, Position: position + i, Program: cfg})
		m.insertProgram(position+i, cfg)
	}
	m.emit(Reply{Ticket: e.Ticket})
}

func (e RemovePrograms) applyTo(m *Machine) {
	if m.phase != open {
		m.reject(e.Ticket, "the container is ending, so its programs stay as they are")
		return
	}
	for _, name := range e.Names {
		if p := m.byName[name]; p == nil || p.state != held && p.state != exited {
			m.reject(e.Ticket, name+" is not a program that has stopped; stop it first")
			return
		}
	}
	for _, name := range e.Names {
		if p := m.byName[name]; p != nil {
			delete(m.byName, name)
			delete(m.byID, p.id.Program)
			m.emit(ProgramRemoved{p.id.Program})
		}
	}
	m.programs = slices.DeleteFunc(m.programs, func(p *program) bool { return m.byName[p.cfg.Name] == nil })
	// `supervisorctl update` removes a program before it adds the replacement. In between, every remaining program may be down, which makes
	// closeIfAllDown end the container if one of them has failed. So mark their failures so far as not counting.
	for _, p := range m.programs {
		p.ignoredEnding = p.lastEnding
	}
	m.emit(Reply{Ticket: e.Ticket})
}
