package conf

import (
	"slices"
	"strings"
)

// EventType is the name of a kind of event, such as PROCESS_STATE_EXITED. The names
// form a tree, in which a name includes those that begin with it.
type EventType string

// The types that candor's own code names.
const (
	AllEvents          EventType = "EVENT"
	ProcessState       EventType = "PROCESS_STATE"
	ProcessExited      EventType = "PROCESS_STATE_EXITED"
	GroupAdded         EventType = "PROCESS_GROUP_ADDED"
	GroupRemoved       EventType = "PROCESS_GROUP_REMOVED"
	SupervisorRunning  EventType = "SUPERVISOR_STATE_CHANGE_RUNNING"
	SupervisorStopping EventType = "SUPERVISOR_STATE_CHANGE_STOPPING"

	// A file may subscribe to these two, but candor copies the output itself and sends no event.
	LogStdout EventType = "PROCESS_LOG_STDOUT"
	LogStderr EventType = "PROCESS_LOG_STDERR"
)

const (
	sentTypes = `EVENT TICK TICK_5 TICK_60 TICK_3600 PROCESS_GROUP PROCESS_GROUP_ADDED PROCESS_GROUP_REMOVED
		SUPERVISOR_STATE_CHANGE SUPERVISOR_STATE_CHANGE_RUNNING SUPERVISOR_STATE_CHANGE_STOPPING
		PROCESS_STATE PROCESS_STATE_STOPPED PROCESS_STATE_STARTING PROCESS_STATE_RUNNING PROCESS_STATE_BACKOFF
		PROCESS_STATE_STOPPING PROCESS_STATE_EXITED PROCESS_STATE_FATAL PROCESS_STATE_UNKNOWN`
	unsentTypes = `PROCESS_LOG PROCESS_LOG_STDOUT PROCESS_LOG_STDERR REMOTE_COMMUNICATION
		PROCESS_COMMUNICATION PROCESS_COMMUNICATION_STDOUT PROCESS_COMMUNICATION_STDERR`
)

// Sent reports whether candor sends events of this type.
func (t EventType) Sent() bool { return slices.Contains(strings.Fields(sentTypes), string(t)) }

// Known reports whether supervisord has this type.
func (t EventType) Known() bool {
	return t.Sent() || slices.Contains(strings.Fields(unsentTypes), string(t))
}

// Subscription is what an [eventlistener:x] section asks for.
type Subscription struct {
	Types      []EventType
	BufferSize int
	// AnyResult is for a section with a result_handler, whose listener answers with something other than OK.
	AnyResult bool
}

// Includes reports whether the subscription covers a type.
func (s Subscription) Includes(t EventType) bool {
	return slices.ContainsFunc(s.Types, func(wanted EventType) bool {
		return wanted == AllEvents || wanted == t || strings.HasPrefix(string(t), string(wanted)+"_")
	})
}

// OLD PACKAGE COMMENT, to be folded in:
// Package events is supervisord's side of its event listener protocol.
//
// A Hub numbers each event and queues it for the pools that subscribe to it. A
// pool is one [eventlistener:x] section, and its listeners take turns at its queue.
// Whoever publishes only touches memory: each listener has a goroutine of its own
// that waits on its pipes, so a slow or dead one holds up nothing else.
