package supervisord

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/internal/model"
)

func (f *frontend) Reread() (changes rpc.Changes, err error) {
	f.reconfigureMutex.Lock()
	defer f.reconfigureMutex.Unlock()
	pl := f.planner
	pl.currentMain = &f.mainChoice
	plan, err := pl.load()
	if err != nil {
		return changes, err
	}
	f.setLatestPlan(plan)
	groups := plan.groupNames()
	for _, name := range groups {
		active := f.activeInGroup(name)
		if len(active) == 0 {
			changes.Added = append(changes.Added, name)
		} else if groupChanged(active, plan.file, name) {
			changes.Changed = append(changes.Changed, name)
		}
	}
	for _, p := range f.activeProcesses() {
		if !slices.Contains(groups, p.Group) && !slices.Contains(changes.Removed, p.Group) {
			changes.Removed = append(changes.Removed, p.Group)
		}
	}
	return changes, nil
}

// setLatestPlan stores a plan (supervisord.conf translated into candor's config), and logs the warnings that the last plan lacked.
func (f *frontend) setLatestPlan(plan *Plan) {
	for _, warning := range plan.Warnings {
		if !slices.Contains(f.latestPlan.Warnings, warning) {
			f.controls.Log(model.Warn, "", warning)
		}
	}
	f.latestPlan = plan
}

// groupChanged reports whether a group's active processes differ from those that a file defines for it.
func groupChanged(active []*activeProcess, file *conf.Config, group string) bool {
	// Like supervisord, ignore a section's file and line, and whether a default such as stopsignal=TERM is written out. Environment
	// is cleared because the full environment, with the variables of [supervisord], is compared below.
	withoutIgnored := func(p conf.Process) conf.Process {
		p.SectionPosition, p.Environment, p.StopSignalGiven, p.StopWaitGiven = conf.Position{}, nil, false, false
		p.Stdout.Tee, p.Stderr.Tee = false, false
		return p
	}
	wanted := filter(file.Processes, func(p conf.Process) bool { return p.Group == group })
	return !slices.EqualFunc(active, wanted, func(a *activeProcess, w conf.Process) bool {
		return reflect.DeepEqual(withoutIgnored(a.Process), withoutIgnored(w)) && slices.Equal(a.program.Env, file.Environment(w))
	})
}

func (f *frontend) AddGroup(name string) error {
	f.reconfigureMutex.Lock()
	defer f.reconfigureMutex.Unlock()
	switch {
	case !slices.Contains(f.latestPlan.groupNames(), name):
		return rpc.BadName
	case len(f.activeInGroup(name)) > 0:
		return rpc.AlreadyAdded
	}
	programs, next := f.activate(f.latestPlan, name)
	if f.controls.Add(context.Background(), programs, next) != nil {
		return rpc.ShutdownState // No active program has these names, so only a shutdown makes Add fail.
	}
	return nil
}

func (f *frontend) RemoveGroup(name string) error {
	f.reconfigureMutex.Lock()
	defer f.reconfigureMutex.Unlock()
	group := f.activeInGroup(name)
	if len(group) == 0 {
		return rpc.BadName
	}
	f.awaitLeftovers(group)
	if f.deactivate(group) != nil {
		return rpc.StillRunning
	}
	f.hub.publish(event{eventType: conf.EventGroupRemoved, payload: "groupname:" + name + "\n"})
	if slices.ContainsFunc(group, func(p *activeProcess) bool { return p.program.Main }) && f.latestPlan.mainChoice.names == nil {
		f.controls.Announce(model.Warn, "no program is main now that "+name+" is removed, so no crash ends the container; "+
			"supervisorctl reload chooses anew")
	}
	return nil
}

// awaitLeftovers waits while candor stops the processes that the group's exited programs have left behind, since the group cannot be
// removed until those are gone. It waits by calling Hold, which returns once a program has fully stopped. It does not wait if a program of
// the group still runs, as the removal then fails anyway, or if a main program (one whose end ends the container) is stopping.
func (f *frontend) awaitLeftovers(group []*activeProcess) {
	var names []string
	for _, p := range group {
		switch status := f.statusOf(p); {
		case status.State == model.Stopping && status.PID == 0 && !status.Main:
			names = append(names, status.Name)
		case status.State != model.Held && status.State != model.Exited:
			return
		}
	}
	for _, name := range names {
		_ = f.controls.Hold(context.Background(), name) // If the hold fails, so does the removal.
	}
}

// Reload serves `supervisorctl reload`. It reads supervisord.conf first, so that a bad file stops nothing. The function that it
// returns stops every program and starts those of the new file.
func (f *frontend) Reload() (restart func(), err error) {
	plan, err := f.planner.load()
	if err != nil {
		return nil, err
	}
	if !f.compareAndSwapState(rpc.SupervisorRunning, rpc.SupervisorRestarting) {
		return nil, rpc.ShutdownState
	}
	f.controls.Log(model.Info, "", "reloading: every program is stopped, and started again from "+plan.file.File)
	f.hub.publish(event{eventType: conf.EventSupervisorStopping})
	return func() { f.runner.Go(func() { f.replaceAllPrograms(plan) }) }, nil
}

// replaceAllPrograms stops and removes every program, and then adds those of the plan.
// It gives up if Hold (a stop) or Add fails, which happens only once the container has begun to end.
func (f *frontend) replaceAllPrograms(plan *Plan) {
	f.reconfigureMutex.Lock()
	defer f.reconfigureMutex.Unlock()
	old := f.activeProcesses()
	// A `supervisorctl start` from just before the reload may start a program again after its Hold.
	// deactivate then fails, so the programs are stopped once more.
	for removed := false; !removed; removed = f.deactivate(old) == nil {
		for _, p := range slices.Backward(old) {
			if f.controls.Hold(context.Background(), p.FullName()) != nil {
				return
			}
		}
		if f.State() == rpc.SupervisorShutdown {
			return
		}
	}
	f.setLatestPlan(plan)
	f.mainChoice = plan.mainChoice
	f.controls.SetLogLevel(plan.Config.LogLevel)
	f.announceMain(plan)
	if f.controls.Add(context.Background(), f.activateAll(plan), "") == nil {
		f.compareAndSwapState(rpc.SupervisorRestarting, rpc.SupervisorRunning)
	}
}

// reloadOnSIGHUP does what `supervisorctl reload` does, and reports an error to the log.
func (f *frontend) reloadOnSIGHUP() {
	restart, err := f.Reload()
	f.sighupPending.Store(false)
	if errors.Is(err, rpc.ShutdownState) {
		err = errors.New("a shutdown or another reload is under way")
	}
	if err != nil {
		f.controls.Log(model.Error, "", "SIGHUP asks for a reload, but nothing was changed: "+err.Error())
		return
	}
	restart()
}
