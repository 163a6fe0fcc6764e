package simulation

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

const term, interrupt = syscall.SIGTERM, syscall.SIGINT

// wrapper is the kind of script that stands between candor and the server.
type wrapper string

const (
	direct     wrapper = "direct"     // the command is the server
	execs      wrapper = "execs"      // absorbs signals for a while, and then execs the server
	dies       wrapper = "dies"       // server; :
	forwards   wrapper = "forwards"   // a trap passes the signal on, and waits
	drains     wrapper = "drains"     // the same, after polling with one sleep after another
	sits       wrapper = "sits"       // a trap that cannot run while the server is in the foreground
	ignores    wrapper = "ignores"    // trap '' TERM INT
	daemonizes wrapper = "daemonizes" // leaves the server in a session of its own, and exits
	tails      wrapper = "tails"      // the same, and then exec tail -f
	respawns   wrapper = "respawns"   // ignores signals, and starts the server again after a crash
	su         wrapper = "su"         // passes a signal on as TERM, and KILLs the server two seconds later
	leaves     wrapper = "leaves"     // a trap passes the signal on, and the script ends without waiting
	manages    wrapper = "manages"    // as Patroni does: its server is a daemon, which it stops with INT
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
	Logs           bool            // candor can read how the server shut down
	Reach          server.Reach
	Deaf           bool // a process ignores TERM and INT
}

func (s *sim) chooseImage(p *model.Program) image {
	i := image{
		Wrapper: pick(s, direct, direct, execs, dies, dies, forwards, sits, ignores, tails, respawns, nests, leaves, manages, drains),
		Startup: s.upTo(4 * time.Second), Flush: s.upTo(16 * time.Second),
		Logs: s.oneIn(2), Reach: pick(s, server.Loopback, server.Network),
		Worker: s.oneIn(4), Logger: s.oneIn(6), Hopper: s.oneIn(8), Deaf: s.oneIn(12) && !s.blind,
	}
	if s.follows(p) && s.oneIn(8) && !p.SignalGroup {
		i.Wrapper = su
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

// follows reports whether candor is told how to find the program's server, and can.
func (s *sim) follows(p *model.Program) bool { return byName(p) && !s.blind }

func byName(p *model.Program) bool { return p.PIDFile == "" && slices.Contains(p.Server.Names, "db") }

// launch makes a run's command behave as its image says.
func (s *sim) launch(r *run) {
	t := r.command
	if r.Wrapper == direct {
		s.serve(t)
		return
	}
	t.Name, t.ShellOrExecTool = "sh", true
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
	case drains:
		t.catch(func(sig syscall.Signal) {
			if !r.draining && !r.drained {
				r.draining = true
				s.later(t, time.Millisecond, func() { s.poll(r, 1+s.IntN(4), sig) })
			}
		}, term, interrupt)
	case leaves:
		t.catch(func(sig syscall.Signal) {
			s.deliver(r.server, sig)
			s.exit(t, asShell(exitcode.Status{Signal: sig}))
		}, term, interrupt)
	case su:
		t.exec("su")
		t.onChildExit = passOn
		t.catch(func(syscall.Signal) {
			s.deliver(r.server, term)
			s.later(t, 2*time.Second, func() {
				s.require(!r.server.alive() || s.lostTime > 0 || s.snapshots > quickSnapshots || len(s.requests) > 1, "su is not given the occasion to KILL the server")
				s.deliver(r.server, syscall.SIGKILL)
			})
		}, term, interrupt)
	case manages:
		t.exec("manager")
		t.catch(func(syscall.Signal) {
			if !r.managerStops {
				r.managerStops = true
				s.later(t, s.upTo(time.Second), func() { s.stopAsManager(r) })
			}
		}, term, interrupt)
	case sits:
		t.catch(func(syscall.Signal) {}, term, interrupt)
	case ignores, respawns:
		t.Ignored = model.SignalSetOf(term, interrupt)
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
	case manages:
		r.server.Group, r.server.parent = r.server.PID, nil
	case tails:
		r.server.Group, r.server.parent = r.server.PID, nil
		t.exec("tail")
	}
}

// poll runs so many sleeps, and then passes the signal on. One of them is longer than an idle wrapper's turn.
func (s *sim) poll(r *run, times int, sig syscall.Signal) {
	if times == 0 {
		r.draining, r.drained = false, true
		s.deliver(r.server, sig)
		return
	}
	sleep := s.fork(r.command, r, "sleep")
	sleep.onExit = func() { s.later(r.command, time.Millisecond, func() { s.poll(r, times-1, sig) }) }
	s.later(sleep, pick(s, time.Second, 6*time.Second), func() { s.exit(sleep, success) })
}

func (s *sim) stopAsManager(r *run) {
	if !r.flushing && len(r.server.pending) == 0 {
		s.deliver(r.server, interrupt)
	}
	if r.server.alive() {
		s.later(r.command, time.Second, func() { s.stopAsManager(r) })
	} else {
		s.exit(r.command, success)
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
	r.server, r.serving, r.flushing, r.interrupted, r.askedToStop = t, false, false, false, false
	t.catch(func(syscall.Signal) {}, syscall.SIGHUP)
	t.catch(func(sig syscall.Signal) {
		if sig == interrupt && r.interrupted && !r.cfg.Stop.Repeatable && len(r.cfg.Stop.Steps) < 2 && r.Wrapper != nests && r.Wrapper != execs {
			s.require(len(s.requests) > 1 || !s.sighted() || r.cfg.SignalGroup || s.signalledUnseen || s.joined, "no second INT aborts a server's save")
		}
		r.interrupted, r.askedToStop = r.interrupted || sig == interrupt, true
		if !r.flushing && (sig != term || !r.SitsOutTerm) {
			r.flushing, r.serving = true, false
			s.later(t, r.Flush, func() { s.exit(t, r.StopStatus) })
		}
	}, term, interrupt)
	s.later(t, r.Startup, func() { r.serving = !r.flushing })
	if r.cfg.PIDFile != "" {
		s.later(t, s.upTo(r.Startup), func() { r.pidFile = t.PID })
	}
	if r.Worker {
		s.forkWorker(t)
		t.onExit = func() {
			worker := t.worker
			s.later(worker, s.upTo(3*time.Second), func() { s.exit(worker, success) })
		}
	}
}

func (s *sim) forkWorker(server *task) {
	server.worker = s.fork(server, server.run, "checkpointer")
	server.worker.Group = server.worker.PID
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
		s.fork(script, r, "deaf").Ignored = model.SignalSetOf(term, interrupt)
	}
	if r.Hopper {
		hopper := s.fork(script, r, "hopper")
		script.onExit = func() { s.hop(hopper, 1) }
	}
}

// hop replaces a process by its child, which a snapshot that is under way can miss.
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
	var events []machine.Event
	r.report = func(event machine.Event) {
		events = append(events, event)
		s.answer(func() {
			event := events[0]
			events = events[1:]
			if t.alive() {
				s.step(event)
			}
			if verdict, last := event.(machine.NestedEnding); last {
				s.exit(t, exitcode.Status{Code: verdict.Ending.Code})
			}
		})
	}
	r.report(machine.NestedPresence{})
	asked := false
	t.catch(func(sig syscall.Signal) {
		if !asked && r.innerHeld && !r.server.alive() {
			r.report(machine.NestedEnding{Ending: exitcode.Policy{}.Decide(exitcode.Facts{Trigger: exitcode.Stopped})})
		}
		asked, r.innerHeld = true, false
		s.deliver(r.server, sig)
		s.deliver(r.server, syscall.SIGCONT)
	}, term, interrupt)
	t.catch(func(syscall.Signal) {}, syscall.SIGHUP)
	t.onChildExit = func(child *task) {
		facts := exitcode.Facts{Program: "db", Status: child.status}
		if asked {
			facts.Trigger = exitcode.Stopped
		}
		if !r.innerHeld {
			r.report(machine.NestedEnding{Ending: exitcode.Policy{}.Decide(facts)})
		}
	}
}
