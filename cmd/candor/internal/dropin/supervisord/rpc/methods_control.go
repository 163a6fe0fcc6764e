package rpc

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

// operation is what a start, stop or signal method does to each of its processes.
type operation struct {
	appliesTo       func(ProcessState) bool
	wrongStateFault FaultCode // The XML-RPC error for a process in a state that appliesTo refuses.
	fallbackFault   FaultCode // The XML-RPC error when the Backend's own error is no FaultCode.
	begin           func(conf.ProcessID) (Wait, error)
	clientWaits     bool // The client wants its reply only when the operation is complete.
}

// startStopOrSignal runs the nine XML-RPC methods whose names join a verb (start, stop, signal) and a scope (Process, ProcessGroup,
// AllProcesses), such as stopProcessGroup. For one process, a failure fails the call. For several, the reply lists the result of each.
func (h *Handler) startStopOrSignal(ctx context.Context, verb, scope string, params []value) (value, *fault) {
	targets, single := h.Backend.Processes(), false
	if scope != "AllProcesses" {
		if len(params) == 0 || params[0].kind != kindString {
			return value{}, IncorrectParameters.fault("give a name first")
		}
		pattern := conf.ProcessID{Group: params[0].text}
		if scope == "Process" {
			pattern = parseID(params[0].text)
		}
		targets = slices.DeleteFunc(targets, func(p ProcessInfo) bool { return !matches(pattern, p.ProcessID) })
		if len(targets) == 0 {
			return value{}, BadName.fault(params[0].text)
		}
		params, single = params[1:], pattern.Name != ""
	}
	op, invalid := h.parseOperation(verb, params)
	if invalid != nil {
		return value{}, invalid
	}
	if single {
		return trueValue, op.run(ctx, targets)[0]
	}
	targets = slices.DeleteFunc(targets, func(p ProcessInfo) bool { return !op.appliesTo(p.State) })
	var results []value
	for i, failure := range op.run(ctx, targets) {
		outcome := cmp.Or(failure, &fault{Success, "OK"})
		results = append(results, structValue(
			stringValue(targets[i].Name).named("name"), stringValue(targets[i].Group).named("group"),
			intValue(int(outcome.code)).named("status"), stringValue(outcome.text).named("description"),
		))
	}
	return arrayValue(results...), nil
}

// parseOperation parses the call's parameter after the process or group name: the signal to send, or whether a start or stop waits.
func (h *Handler) parseOperation(verb string, params []value) (operation, *fault) {
	if verb == "signal" {
		if len(params) != 1 {
			return operation{}, IncorrectParameters.fault("give one signal")
		}
		return h.signalOperation(cmp.Or(params[0].text, strconv.Itoa(params[0].number))), nil
	}
	if len(params) > 0 && !hasKinds(params, kindBool) && !hasKinds(params, kindInt) {
		return operation{}, IncorrectParameters.fault("only a boolean, whether to wait, may follow")
	}
	wait := len(params) == 0 || params[0].number != 0
	if verb == "stop" {
		return operation{ProcessState.isStarted, NotRunning, Failed, h.Backend.StopProcess, wait}, nil
	}
	if h.Backend.State() != SupervisorRunning {
		return operation{}, ShutdownState.fault("nothing starts during a shutdown or a reload")
	}
	notStarted := func(s ProcessState) bool { return !s.isStarted() }
	return operation{notStarted, AlreadyStarted, SpawnError, h.Backend.StartProcess, wait}, nil
}

// signalOperation returns the operation that sends a signal. An unknown signal fails for every process, as supervisorctl expects.
func (h *Handler) signalOperation(name string) operation {
	sig, err := conf.ParseSignal(name)
	if err != nil {
		anyState := func(ProcessState) bool { return true }
		return operation{appliesTo: anyState, begin: func(conf.ProcessID) (Wait, error) { return nil, BadSignal }}
	}
	isAlive := func(s ProcessState) bool { return s == Starting || s == Running || s == Stopping }
	send := func(id conf.ProcessID) (Wait, error) { return nil, h.Backend.SignalProcess(id, sig) }
	return operation{isAlive, NotRunning, Failed, send, false}
}

// run returns a fault or nil for each target. It begins the operation on every
// process before it waits for any, since one process may depend on a later one.
func (op operation) run(ctx context.Context, targets []ProcessInfo) []*fault {
	waits, errs := make([]Wait, len(targets)), make([]error, len(targets))
	for i, p := range targets {
		errs[i] = op.wrongStateFault
		if op.appliesTo(p.State) {
			waits[i], errs[i] = op.begin(p.ProcessID)
		}
	}
	faults := make([]*fault, len(targets))
	for i, p := range targets {
		err := errs[i]
		if err == nil && op.clientWaits && waits[i] != nil {
			err = waits[i](ctx)
		}
		faults[i] = faultOf(err, p.FullName(), op.fallbackFault)
	}
	return faults
}
