package supervisord

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/internal/model"
)

// configuration is what was read last. Its mutex lets one change happen at a time, and the loop never takes it.
type configuration struct {
	sync.Mutex
	plan *Plan
	// main was chosen at the start or the last reload.
	main mainChoice
}

func (b backend) Reread() (changes rpc.Changes, err error) {
	b.latest.Lock()
	defer b.latest.Unlock()
	request := b.request
	request.settled = &b.latest.main
	plan, err := request.load()
	if err != nil {
		return changes, err
	}
	b.adopt(plan)
	groups := plan.groups()
	for _, name := range groups {
		active := b.group(name)
		if len(active) == 0 {
			changes.Added = append(changes.Added, name)
		} else if differs(active, plan.file, name) {
			changes.Changed = append(changes.Changed, name)
		}
	}
	for _, p := range b.processes() {
		if !slices.Contains(groups, p.Group) && !slices.Contains(changes.Removed, p.Group) {
			changes.Removed = append(changes.Removed, p.Group)
		}
	}
	return changes, nil
}

// adopt makes a plan the latest, and logs the warnings that the one before did not have.
func (f *frontend) adopt(plan *Plan) {
	for _, notice := range plan.Ignored {
		if !slices.Contains(f.latest.plan.Ignored, notice) {
			f.controls.Log(model.Warn, "", notice)
		}
	}
	f.latest.plan = plan
}

// differs reports whether a file would run a group otherwise than it is run.
func differs(active []*activeProcess, file *conf.Config, group string) bool {
	// supervisord compares values: not where a section stands, nor whether a default is spelt out.
	values := func(p conf.Process) conf.Process {
		p.Position, p.Environment, p.StopSignalGiven, p.StopWaitGiven = conf.Position{}, nil, false, false
		p.Stdout.Copied, p.Stderr.Copied = false, false
		return p
	}
	wanted := filter(file.Processes, func(p conf.Process) bool { return p.Group == group })
	return !slices.EqualFunc(active, wanted, func(a *activeProcess, w conf.Process) bool {
		return reflect.DeepEqual(values(a.Process), values(w)) && slices.Equal(a.program.Env, file.Environment(w))
	})
}

func (b backend) AddGroup(name string) error {
	b.latest.Lock()
	defer b.latest.Unlock()
	switch {
	case !slices.Contains(b.latest.plan.groups(), name):
		return rpc.BadName
	case len(b.group(name)) > 0:
		return rpc.AlreadyAdded
	}
	programs, next := b.activate(b.latest.plan, name)
	if b.controls.Add(context.Background(), programs, next) != nil {
		return rpc.ShutdownState // the names are free, so nothing else refuses
	}
	return nil
}

func (b backend) RemoveGroup(name string) error {
	b.latest.Lock()
	defer b.latest.Unlock()
	group := b.group(name)
	if len(group) == 0 {
		return rpc.BadName
	}
	b.awaitLeftovers(group)
	if b.remove(group) != nil {
		return rpc.StillRunning
	}
	b.hub.Publish(event{Type: conf.GroupRemoved, Payload: "groupname:" + name + "\n"})
	if slices.ContainsFunc(group, func(p *activeProcess) bool { return p.program.Main }) && b.latest.plan.main.names == nil {
		b.controls.Announce(model.Warn, "no program is main now that "+name+" is removed, so no crash ends the container; supervisorctl reload chooses anew")
	}
	return nil
}

// awaitLeftovers holds the programs that have exited while candor still stops what they left, as no client stops those before a removal.
// It holds none if the removal will be refused anyway, or if a main program's ending is about to end the container.
func (b backend) awaitLeftovers(group []*activeProcess) {
	var names []string
	for _, p := range group {
		switch now := b.condition(p); {
		case now.State == model.Stopping && now.PID == 0 && !now.Main:
			names = append(names, now.Name)
		case now.State != model.Held && now.State != model.Exited:
			return
		}
	}
	for _, name := range names {
		_ = b.controls.Hold(context.Background(), name) // If that fails, so does the removal.
	}
}

// Reload reads the file before it stops anything, so that a bad one changes nothing.
func (b backend) Reload() (restart func(), err error) {
	plan, err := b.request.load()
	if err != nil {
		return nil, err
	}
	if !b.changeState(rpc.ServerRunning, rpc.ServerRestarting) {
		return nil, rpc.ShutdownState
	}
	b.controls.Log(model.Info, "", "reloading: every program is stopped, and started again from "+plan.file.File)
	b.hub.Publish(event{Type: conf.SupervisorStopping})
	return func() { b.runner.Go(func() { b.restart(plan) }) }, nil
}

// restart gives up when the container begins to end, which is the only cause of an error here.
func (f *frontend) restart(plan *Plan) {
	f.latest.Lock()
	defer f.latest.Unlock()
	old := f.processes()
	// A start that was accepted just before the reload can come after its program's turn, and takes another round.
	for removed := false; !removed; removed = f.remove(old) == nil {
		for _, p := range slices.Backward(old) {
			if f.controls.Hold(context.Background(), p.FullName()) != nil {
				return
			}
		}
		if f.state() == rpc.ServerShutdown {
			return
		}
	}
	f.adopt(plan)
	f.latest.main = plan.main
	f.controls.SetLogLevel(plan.Config.LogLevel)
	f.announce(plan)
	if f.controls.Add(context.Background(), f.activateAll(plan), "") == nil {
		f.changeState(rpc.ServerRestarting, rpc.ServerRunning)
	}
}

// reloadOnSignal is supervisorctl reload, with the log in place of a client.
func (f *frontend) reloadOnSignal() {
	restart, err := backend{f}.Reload()
	f.readingForHUP.Store(false)
	if errors.Is(err, rpc.ShutdownState) {
		err = errors.New("a shutdown or another reload is under way")
	}
	if err != nil {
		f.controls.Log(model.Error, "", "SIGHUP asks for a reload, but nothing was changed: "+err.Error())
		return
	}
	restart()
}
