package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// validateDataDir asks the supervisor's event loop, which does the I/O, whether a newly found server may use its data directory: another
// container may have locked it, or the database there may be half created. The program stays unready until the answer. The same check
// before the program starts is not enough, because sometimes only the entry point's script knows which directory that is.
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
		m.emit(Send{e.PID, syscall.SIGKILL}) // Another container's server uses these files; a clean shutdown would write to them.
	}
}
