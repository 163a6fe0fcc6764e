package supervisord

import (
	"cmp"
	"fmt"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// progress is how far a process has come through supervisord's states, as listeners and
// the main log have been told. One step of candor's may be several of supervisord's: a
// command that cannot be run goes through STARTING and BACKOFF to FATAL.
type progress struct {
	state     rpc.State
	pid       int
	alive     bool
	tries     int // failed starts in a row
	startedAt time.Time
	ending    *model.Ending // the latest
}

// Observe turns the programs' conditions into events.
func (f *frontend) Observe(programs []model.ProgramStatus) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, now := range programs {
		p := f.byName[now.Name]
		if p == nil {
			continue
		}
		f.follow(p, p.current(now))
		if now.Main && now.State == model.Exited {
			f.beginShutdown()
		}
	}
}

func (f *frontend) follow(p *activeProcess, now model.ProgramStatus) {
	if e := now.LastExit; e != nil && (p.ending == nil || !e.EndedAt.Equal(p.ending.EndedAt)) {
		p.ending = e
		// A crash below a wrapper is an ending too, but the process that supervisord would see goes on.
		if now.StartedAt.IsZero() || !now.StartedAt.Equal(p.startedAt) {
			f.ended(p, e)
		}
	}
	p.alive, p.pid = now.PID != 0, cmp.Or(now.PID, p.pid)
	if p.alive && !now.StartedAt.Equal(p.startedAt) {
		f.spawned(p, now.StartedAt)
	}
	if p.alive {
		f.settle(p, time.Now())
	}
	switch {
	case now.State == model.Stopping && p.alive:
		f.enter(p, rpc.Stopping)
	case now.State == model.Held && p.state == rpc.Backoff:
		f.enter(p, rpc.Stopped)
	case now.State == model.Exited && p.state == rpc.Backoff:
		f.enter(p, rpc.Fatal)
	}
}

func (f *frontend) spawned(p *activeProcess, at time.Time) {
	p.startedAt = at
	if p.listener != nil {
		p.listener.Spawned()
	}
	f.enter(p, rpc.Starting)
	f.mainLog.note("INFO", "spawned: '%s' with pid %d", p.Name, p.pid)
	settleIfAlive := func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if p.alive && p.startedAt.Equal(at) {
			f.settle(p, at.Add(p.StartTime))
		}
	}
	time.AfterFunc(p.StartTime, func() { f.runner.Survive(settleIfAlive) })
}

// settle makes a process RUNNING if it had stayed up for startsecs by that time.
func (f *frontend) settle(p *activeProcess, at time.Time) {
	if p.state == rpc.Starting && at.Sub(p.startedAt) >= p.StartTime {
		f.enter(p, rpc.Running)
	}
}

func (f *frontend) ended(p *activeProcess, e *model.Ending) {
	if p.state == rpc.Stopping || wasStopped(e) {
		f.enter(p, rpc.Stopped)
		return
	}
	f.settle(p, e.EndedAt)
	if p.state == rpc.Running {
		f.enter(p, rpc.Exited)
		return
	}
	f.enter(p, rpc.Starting) // where it could not even be spawned
	f.enter(p, rpc.Backoff)
}

// enter tells of a new state. Programs parse both the payload and the log line, so their form is supervisord's.
func (f *frontend) enter(p *activeProcess, state rpc.State) {
	if p.state == state {
		return
	}
	event := event{
		Type:    conf.ProcessState + "_" + conf.EventType(state.String()),
		Payload: fmt.Sprintf("processname:%s groupname:%s from_state:%s", p.Name, p.Group, p.state),
	}
	switch state {
	case rpc.Starting:
		event.Payload += fmt.Sprint(" tries:", p.tries)
	case rpc.Running:
		p.tries = 0
		event.Payload += fmt.Sprint(" pid:", p.pid)
		f.mainLog.note("INFO", "success: %s entered RUNNING state, process has stayed up for > than %d seconds (startsecs)", p.Name, p.StartTime/time.Second)
	case rpc.Stopping:
		event.Payload += fmt.Sprint(" pid:", p.pid)
	case rpc.Stopped:
		if p.state == rpc.Backoff {
			event.Payload += " pid:0"
			break
		}
		event.Payload += fmt.Sprint(" pid:", p.pid)
		f.mainLog.note("INFO", "stopped: %s (%s)", p.Name, outcome(p.ending))
	case rpc.Backoff:
		p.tries++
		event.Payload, event.Failure = event.Payload+fmt.Sprint(" tries:", p.tries), failure(p.ending)
		f.mainLog.note("WARN", "exited: %s (%s; not expected)", p.Name, outcome(p.ending))
	case rpc.Fatal:
		p.tries, event.Failure = 0, failure(p.ending)
		f.mainLog.note("INFO", "gave up: %s entered FATAL state, too many start retries too quickly", p.Name)
	case rpc.Exited:
		event.Failure = failure(p.ending)
		if event.Failure == nil || p.ending.Reason == exitcode.UnexpectedExit { // its code is among exitcodes
			event.Payload += fmt.Sprint(" expected:1 pid:", p.pid)
			f.mainLog.note("INFO", "exited: %s (exit status 0; expected)", p.Name)
		} else {
			event.Payload += fmt.Sprint(" expected:0 pid:", p.pid)
			f.mainLog.note("WARN", "exited: %s (%s; not expected)", p.Name, outcome(p.ending))
		}
	}
	p.state = state
	if p.listener != nil {
		p.listener.SetRunning(state == rpc.Running)
	}
	f.hub.Publish(event)
}

func outcome(e *model.Ending) string {
	switch {
	case e.Signal != "":
		return "terminated by SIG" + e.Signal
	case e.ExitCode == nil || e.Reason == exitcode.UnexpectedExit:
		return "exit status 0"
	}
	return fmt.Sprint("exit status ", *e.ExitCode)
}

// failure returns an ending as the container would end with it, or nil if it is no failure.
// The core has the whole story by the program's name, for as long as it has that program.
func failure(e *model.Ending) *exitcode.Ending {
	if !e.Reason.Failure() || e.ExitCode == nil {
		return nil
	}
	return &exitcode.Ending{Reason: e.Reason, Code: *e.ExitCode, Program: e.Program, Story: exitcode.Story{Event: "a program that has since been removed had failed"}}
}
