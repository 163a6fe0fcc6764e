package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/stop"
)

// successorWait is how long a wrapper has to replace a server that has crashed, or a temporary one in a pid file.
const successorWait = 30 * time.Second

const serverEndedDetail = "its server has ended"

// serverState is what candor knows of the database's own process within one run.
type serverState uint8

const (
	serverUnseen   serverState = iota // none has been found, so the command stands for it
	serverFollowed                    // its pid is in run.Server
	serverDown                        // it has ended cleanly, as when a manager stops it
	serverCrashed                     // it has failed, and its wrapper may yet replace it
)

// serverWatch follows the server of one run, which a pid file names (here) or a search finds (search.go).
type serverWatch struct {
	state   serverState
	foundAt time.Time
	lastPID process.PID // of the process that is followed, or last was
	// missed is the failure of a daemon that no survey has seen (missed.go), until a successor is found.
	missed missedDaemon
	// belowWrapper means that the followed process was not candor's own child when it was found.
	belowWrapper bool
	// bornInStop means that the first server appeared only after its script had been signalled.
	bornInStop bool
	// answerAsked means that an AwaitAnswer has gone out for the present server.
	answerAsked bool
	// managed means that a manager, which is no mere script, stands above the server and may stop it on purpose.
	managed     bool
	crash       crash     // in the state serverCrashed
	successorBy time.Time // set while the run ends unless another server appears

	searchSince, searchUntil time.Time
	lookAgain                bool        // something has happened that is worth one more survey
	sentinel                 process.PID // see model.Server
	reset                    resetState
	stoppedForReset          bool // candor ends the run for the crash, which outlasts the state reset

	commandEndedAt time.Time
	daemonMissing  bool // the last survey showed nothing that could be the daemon
	daemonOverdue  bool // the command has long ended, and the pid file still names nothing
}

// keptDown reports whether a manager has stopped the server, which a restart of the container would not mend.
func (w *serverWatch) keptDown() bool { return w.state == serverDown && w.managed }

func (e ServerFound) applyTo(m *Machine) {
	if p := m.current(e.Run, starting, running, stopping, draining); p != nil {
		if p.mainLives() {
			m.log(model.Info, p, "the pid file names pid %d as %s", e.PID, p.cfg.Name)
		}
		m.followServer(p, e.PID, e.Group)
	}
}

func (m *Machine) followServer(p *program, pid, group process.PID) {
	r, w := p.run, &p.run.server
	// A process that is older than a daemon which has failed may be its launcher, and is no successor.
	if pid >= w.missed.PID {
		if w.state == serverCrashed && p.undisturbed() {
			m.countCrash(p, m.crashEnding(p), "Its wrapper has started it again")
		}
		w.missed = missedDaemon{}
	}
	w.bornInStop = w.state == serverUnseen && p.ending() && len(r.stop.Sent()) > 0
	r.Server, r.ServerGroup, r.Frozen = pid, group, r.Frozen && pid == r.Command
	w.state, w.lastPID, w.foundAt, w.successorBy = serverFollowed, pid, m.now, time.Time{}
	if p.cfg.Server.HangsIfStoppedEarly {
		r.ServerStartsUntil, w.answerAsked = m.now.Add(model.EarlyStopWait), false
	}
	if p.mainLives() {
		r.outcome.status = success
	}
}

// askForAnswer finds out, for a stop, when a server that has just started can take its signal.
func (m *Machine) askForAnswer(p *program) {
	if r := p.run; r.Server != 0 && m.now.Before(r.ServerStartsUntil) && !r.server.answerAsked {
		r.server.answerAsked = true
		m.do(AwaitAnswer{p.id, r.Server})
	}
}

func (e ServerAnswered) applyTo(m *Machine) {
	if p := m.current(e.Run, stopping, draining); p != nil && p.run.Server == e.PID {
		p.run.ServerStartsUntil = time.Time{}
	}
}

// loseServer takes note that the server has ended, and begins the search for another.
func (m *Machine) loseServer(p *program, next serverState) {
	r, w := p.run, &p.run.server
	r.Server, r.Frozen, r.HadServer = 0, false, true
	w.state, w.sentinel, w.reset = next, 0, noReset
	w.searchSince, w.searchUntil = m.now, m.now.Add(successorWait)
}

func (m *Machine) serverEnded(p *program, e Exited) {
	r, status := p.run, e.Status
	if r.Command == e.PID {
		r.Command = 0
	}
	if status.Unknown && r.outcome.status != success && m.now.Sub(r.server.commandEndedAt) < stop.RelayWindow {
		status = r.outcome.status // The wrapper has passed on what candor could not see.
	}
	m.loseServer(p, serverDown)
	// With a pid file the user has asked for the container to end with that process, once it has been ready.
	endsRun := p.state == stopping || p.cfg.PIDFile != "" && p.state == running
	if r.Command == 0 || endsRun && !p.serverIsTemporary() {
		r.ServerHasSpoken = true
		m.mainEnded(p, status)
	} else {
		ended := m.endThatCounts(p, Exited{PID: e.PID, Status: status})
		m.serverEndedUnderWrapper(p, ended.PID, ended.Status)
	}
}

func (m *Machine) serverEndedUnderWrapper(p *program, pid process.PID, status exitcode.Status) {
	r, w := p.run, &p.run.server
	p.forgetAnswers(serverEndedDetail)
	if p.cfg.PIDFile != "" {
		r.outcome.status, w.successorBy = status, m.now.Add(successorWait)
		m.log(model.Info, p, "pid %d from the pid file ended before it was ready; waiting %s for a successor", pid, human.Duration(successorWait))
	}
	// Before Linux 6.15 the status of another's child is unknown. Set-ups and managers stop their servers on purpose.
	benefitOfTheDoubt := status.Unknown && (!r.wasReady || w.managed || p.serverIsTemporary())
	switch {
	case !p.endsCleanly(status) && !benefitOfTheDoubt:
		m.serverCrashed(p, pid, status)
	case r.wasReady && p.cfg.PIDFile == "":
		m.log(model.Info, p, "the server of %s (pid %d) has shut down, and its wrapper still runs", p.cfg.Name, pid)
	}
}

// awaitServer ends a run in which no server will appear any more.
func (m *Machine) awaitServer(p *program) {
	r := p.run
	status := r.outcome.status
	switch {
	case r.Server != 0:
	case m.reached(r.server.successorBy) && r.server.state == serverCrashed:
		m.endWithCrash(p)
	case m.reached(r.server.successorBy):
		if p.undisturbed() && r.Command != 0 && (status == success || status.Unknown) {
			// The temporary server's clean exit must not pass for the whole run's.
			m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; if its set-up takes longer, drop --pid-file",
				human.Duration(successorWait), p.cfg.Name))
		}
		r.ServerHasSpoken = true
		m.mainEnded(p, status)
	case r.Command == 0 && (p.state == stopping || m.childless):
		m.mainEnded(p, status)
	case m.reached(p.daemonOverdueAt()):
		r.server.daemonOverdue = true
		m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; check that --pid-file is the path that %s writes", p.cfg.Name)
	}
}

// awaitsDaemon reports whether the command has ended well, and its daemon is still to appear in the pid file.
func (p *program) awaitsDaemon() bool { return p.mainLives() && p.run.Main() == 0 }

func (p *program) daemonOverdueAt() time.Time {
	if !p.awaitsDaemon() || p.run.server.daemonOverdue {
		return time.Time{}
	}
	return p.run.server.commandEndedAt.Add(successorWait)
}

// forgetAnswers makes the program unready until its checks pass again, as their last results are those of a server that is gone.
func (p *program) forgetAnswers(why string) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() {
			p.checks[i].last = model.Result{Detail: why}
		}
	}
}
