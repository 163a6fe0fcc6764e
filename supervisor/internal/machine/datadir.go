package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// validateDataDir asks the driver whether a newly found server may use its data directory, and keeps the program unready meanwhile.
// This cannot always be done before the start, because sometimes only the entry point's script knows the directory.
func (m *Machine) validateDataDir(p *program, server model.Process) {
	if p.run.marksSetup() && p.active() {
		p.run.validating = server.PID
		m.emit(ValidateDataDir{p.id, server})
	}
}

func (e DataDirValidated) applyTo(m *Machine) {
	p := m.programIn(e.Run, starting, running)
	if p == nil {
		return
	}
	if p.run.validating == e.PID {
		p.run.validating = 0
	}
	if e.Refusal == "" {
		return
	}
	m.stopForFailure(p, exitcode.DataDir, e.Refusal)
	if e.Shared && p.run.IsServer(e.PID) {
		m.emit(Send{e.PID, syscall.SIGKILL}) // A clean shutdown would write a checkpoint into the other server's files.
	}
}
