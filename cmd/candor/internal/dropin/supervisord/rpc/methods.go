package rpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
)

const (
	// apiVersion is the version of supervisord's XML-RPC API. supervisorctl refuses a server that reports a different version.
	apiVersion = "3.0"
	// actionList names the actions of supervisorctl that candor supports, both as a server and as a client.
	actionList    = "status, start, stop, restart, signal, pid, reread, update, add, remove, reload, tail, maintail, shutdown and version"
	supportedHint = "candor supports " + actionList
)

// call runs an XML-RPC method, and returns its result or its fault (an XML-RPC error). A shutdown or a reload could end the client
// or candor before the reply is sent. So call only stores such an action in *afterReply, which the caller runs after replying.
func (h *Handler) call(ctx context.Context, method string, params []value, afterReply *func()) (value, *fault) {
	name, inNamespace := strings.CutPrefix(method, "supervisor.")
	if !inNamespace {
		return value{}, UnknownMethod.fault(supportedHint)
	}
	for _, verb := range []string{"start", "stop", "signal"} {
		scope, ok := strings.CutPrefix(name, verb)
		if ok && (scope == "Process" || scope == "ProcessGroup" || scope == "AllProcesses") {
			return h.startStopOrSignal(ctx, verb, scope, params)
		}
	}
	var result value // The cases that set result are the methods that take no parameters.
	switch name {
	case "getVersion", "getAPIVersion":
		result = stringValue(apiVersion)
	case "getSupervisorVersion":
		result = stringValue(h.Version)
	case "getPID":
		result = intValue(h.Backend.PID())
	case "getState":
		state := h.Backend.State()
		result = structValue(intValue(int(state)).named("statecode"), stringValue(state.String()).named("statename"))
	case "shutdown":
		if h.Backend.State() == SupervisorShutdown {
			return value{}, ShutdownState.fault("already shutting down")
		}
		result, *afterReply = trueValue, h.Backend.Shutdown
	case "getAllProcessInfo":
		result = h.allProcessInfo()
	case "getProcessInfo":
		return h.processInfo(params)
	case "reloadConfig", "restart", "addProcessGroup", "removeProcessGroup":
		return h.reconfigure(name, params, afterReply)
	case "readLog", "readMainLog":
		return readLog(h.Backend.ActivityLog(), "supervisord", params)
	case "readProcessStdoutLog", "readProcessLog":
		return h.readProcessLog(Stdout, params)
	case "readProcessStderrLog":
		return h.readProcessLog(Stderr, params)
	case "clearProcessLogs", "clearProcessLog":
		// These methods are unsupported. The fault is Failed, because on UnknownMethod the real `supervisorctl clear` prints only a Python error.
		return value{}, Failed.fault(supportedHint)
	default:
		return value{}, UnknownMethod.fault(supportedHint)
	}
	if len(params) > 0 {
		return value{}, IncorrectParameters.fault("this method takes none")
	}
	return result, nil
}

// hasKinds reports whether the parameters are of exactly these kinds.
func hasKinds(params []value, kinds ...kind) bool {
	return slices.EqualFunc(params, kinds, func(param value, k kind) bool { return param.kind == k })
}

// reconfigure runs the methods behind supervisorctl's reread, update, add, remove and reload.
func (h *Handler) reconfigure(method string, params []value, afterReply *func()) (value, *fault) {
	takesGroup := method == "addProcessGroup" || method == "removeProcessGroup"
	switch {
	case h.Backend.State() != SupervisorRunning:
		return value{}, ShutdownState.fault("a shutdown or a reload is under way")
	case takesGroup && !hasKinds(params, kindString):
		return value{}, IncorrectParameters.fault("give one group")
	case !takesGroup && len(params) > 0:
		return value{}, IncorrectParameters.fault("this method takes none")
	}
	switch method {
	case "addProcessGroup":
		return trueValue, faultOf(h.Backend.AddGroup(params[0].text), params[0].text, Failed)
	case "removeProcessGroup":
		return trueValue, faultOf(h.Backend.RemoveGroup(params[0].text), params[0].text, Failed)
	case "restart":
		restart, err := h.Backend.Reload()
		*afterReply = restart
		return trueValue, faultOf(err, "nothing was changed", CantReread)
	}
	changes, err := h.Backend.Reread()
	lists := arrayValue(stringArray(changes.Added), stringArray(changes.Changed), stringArray(changes.Removed))
	return arrayValue(lists), faultOf(err, "nothing was changed", CantReread)
}

// findProcess returns the process with a NAME or GROUP:NAME. GROUP:* finds nothing.
func (h *Handler) findProcess(name string) (p ProcessInfo, found bool) {
	id := parseID(name)
	for _, p := range h.Backend.Processes() {
		if p.ProcessID == id {
			return p, true
		}
	}
	return ProcessInfo{}, false
}

func (h *Handler) processInfo(params []value) (value, *fault) {
	if !hasKinds(params, kindString) {
		return value{}, IncorrectParameters.fault("give one name")
	}
	p, found := h.findProcess(params[0].text)
	if !found {
		return value{}, BadName.fault(params[0].text)
	}
	return p.toValue(time.Now()), nil
}

func (h *Handler) allProcessInfo() value {
	all := h.Backend.Processes()
	sort.Slice(all, func(i, j int) bool {
		return cmp.Or(cmp.Compare(all[i].Group, all[j].Group), cmp.Compare(all[i].Name, all[j].Name)) < 0
	})
	var items []value
	for _, p := range all {
		items = append(items, p.toValue(time.Now()))
	}
	return arrayValue(items...)
}

func (p ProcessInfo) toValue(now time.Time) value {
	seconds := func(t time.Time) value { return intValue(int(max(t.Unix(), 0))) }
	return structValue(
		stringValue(p.Name).named("name"), stringValue(p.Group).named("group"),
		seconds(p.StartedAt).named("start"), seconds(p.StoppedAt).named("stop"), seconds(now).named("now"),
		intValue(int(p.State)).named("state"), stringValue(p.State.String()).named("statename"),
		stringValue(p.SpawnError).named("spawnerr"), intValue(p.ExitStatus).named("exitstatus"),
		stringValue(p.StdoutFile).named("logfile"), stringValue(p.StdoutFile).named("stdout_logfile"),
		stringValue(p.StderrFile).named("stderr_logfile"), intValue(p.PID).named("pid"),
		stringValue(p.description(now)).named("description"),
	)
}

// description returns the last column of `supervisorctl status`.
func (p ProcessInfo) description(now time.Time) string {
	switch p.State {
	case Running:
		up, days := int(max(now.Sub(p.StartedAt), 0)/time.Second), ""
		if n := up / 86400; n == 1 {
			days = "1 day, "
		} else if n > 1 {
			days = fmt.Sprintf("%d days, ", n)
		}
		return fmt.Sprintf("pid %d, uptime %s%d:%02d:%02d", p.PID, days, up/3600%24, up/60%60, up%60)
	case Backoff, Fatal:
		return cmp.Or(p.SpawnError, "see the container's log")
	case Stopped, Exited:
		if p.StartedAt.IsZero() {
			return "Not started"
		}
		return p.StoppedAt.Format("Jan 02 03:04 PM")
	}
	return ""
}
