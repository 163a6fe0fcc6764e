package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// Where only a script knows the data directory, candor cannot judge that before the start. So it
// judges the directory of each server that it finds, and the program is not ready until it has.

type (
	// Admit is the effect that asks whether a server may run on the directory that it uses.
	Admit struct {
		Run    RunID
		Server model.Process
	}
	// Admitted is the event that answers Admit.
	Admitted struct {
		Run     RunID
		PID     model.PID
		Refusal string // empty if it may
		// Shared means that another container's server runs there too.
		Shared bool
	}
)

func (Admit) effect() {}

func (m *Machine) askToAdmit(p *program, server model.Process) {
	if p.run.marksSetup() && p.undisturbed() {
		p.run.admitting = server.PID
		m.do(Admit{p.id, server})
	}
}

func (e Admitted) applyTo(m *Machine) {
	p := m.current(e.Run, starting, running)
	if p == nil {
		return
	}
	if p.run.admitting == e.PID {
		p.run.admitting = 0
	}
	if e.Refusal == "" {
		return
	}
	m.giveUpOn(p, exitcode.DataDir, e.Refusal)
	if e.Shared && p.run.Server(e.PID) != nil {
		m.do(Send{e.PID, syscall.SIGKILL}) // A clean shutdown would write a checkpoint into the other server's files.
	}
}
