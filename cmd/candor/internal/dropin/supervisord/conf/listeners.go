package conf

import (
	"errors"
	"slices"
	"strings"
)

const (
	// listenerPriority makes listeners start first and stop last.
	listenerPriority = -1
	maxBufferSize    = 10_000
)

// listeners reads an [eventlistener:x] section, which is a program with a subscription.
func (s *scope) listeners(pool string) []Process {
	s.require("events")
	subscription := &Subscription{
		Types:      get(s, "events", nil, parseEventTypes),
		BufferSize: min(get(s, "buffer_size", 10, parseInt), maxBufferSize),
	}
	if subscription.BufferSize < 1 {
		s.fail("buffer_size", errors.New("must be 1 or more"))
	}
	if slices.ContainsFunc(subscription.Types, func(t EventType) bool { return !t.Sent() }) {
		s.remark("events", "has log or communication events, which candor does not send; it copies output with stdout_events_enabled or stderr_events_enabled to its own")
	}
	const usualHandler = "supervisor.dispatchers:default_handler"
	if get(s, "result_handler", usualHandler, parseText) != usualHandler {
		subscription.AnyResult = true
		s.remark("result_handler", "is not loaded, as candor runs no Python; every result counts as OK")
	}
	if get(s, "redirect_stderr", false, parseBool) {
		s.fail("redirect_stderr", errors.New("must be false, because a listener's stdout carries the protocol"))
	}
	processes := s.program(pool)
	for i := range processes {
		processes[i].Listener = subscription
	}
	return processes
}

func parseEventTypes(text string) ([]EventType, error) {
	var types []EventType
	for name := range strings.SplitSeq(strings.ToUpper(text), ",") {
		t := EventType(trim(name))
		if !t.Known() {
			return nil, errors.New("must be types of event, such as PROCESS_STATE or TICK_60, separated by commas")
		}
		types = append(types, t)
	}
	slices.Sort(types)
	return slices.Compact(types), nil
}

// markCopied finds the streams that supervisord would hand to a listener, to be copied to the container's log.
func markCopied(processes []Process) {
	heard := func(t EventType) bool {
		return slices.ContainsFunc(processes, func(p Process) bool { return p.Listener != nil && p.Listener.Includes(t) })
	}
	stdout, stderr := heard(LogStdout), heard(LogStderr)
	for i := range processes {
		p := &processes[i]
		p.Stdout.Copied = p.Stdout.EventsEnabled && stdout
		p.Stderr.Copied = p.Stderr.EventsEnabled && stderr
	}
}
