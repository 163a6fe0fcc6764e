package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// validateDataDir asks the loop whether a newly found server may use its data directory, and keeps the program unready meanwhile.
// The check before the spawn is not enough, because sometimes only the entry point's script knows which directory that is.
func (m *Machine) validateDataDir(p *program, server model.Process) {
	if p.run.writesSetupMarker() && p.active() {
		p.run.validatingPID = server.PID
		m.emit(ValidateDataDir{p.id, server})
	}
}

func (e DataDirValidated) applyTo(m *Machine) {
	p := m.programIn(e.Run, starting, running)
	if p == nil {
		return
	}
	if p.run.validatingPID == e.PID {
		p.run.validatingPID = 0
	}
	if e.Refusal == "" {
		return
	}
	m.stopForFailure(p, exitcode.DataDir, e.Refusal)
	if e.Shared && p.run.IsServer(e.PID) {
		m.emit(Send{e.PID, syscall.SIGKILL}) // A clean shutdown would write a checkpoint into the other server's files.
	}
}
