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

// reportedState is a process's supervisord state, as last reported to the event listeners and in supervisord's own log. One change
// of candor's model.ProgramStatus may be several changes of supervisord state: a command that cannot be executed goes through
// STARTING and BACKOFF to FATAL.
type reportedState struct {
	state        rpc.ProcessState
	pid          int // The pid of the current or the last run.
	alive        bool
	failedStarts int // How many starts in a row have failed.
	startedAt    time.Time
	lastEnding   *model.Ending
}

// Observe turns changes in the programs' status into supervisord's events and log lines. candor calls it after each change.
func (f *frontend) Observe(programs []model.ProgramStatus) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, status := range programs {
		p := f.byName[status.Name]
		if p == nil {
			continue
		}
		f.updateState(p, p.withoutStaleEnding(status))
		if status.Main && status.State == model.Exited {
			f.beginShutdown()
		}
	}
}

// updateState brings a process's reported state in line with its status. The caller holds f.mutex, as it does for
// onSpawned, onEnded, promoteToRunning and enterState.
func (f *frontend) updateState(p *activeProcess, status model.ProgramStatus) {
	if e := status.LastExit; e != nil && (p.lastEnding == nil || !e.EndedAt.Equal(p.lastEnding.EndedAt)) {
		p.lastEnding = e
		// If StartedAt is unchanged, the spawned process is still alive: it is a wrapper script, and LastExit is the crash of the
		// database server that it started. supervisord would not notice that crash, so report nothing.
		if status.StartedAt.IsZero() || !status.StartedAt.Equal(p.startedAt) {
			f.onEnded(p, e)
		}
	}
	p.alive, p.pid = status.PID != 0, cmp.Or(status.PID, p.pid)
	if p.alive && !status.StartedAt.Equal(p.startedAt) {
		f.onSpawned(p, status.StartedAt)
	}
	if p.alive {
		f.promoteToRunning(p, time.Now())
	}
	switch {
	case status.State == model.Stopping && p.alive:
		f.enterState(p, rpc.Stopping)
	case status.State == model.Held && p.state == rpc.Backoff:
		f.enterState(p, rpc.Stopped)
	case status.State == model.Exited && p.state == rpc.Backoff:
		f.enterState(p, rpc.Fatal)
	}
}

func (f *frontend) onSpawned(p *activeProcess, at time.Time) {
	p.startedAt = at
	if p.listener != nil {
		p.listener.closeChildEnds()
	}
	f.enterState(p, rpc.Starting)
	f.activityLog.printf("INFO", "spawned: '%s' with pid %d", p.Name, p.pid)
	promoteIfAlive := func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		if p.alive && p.startedAt.Equal(at) {
			f.promoteToRunning(p, at.Add(p.MinUptime))
		}
	}
	time.AfterFunc(p.MinUptime, func() { f.runner.RunAndRecover(promoteIfAlive) })
}

// promoteToRunning moves a process from STARTING to RUNNING if it had been up for startsecs at the given time.
func (f *frontend) promoteToRunning(p *activeProcess, at time.Time) {
	if p.state == rpc.Starting && at.Sub(p.startedAt) >= p.MinUptime {
		f.enterState(p, rpc.Running)
	}
}

func (f *frontend) onEnded(p *activeProcess, e *model.Ending) {
	if p.state == rpc.Stopping || wasStopped(e) {
		f.enterState(p, rpc.Stopped)
		return
	}
	f.promoteToRunning(p, e.EndedAt)
	if p.state == rpc.Running {
		f.enterState(p, rpc.Exited)
		return
	}
	f.enterState(p, rpc.Starting) // This changes the state only if the process could not even be spawned.
	f.enterState(p, rpc.Backoff)
}

// enterState logs a change of state and publishes its event. Scripts parse the log line and event listeners parse the event, so
// each has supervisord's exact form.
func (f *frontend) enterState(p *activeProcess, state rpc.ProcessState) {
	if p.state == state {
		return
	}
	var failure *exitcode.Ending
	details := fmt.Sprint(" pid:", p.pid)
	switch state {
	case rpc.Starting:
		details = fmt.Sprint(" tries:", p.failedStarts)
	case rpc.Running:
		p.failedStarts = 0
		f.activityLog.printf("INFO", "success: %s entered RUNNING state, process has stayed up for > than %d seconds (startsecs)",
			p.Name, p.MinUptime/time.Second)
	case rpc.Stopped:
		if p.state == rpc.Backoff {
			details = " pid:0"
		} else {
			f.activityLog.printf("INFO", "stopped: %s (%s)", p.Name, describeExit(p.lastEnding))
		}
	case rpc.Backoff:
		p.failedStarts++
		details, failure = fmt.Sprint(" tries:", p.failedStarts), asFailure(p.lastEnding)
		f.activityLog.printf("WARN", "exited: %s (%s; not expected)", p.Name, describeExit(p.lastEnding))
	case rpc.Fatal:
		p.failedStarts = 0
		details, failure = "", asFailure(p.lastEnding)
		f.activityLog.printf("INFO", "gave up: %s entered FATAL state, too many start retries too quickly", p.Name)
	case rpc.Exited:
		failure = asFailure(p.lastEnding)
		// UnexpectedExit means that the program exited, without being asked to stop, with a code that its exitcodes= lists, such as
		// 0. candor counts that as a failure, but supervisord reports it as expected.
		if failure == nil || p.lastEnding.Reason == exitcode.UnexpectedExit {
			details = " expected:1" + details
			f.activityLog.printf("INFO", "exited: %s (exit status 0; expected)", p.Name)
		} else {
			details = " expected:0" + details
			f.activityLog.printf("WARN", "exited: %s (%s; not expected)", p.Name, describeExit(p.lastEnding))
		}
	}
	payload := fmt.Sprintf("processname:%s groupname:%s from_state:%s%s", p.Name, p.Group, p.state, details)
	p.state = state
	if p.listener != nil {
		p.listener.setRunning(state == rpc.Running)
	}
	f.hub.publish(event{eventType: conf.EventProcessState + "_" + conf.EventType(state.String()), payload: payload, failure: failure})
}

// describeExit words an ending as supervisord's log does.
func describeExit(e *model.Ending) string {
	switch {
	case e.Signal != "":
		return "terminated by SIG" + e.Signal
	case e.ExitCode == nil || e.Reason == exitcode.UnexpectedExit:
		return "exit status 0"
	}
	return fmt.Sprint("exit status ", *e.ExitCode)
}

// asFailure converts the record of a program's exit into the exit code and reason for the whole container, or returns nil if the exit was
// no failure. The result is used if an event listener reacts to the failure by stopping candor. Its Story, the text of the exit message,
// shows only if the program has been removed by then; otherwise candor uses the message that it recorded for the program.
func asFailure(e *model.Ending) *exitcode.Ending {
	if !e.Reason.Failure() || e.ExitCode == nil {
		return nil
	}
	story := exitcode.Story{Event: "a program that has since been removed had failed"}
	return &exitcode.Ending{Reason: e.Reason, Code: *e.ExitCode, Program: e.Program, Story: story}
}
