package simulation

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

const term, interrupt = syscall.SIGTERM, syscall.SIGINT

// wrapper is the kind of script that stands between candor and the server.
type wrapper string

const (
	direct     wrapper = "direct"     // the command is the server
	execs      wrapper = "execs"      // absorbs signals for a while, and then execs the server
	dies       wrapper = "dies"       // server; :
	forwards   wrapper = "forwards"   // a trap passes the signal on, and waits
	sits       wrapper = "sits"       // a trap that cannot run while the server is in the foreground
	ignores    wrapper = "ignores"    // trap '' TERM INT
	daemonizes wrapper = "daemonizes" // leaves the server in a session of its own, and exits
	tails      wrapper = "tails"      // the same, and then exec tail -f
	respawns   wrapper = "respawns"   // ignores signals, and starts the server again after a crash
	nests      wrapper = "nests"      // another candor, which reports
)

// image is what one program's command does each time.
type image struct {
	Wrapper        wrapper
	Startup, Flush time.Duration
	StopStatus     exitcode.Status // with which the server ends its stop
	SitsOutTerm    bool            // as Postgres does for an idle client
	Worker         bool            // the server has a child in a session of its own, which outlives it a little
	Logger         bool            // a process reads the server's output from a pipe
	Hopper         bool            // a process keeps forking and exiting, for a while after the command has ended
	Deaf           bool            // a process ignores TERM and INT
}

func (s *sim) chooseImage(p *model.Program) image {
	i := image{
		Wrapper: pick(s, direct, direct, execs, dies, dies, forwards, sits, ignores, tails, respawns, nests),
		Startup: s.upTo(4 * time.Second), Flush: s.upTo(16 * time.Second),
		Worker: s.oneIn(4), Logger: s.oneIn(6), Hopper: s.oneIn(8), Deaf: s.oneIn(12) && !s.blind,
	}
	if p.PIDFile != "" && s.oneIn(3) {
		i.Wrapper = daemonizes
	}
	if i.Wrapper == nests && (len(s.cfg.Programs) > 1 || p.PIDFile != "" || p.SignalGroup) {
		i.Wrapper = direct
	}
	if !s.calm {
		i.StopStatus, i.SitsOutTerm = pick(s, success, success, success, exitcode.Status{Code: 3}), s.oneIn(6)
	}
	return i
}

// launch makes a run's command behave as its image says.
func (s *sim) launch(r *run) {
	t := r.command
	if r.Wrapper == direct {
		s.serve(t)
		return
	}
	t.Name, t.Launcher = "sh", true
	passOn := func(child *task) {
		if child == r.server {
			s.exit(t, asShell(child.status))
		}
	}
	t.onChildExit = passOn
	switch r.Wrapper {
	case execs:
		t.catch(func(syscall.Signal) {}, term, interrupt)
		s.later(t, s.upTo(2*time.Second), func() { s.serve(t) })
		return
	case forwards:
		t.catch(func(sig syscall.Signal) { s.deliver(r.server, sig) }, term, interrupt)
	case sits:
		t.catch(func(syscall.Signal) {}, term, interrupt)
	case ignores, respawns:
		t.Ignored = process.SetOf(term, interrupt)
	case nests:
		s.nest(r)
		return
	}
	s.serve(s.fork(t, r, "sh"))
	s.addCompany(t)
	switch r.Wrapper {
	case respawns:
		t.onChildExit = func(child *task) {
			if child == r.server && child.status != success && r.respawned < 3 {
				r.respawned++
				s.serve(s.fork(t, r, "sh"))
			} else {
				passOn(child)
			}
		}
	case daemonizes:
		r.server.Group, t.onChildExit = r.server.PID, nil
		s.later(t, s.upTo(time.Second), func() { s.exit(t, success) })
	case tails:
		r.server.Group, r.server.parent = r.server.PID, nil
		t.exec("tail")
	}
}

func asShell(status exitcode.Status) exitcode.Status {
	if status.Signal != 0 {
		return exitcode.Status{Code: 128 + int(status.Signal)}
	}
	return status
}

// serve turns a process into the run's server.
func (s *sim) serve(t *task) {
	r := t.run
	t.exec("db")
	r.server, r.serving, r.flushing = t, false, false
	t.catch(func(syscall.Signal) {}, syscall.SIGHUP)
	t.catch(func(sig syscall.Signal) {
		if !r.flushing && (sig != term || !r.SitsOutTerm) {
			r.flushing, r.serving = true, false
			s.later(t, r.Flush, func() { s.exit(t, r.StopStatus) })
		}
	}, term, interrupt)
	s.later(t, r.Startup, func() { r.serving = !r.flushing })
	if r.cfg.PIDFile != "" {
		s.later(t, s.upTo(r.Startup), func() { s.noticePIDFile(t) })
	}
	if r.Worker {
		worker := s.fork(t, r, "worker")
		worker.Group = worker.PID
		t.onExit = func() { s.later(worker, s.upTo(3*time.Second), func() { s.exit(worker, success) }) }
	}
}

// addCompany gives a script the other children that scripts have.
func (s *sim) addCompany(script *task) {
	r := script.run
	if r.Logger {
		logger, server := s.fork(script, r, "tee"), r.server
		logger.ReadsPipe = true
		before := server.onExit
		server.onExit = func() {
			if before != nil {
				before()
			}
			s.later(logger, s.upTo(10*time.Millisecond), func() { s.exit(logger, success) })
		}
	}
	if r.Deaf {
		s.fork(script, r, "deaf").Ignored = process.SetOf(term, interrupt)
	}
	if r.Hopper {
		hopper := s.fork(script, r, "hopper")
		script.onExit = func() { s.hop(hopper, 1) }
	}
}

// hop replaces a process by its child, which a survey that is under way can miss.
func (s *sim) hop(t *task, times int) {
	s.later(t, s.upTo(40*time.Millisecond), func() {
		next := s.fork(t, t.run, t.Name)
		s.exit(t, success)
		if times > 1 {
			s.hop(next, times-1)
		}
	})
}

// nest makes the command a candor of its own. Its reports are not reordered, as they travel over one socket.
func (s *sim) nest(r *run) {
	t := r.command
	t.exec("candor")
	s.serve(s.fork(t, r, "db"))
	var news []lifecycle.Event
	r.report = func(event lifecycle.Event) {
		news = append(news, event)
		s.answer(func() {
			event := news[0]
			news = news[1:]
			if t.alive() {
				s.step(event)
			}
			if verdict, last := event.(lifecycle.Verdict); last {
				s.exit(t, exitcode.Status{Code: verdict.Ending.Code})
			}
		})
	}
	r.report(lifecycle.Nested{})
	asked := false
	t.catch(func(sig syscall.Signal) {
		if !asked && r.innerHeld && !r.server.alive() {
			r.report(lifecycle.Verdict{Ending: exitcode.Policy{}.Decide(exitcode.Facts{Cause: exitcode.Stopped})})
		}
		asked, r.innerHeld = true, false
		s.deliver(r.server, sig)
		s.deliver(r.server, syscall.SIGCONT)
	}, term, interrupt)
	t.catch(func(syscall.Signal) {}, syscall.SIGHUP)
	t.onChildExit = func(child *task) {
		facts := exitcode.Facts{Program: "db", Status: child.status}
		if asked {
			facts.Cause = exitcode.Stopped
		}
		if !r.innerHeld {
			r.report(lifecycle.Verdict{Ending: exitcode.Policy{}.Decide(facts)})
		}
	}
}
