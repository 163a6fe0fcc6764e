package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

const (
	// leftoverGrace is how long a leftover has to end by itself before it is signalled.
	leftoverGrace = 200 * time.Millisecond
	// wrapperGrace replaces it for a wrapper, which may have the server's status to pass on, and for the helpers of one that is at work.
	wrapperGrace = 2 * time.Second
	// mostKillsLogged keeps a crowd of leftovers from filling the log.
	mostKillsLogged = 5
)

// drain is the second half of a stop, after the main process has ended.
type drain struct {
	since    time.Time // zero while the main process lives; then its end, or that of the last server
	workedAt time.Time // when a shell or wrapper was last seen to work on its signal; --leftover-timeout runs from here
	restarts int       // of a server, by a wrapper that the stop has not ended
	// commandCaught means that the command had a handler for its signal.
	commandCaught bool
	signalled     bool // some process has been, since the main one ended
	emptySurveys  int  // in a row
	allDeaf       bool // the last survey showed only processes that ignore TERM
	kills         int
	remarked      bool
}

func (s *Stop) draining() bool { return !s.drain.since.IsZero() }

// MainEnded begins the second half of the stop.
func (s *Stop) MainEnded() {
	s.thaw()
	s.drain.since, s.drain.workedAt, s.surveyOutdated = s.world.Now(), s.world.Now(), true
}

// Ended forgets a process, whose pid may now be reused. The machine still lists it in Processes.
func (s *Stop) Ended(pid model.PID, status exitcode.Status) {
	r := s.recipient(pid)
	if pid == s.processes.Command {
		s.drain.commandCaught = r.caught
	}
	if pid == s.turn.wrapper && slices.Contains(s.sent, status.Signal) {
		s.turn.mayHavePassedOn = false // It has died of the signal.
	}
	if s.draining() && s.processes.Server(pid) != nil {
		s.MainEnded() // The others' time begins now.
		if !r.old {
			s.drain.restarts++
		}
	}
	delete(s.recipients, pid)
}

// stopLeftovers signals candor's own children, and leaves each to stop its own.
func (s *Stop) stopLeftovers(tree []model.Process) {
	seemedAllDeaf := s.drain.allDeaf
	s.drain.allDeaf = false
	// The news of a server's end may be slower than that of its wrapper's, so it has the grace too.
	if s.plan.Origin != Itself || s.since(s.began) >= leftoverGrace {
		s.signalServers(tree)
	}
	if slices.ContainsFunc(s.processes.Servers, func(server Server) bool { return s.recipient(server.PID).old }) {
		return // It may need its log reader, and any other helper.
	}
	s.noteWork(tree)
	// After a request, --leftover-timeout ends only what has no more to do. Else it is one of the limits.
	overdue := s.plan.Origin != Itself && s.since(s.drain.workedAt) >= s.plan.LeftoverTimeout
	s.drain.allDeaf = overdue && slices.ContainsFunc(tree, alive) && !slices.ContainsFunc(tree, s.mayBeStopping)
	if s.drain.allDeaf {
		if seemedAllDeaf { // As with an empty tree, it takes two surveys to be sure that none was missed.
			s.killDeaf(tree)
		}
		return
	}
	s.stopChildren(tree)
	for _, p := range slices.Backward(tree) {
		if s.holdsUpShell(p, overdue) && s.offer(p, syscall.SIGTERM) {
			s.drain.workedAt = s.world.Now() // The trap has yet to run.
			if overdue && !p.OnlyWaits() {
				s.world.Log(model.Warn, "sending TERM to %s (pid %d), as the shell above it has not ended; if it needs longer, raise --leftover-timeout", p.Name, p.PID)
			}
		}
	}
	// One further server may belong to a last job, but a script that starts yet another is a loop that TERM does not end.
	if overdue && s.since(s.drain.workedAt) >= s.plan.LeftoverTimeout || s.drain.restarts > 0 && len(s.processes.Servers) > 0 {
		for _, p := range tree {
			s.giveUpOn(p, overdue)
		}
	}
}

// noteWork looks for shells and wrappers that are acting on their signal. Only work other than sleep gains them time.
func (s *Stop) noteWork(tree []model.Process) {
	for _, p := range tree {
		r, parent := s.recipient(p.PID), s.recipient(p.Parent)
		if p.PID == p.Root || !alive(p) || isLogReader(p) || s.processes.Server(p.PID) != nil {
			continue
		}
		belowWrapper := s.turn.wrapper != 0 && s.isWrapper(p.Parent)
		acting := belowWrapper || parent.launcher && !parent.ignored
		if belowWrapper && s.isNewCommand(p) {
			s.turn.busyAt = s.world.Now()
		}
		atWork := acting && (s.isNewCommand(p) || r.step > 0 && !r.ignored && !p.Launcher)
		if atWork && !p.OnlyWaits() {
			s.drain.workedAt = s.world.Now()
		}
		// A trap that has stopped the server may also be waiting for a helper that it has signalled.
		if atWork || p.Parent == s.turn.wrapper && !s.turn.passedOver && !p.OnlyWaits() {
			parent.busyAt = s.world.Now()
		}
	}
}

// isLogReader leaves out cat, which scripts also use to wait.
func isLogReader(p model.Process) bool { return model.IsLogFilter(p.Name) && p.Name != "cat" }

// mayBeStopping is false for a process that no stop signal has reached or can.
func (s *Stop) mayBeStopping(p model.Process) bool {
	r := s.recipient(p.PID)
	return alive(p) && (!p.Ignored.Has(syscall.SIGTERM) || !p.Ignored.Has(s.signal()) || r.step > 0 && !r.ignored || s.processes.Server(p.PID) != nil)
}

func (s *Stop) stopChildren(tree []model.Process) {
	wrapper, wrapperLives := find(tree, s.turn.wrapper)
	// In `db | tee`, ending tee first would end the database by SIGPIPE.
	writerLives := slices.ContainsFunc(tree, func(p model.Process) bool { return p.PID == p.Root && !p.ReadsPipe })
	for _, p := range tree {
		if p.PID != p.Root || !alive(p) || s.processes.Server(p.PID) != nil || wrapperLives && p.PID == wrapper.Root && p.PID != wrapper.PID {
			continue
		}
		r := s.recipient(p.PID)
		if r.waitsSince.IsZero() || p.ReadsPipe && writerLives && r.step == 0 {
			r.waitsSince = s.world.Now()
		}
		// A backup in a wrapper's trap may go through a daemon, such as a tunnel.
		mayBeNeeded := wrapperLives && s.since(s.turn.busyAt) < wrapperGrace
		if !mayBeNeeded && s.since(r.waitsSince) >= s.graceOf(p, tree) {
			s.signalChild(p)
		}
	}
}

func (s *Stop) graceOf(p model.Process, tree []model.Process) time.Duration {
	inLoop := len(s.processes.Servers) > 0 || slices.ContainsFunc(tree, func(child model.Process) bool { return child.Root == p.PID && child.OnlyWaits() })
	switch {
	case s.recipient(p.PID).likelyServer && s.turn.mayHavePassedOn && !s.plan.Repeatable && !s.scriptSawToOne(tree):
		return turnTimeout
	case s.isWrapper(p.PID) && s.plan.Origin != Itself && !inLoop:
		return wrapperGrace
	}
	return leftoverGrace
}

// scriptSawToOne reports whether a likely server is gone, which shows that its script has done more than pass its signal on and leave.
func (s *Stop) scriptSawToOne(tree []model.Process) bool {
	for pid, r := range s.recipients {
		if _, lives := find(tree, pid); r.likelyServer && !lives {
			return true
		}
	}
	return false
}

// signalChild gives the stop signal to what may be the database, and TERM to all else.
func (s *Stop) signalChild(p model.Process) {
	sig, r := s.safeSignal(), s.recipient(p.PID)
	if p.Ignored.Has(sig) || p.Launcher || s.processes.HadServer {
		sig = syscall.SIGTERM
	}
	if sig != s.signal() && r.step > 0 {
		r.step = s.step // It has had its TERM at an earlier step.
	}
	if s.offer(p, sig) && s.plan.Completed != "" && !s.drain.remarked {
		s.drain.remarked = true
		s.world.Log(model.Warn, "%s but left %s (pid %d) running, which is stopped now. If that is the database, "+
			"keep it in the foreground or name its --pid-file", s.plan.Completed, p.Name, p.PID)
	}
}

// holdsUpShell reports whether a command keeps a shell from ending, as `tail -f` does in `trap exit TERM; tail -f log`.
// A shell runs no trap while a command of its own runs, and a trap that ends in `wait` awaits them all.
func (s *Stop) holdsUpShell(p model.Process, overdue bool) bool {
	r, shell := s.recipient(p.PID), s.recipient(p.Parent)
	switch {
	case p.PID == p.Root, !alive(p), r.step > 0, !shell.launcher, shell.ignored, isLogReader(p), s.processes.Server(p.PID) != nil:
		return false
	case overdue && s.processes.HadServer:
		return r.old
	case overdue:
		return p.OnlyWaits() // Any other may be the database.
	}
	// A shell that did not stop its server is held up by whatever it was running, and any other only by a wait.
	inTheWay := p.WaitsForEver() || r.old && (p.OnlyWaits() || p.Parent == s.turn.wrapper && s.turn.passedOver)
	return inTheWay && s.since(shell.busyAt) >= wrapperGrace && s.since(s.drain.since) >= leftoverGrace
}

// giveUpOn KILLs a process that its signal will never end, which leaves the ending's reason as it is. One that may be flushing is waited for.
func (s *Stop) giveUpOn(p model.Process, overdue bool) {
	r, why := s.recipient(p.PID), ""
	switch {
	case r.step == 0 || r.killed || !alive(p) || s.processes.Server(p.PID) != nil:
	case !overdue && !s.isWrapper(p.PID):
	case r.ignored && p.Ignored.Has(syscall.SIGTERM):
		why = "ignores TERM (--leftover-timeout)"
	case s.processes.HadServer && (p.Launcher || p.PID == s.turn.wrapper && s.turn.passedOver):
		why = "runs on after the server's end; end its handler for TERM with an exit, or if that is still at work, raise --leftover-timeout"
	case !s.drain.remarked:
		s.drain.remarked = true
		s.world.Log(model.Info, "still waiting for %s (pid %d) to finish; --stop-timeout would put a limit on that", p.Name, p.PID)
	}
	if why == "" {
		return
	}
	r.killed = true
	s.world.Send(p.PID, syscall.SIGKILL)
	if s.drain.kills++; s.drain.kills <= mostKillsLogged {
		s.world.Log(model.Warn, "sending KILL to %s (pid %d), which %s", p.Name, p.PID, why)
	}
}
