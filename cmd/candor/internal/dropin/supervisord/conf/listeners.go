package conf

import (
	"errors"
	"slices"
	"strings"
)

// EventType is the name of a kind of event, such as PROCESS_STATE_EXITED. The names form
// a tree: a subscription to PROCESS_STATE includes every type whose name begins with that.
type EventType string

// The event types that candor's code refers to.
const (
	AnyEvent                EventType = "EVENT"
	EventProcessState       EventType = "PROCESS_STATE"
	EventProcessExited      EventType = "PROCESS_STATE_EXITED"
	EventGroupAdded         EventType = "PROCESS_GROUP_ADDED"
	EventGroupRemoved       EventType = "PROCESS_GROUP_REMOVED"
	EventSupervisorRunning  EventType = "SUPERVISOR_STATE_CHANGE_RUNNING"
	EventSupervisorStopping EventType = "SUPERVISOR_STATE_CHANGE_STOPPING"

	// These two events carry a program's output, and candor never sends them. If a listener subscribes to them, candor instead
	// copies the output of programs that enable these events to its own stdout or stderr, the container's log.
	eventLogStdout EventType = "PROCESS_LOG_STDOUT"
	eventLogStderr EventType = "PROCESS_LOG_STDERR"
)

// supervisord's event types, divided by whether candor sends them.
const (
	sentTypes = `EVENT TICK TICK_5 TICK_60 TICK_3600 PROCESS_GROUP PROCESS_GROUP_ADDED PROCESS_GROUP_REMOVED
		SUPERVISOR_STATE_CHANGE SUPERVISOR_STATE_CHANGE_RUNNING SUPERVISOR_STATE_CHANGE_STOPPING
		PROCESS_STATE PROCESS_STATE_STOPPED PROCESS_STATE_STARTING PROCESS_STATE_RUNNING PROCESS_STATE_BACKOFF
		PROCESS_STATE_STOPPING PROCESS_STATE_EXITED PROCESS_STATE_FATAL PROCESS_STATE_UNKNOWN`
	unsentTypes = `PROCESS_LOG PROCESS_LOG_STDOUT PROCESS_LOG_STDERR REMOTE_COMMUNICATION
		PROCESS_COMMUNICATION PROCESS_COMMUNICATION_STDOUT PROCESS_COMMUNICATION_STDERR`
)

func (t EventType) isIn(list string) bool { return slices.Contains(strings.Fields(list), string(t)) }

// Subscription is the events that an [eventlistener:x] section wants its processes, the listeners, to be told of.
type Subscription struct {
	Types      []EventType
	BufferSize int // How many events may wait in the queue.
	// AcceptAnyResult counts every reply to an event as OK. It stands in for a result_handler, which is Python code that judges replies.
	AcceptAnyResult bool
}

// Includes reports whether the subscription covers a type.
func (s Subscription) Includes(t EventType) bool {
	return slices.ContainsFunc(s.Types, func(wanted EventType) bool {
		return wanted == AnyEvent || wanted == t || strings.HasPrefix(string(t), string(wanted)+"_")
	})
}

const (
	// listenerPriority makes listeners start first and stop last.
	listenerPriority = -1
	maxBufferSize    = 10_000
)

// readListeners reads an [eventlistener:x] section, which is a program with a subscription.
func (s *sectionReader) readListeners(pool string) []Process {
	s.require("events")
	subscription := &Subscription{
		Types:      get(s, "events", nil, parseEventTypes),
		BufferSize: min(get(s, "buffer_size", 10, parseInt), maxBufferSize),
	}
	if subscription.BufferSize < 1 {
		s.fail("buffer_size", "must be 1 or more")
	}
	if slices.ContainsFunc(subscription.Types, func(t EventType) bool { return t.isIn(unsentTypes) }) {
		s.warn("events", "has log or communication events, which candor does not send; "+
			"it copies output with stdout_events_enabled or stderr_events_enabled to its own")
	}
	const defaultHandler = "supervisor.dispatchers:default_handler"
	if get(s, "result_handler", defaultHandler, parseText) != defaultHandler {
		subscription.AcceptAnyResult = true
		s.warn("result_handler", "is not loaded, as candor runs no Python; every result counts as OK")
	}
	if get(s, "redirect_stderr", false, parseBool) {
		s.fail("redirect_stderr", "must be false, because a listener's stdout carries the protocol")
	}
	processes := s.readProgram(pool)
	for i := range processes {
		processes[i].Listener = subscription
	}
	return processes
}

func parseEventTypes(text string) ([]EventType, error) {
	var types []EventType
	for name := range strings.SplitSeq(strings.ToUpper(text), ",") {
		t := EventType(trim(name))
		if !t.isIn(sentTypes) && !t.isIn(unsentTypes) {
			return nil, errors.New("must be types of event, such as PROCESS_STATE or TICK_60, separated by commas")
		}
		types = append(types, t)
	}
	slices.Sort(types)
	return slices.Compact(types), nil
}

// HasSubscriber reports whether any of the processes is a listener that subscribes to an event type.
func HasSubscriber(processes []Process, t EventType) bool {
	return slices.ContainsFunc(processes, func(p Process) bool { return p.Listener != nil && p.Listener.Includes(t) })
}

// setTeeOnLogs sets Log.Tee on each program's stdout or stderr that supervisord would send to a listener as PROCESS_LOG events. Tee
// makes candor copy that output to the container's log instead.
func setTeeOnLogs(processes []Process) {
	stdout, stderr := HasSubscriber(processes, eventLogStdout), HasSubscriber(processes, eventLogStderr)
	for i := range processes {
		p := &processes[i]
		p.Stdout.Tee = p.Stdout.EventsEnabled && stdout
		p.Stderr.Tee = p.Stderr.EventsEnabled && stderr
	}
}
