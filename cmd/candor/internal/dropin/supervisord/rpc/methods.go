package rpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

// Verbs lists the actions of supervisorctl that candor has, as a server and as a client.
const Verbs = "status, start, stop, restart, signal, pid, reread, update, add, remove, reload, tail, maintail, shutdown and version"

const supported = "candor supports " + Verbs

// call answers a method. What would end the caller, or candor, before the answer is out goes into afterReply.
func (h *Handler) call(ctx context.Context, method string, params []Value, afterReply *func()) (Value, *Fault) {
	name, ours := strings.CutPrefix(method, "supervisor.")
	if !ours {
		return Value{}, UnknownMethod.fault(supported)
	}
	for _, verb := range []string{"start", "stop", "signal"} {
		if reach, ok := strings.CutPrefix(name, verb); ok && (reach == "Process" || reach == "ProcessGroup" || reach == "AllProcesses") {
			return h.act(ctx, verb, reach, params)
		}
	}
	var result Value
	switch name {
	case "getVersion", "getAPIVersion":
		result = String(APIVersion)
	case "getSupervisorVersion":
		result = String(h.Version)
	case "getPID":
		result = Integer(h.Backend.PID())
	case "getState":
		state := h.Backend.State()
		result = record(Integer(int(state)).named("statecode"), String(state.String()).named("statename"))
	case "shutdown":
		result = done()
		if h.Backend.State() == ServerShutdown {
			return Value{}, ShutdownState.fault("already shutting down")
		}
		*afterReply = h.Backend.Shutdown
	case "reloadConfig", "restart", "addProcessGroup", "removeProcessGroup":
		return h.reconfigure(name, params, afterReply)
	case "readLog", "readMainLog":
		return readLog(h.Backend.MainLog(), "supervisord", params)
	case "readProcessStdoutLog", "readProcessLog":
		return h.readProcessLog(Stdout, params)
	case "readProcessStderrLog":
		return h.readProcessLog(Stderr, params)
	case "getAllProcessInfo":
		result = h.allInfo()
	case "getProcessInfo":
		return h.oneInfo(params)
	case "clearProcessLogs", "clearProcessLog":
		// For any other code, supervisorctl's clear prints only a Python error.
		return Value{}, Failed.fault(supported)
	default:
		return Value{}, UnknownMethod.fault(supported)
	}
	if len(params) > 0 {
		return Value{}, IncorrectParameters.fault("this method takes none")
	}
	return result, nil
}

func done() Value { return Value{Kind: KindBool, Int: 1} }

// action is what start, stop or signal does to one process.
type action struct {
	applies func(State) bool
	refusal Code // when it does not apply
	failure Code // for an error without a code
	begin   func(ID) (Wait, error)
	wait    bool
}

// action reads the parameter after the name: a signal, or whether to wait.
func (h *Handler) action(verb string, params []Value) (action, *Fault) {
	if verb == "signal" {
		if len(params) != 1 {
			return action{}, IncorrectParameters.fault("give one signal")
		}
		sig, err := conf.ParseSignal(cmp.Or(params[0].Text, fmt.Sprint(params[0].Int)))
		alive := func(s State) bool { return err != nil || s == Starting || s == Running || s == Stopping }
		return action{alive, NotRunning, Failed, func(id ID) (Wait, error) {
			if err != nil {
				return nil, BadSignal // per process, which is where supervisorctl expects it
			}
			return nil, h.Backend.Signal(id, sig)
		}, false}, nil
	}
	if len(params) > 1 || len(params) == 1 && params[0].Kind != KindBool && params[0].Kind != KindInt {
		return action{}, IncorrectParameters.fault("only a boolean, whether to wait, may follow")
	}
	wait := len(params) == 0 || params[0].Int != 0
	if verb == "stop" {
		return action{State.Started, NotRunning, Failed, h.Backend.Stop, wait}, nil
	}
	if h.Backend.State() != ServerRunning {
		return action{}, ShutdownState.fault("nothing starts during a shutdown or a reload")
	}
	return action{func(s State) bool { return !s.Started() }, AlreadyStarted, SpawnError, h.Backend.Start, wait}, nil
}

func (h *Handler) act(ctx context.Context, verb, reach string, params []Value) (Value, *Fault) {
	targets, single := h.Backend.Processes(), false
	if reach != "AllProcesses" {
		if len(params) == 0 || params[0].Kind != KindString {
			return Value{}, IncorrectParameters.fault("give a name first")
		}
		id := ID{Group: params[0].Text}
		if reach == "Process" {
			id = ParseID(params[0].Text)
		}
		targets = matching(targets, id)
		if len(targets) == 0 {
			return Value{}, BadName.fault(params[0].Text)
		}
		params, single = params[1:], id.Name != ""
	}
	a, fault := h.action(verb, params)
	if fault != nil {
		return Value{}, fault
	}
	targets = slices.DeleteFunc(slices.Clone(targets), func(p Process) bool { return !single && !a.applies(p.State) })
	faults := a.run(ctx, targets)
	if single {
		return done(), faults[0]
	}
	var results []Value
	for i, p := range targets {
		outcome := cmp.Or(faults[i], &Fault{Success, "OK"})
		results = append(results, record(String(p.Name).named("name"), String(p.Group).named("group"),
			Integer(int(outcome.Code)).named("status"), String(outcome.Text).named("description")))
	}
	return array(results), nil
}

// run begins on every process before it waits for any, since one may need a later one.
func (a action) run(ctx context.Context, targets []Process) []*Fault {
	waits, errs := make([]Wait, len(targets)), make([]error, len(targets))
	for i, p := range targets {
		errs[i] = a.refusal
		if a.applies(p.State) {
			waits[i], errs[i] = a.begin(p.ID)
		}
	}
	faults := make([]*Fault, len(targets))
	for i, p := range targets {
		err := errs[i]
		if err == nil && a.wait && waits[i] != nil {
			err = waits[i](ctx)
		}
		faults[i] = faultOf(err, p.String(), a.failure)
	}
	return faults
}

func matching(all []Process, id ID) []Process {
	return slices.DeleteFunc(slices.Clone(all), func(p Process) bool {
		return p.Group != id.Group || id.Name != "" && p.Name != id.Name
	})
}

func (h *Handler) allInfo() Value {
	all := slices.Clone(h.Backend.Processes())
	sort.Slice(all, func(i, j int) bool {
		return cmp.Or(cmp.Compare(all[i].Group, all[j].Group), cmp.Compare(all[i].Name, all[j].Name)) < 0
	})
	var items []Value
	for _, p := range all {
		items = append(items, p.info(time.Now()))
	}
	return array(items)
}

func (h *Handler) oneInfo(params []Value) (Value, *Fault) {
	if len(params) != 1 || params[0].Kind != KindString {
		return Value{}, IncorrectParameters.fault("give one name")
	}
	id := ParseID(params[0].Text)
	if found := matching(h.Backend.Processes(), id); id.Name != "" && len(found) > 0 {
		return found[0].info(time.Now()), nil
	}
	return Value{}, BadName.fault(params[0].Text)
}

func (p Process) info(now time.Time) Value {
	seconds := func(t time.Time) Value { return Integer(int(max(t.Unix(), 0))) }
	return record(
		String(p.Name).named("name"), String(p.Group).named("group"),
		seconds(p.StartedAt).named("start"), seconds(p.StoppedAt).named("stop"), seconds(now).named("now"),
		Integer(int(p.State)).named("state"), String(p.State.String()).named("statename"),
		String(p.SpawnError).named("spawnerr"), Integer(p.ExitStatus).named("exitstatus"),
		String(p.StdoutFile).named("logfile"), String(p.StdoutFile).named("stdout_logfile"),
		String(p.StderrFile).named("stderr_logfile"), Integer(p.PID).named("pid"),
		String(p.description(now)).named("description"),
	)
}

func (p Process) description(now time.Time) string {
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
