package machine

import (
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

func (p *program) stopAwaitsSetup() bool {
	return p.inStop() && p.run.stop.Stage() == stop.AwaitingSetup
}

// advanceSetupWait holds a stop back during a set-up, an entry point's creation of a new database, which a signal would leave half made.
// The stop goes on once the set-up is over, the command has ended, there proves to be no set-up, or half of --stop-timeout has passed.
func (m *Machine) advanceSetupWait(p *program) {
	r, s := p.run, p.run.startup
	if r.inFirstBoot() && r.CommandPID != 0 && (len(r.stop.SentSignals()) > 0 || r.stop.Stage() >= stop.Killing) {
		s.interrupted = true
	}
	switch {
	case !p.stopAwaitsSetup():
	case !r.inFirstBoot(), r.CommandPID == 0:
		r.stop.EndSetupWait()
	case m.reached(r.stop.HalfwayToKill()):
		m.abortSetupWait(p, "half of --stop-timeout has passed")
	case r.snapshotNeed != snapshotFresh, s.Stage() == server.ServerStarting, s.AwaitsFirstFile(m.now):
		// Keep waiting: for a new snapshot of the processes, for the real server to open its port, or to see whether a server
		// such as mongod writes a first file into the empty data directory. These waits are too brief to log.
	case s.Stage() == server.NoSetup:
		r.stop.EndSetupWait()
	case !s.waitLogged:
		s.waitLogged = true
		m.log(model.Warn, p, "the stop is waiting for the first-time set-up of %s to finish, "+
			"as cutting it short would leave the data half made. A second request, or half of --stop-timeout, ends the wait", s.dir)
		if p.cfg.Main && m.closing.request.received() {
			m.emit(StopBegan{Detail: r.triggerDetail + ", during the first-time set-up of " + s.dir, Requested: true})
		}
	}
}

// abortSetupWait lets a stop go on although the set-up may not have finished, and reports whether a stop was waiting.
func (m *Machine) abortSetupWait(p *program, why string) bool {
	if !p.inStop() || !p.run.inFirstBoot() {
		return false
	}
	p.run.startup.stopMayWait = false
	if !p.stopAwaitsSetup() {
		return false
	}
	if p.run.settingUp() {
		p.run.startup.interrupted = true
		m.log(model.Warn, p, "%s, so the stop no longer waits for the set-up of %s", why, p.run.startup.dir)
	}
	p.run.stop.EndSetupWait()
	return true
}
