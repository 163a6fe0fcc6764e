package supervisor

import (
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/output"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/memory"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// loop turns the outside world into events for the state machine, and performs the effects (actions) that the machine returns. It alone
// forks, signals and reaps. One goroutine, "the loop", owns it and must never block. Other goroutines reach the loop's state
// through post and call. Functions that such goroutines use say "off the loop" in their comments.
type loop struct {
	// The fields of this group may be used from any goroutine.
	cfg            *model.Config // cfg.Programs is the initial list; the field programs has the current one
	shared         *model.SharedStatus
	cgroup         *memory.Cgroup // nil if the memory cgroup cannot be read
	log            *output.Logger
	background     background.Runner
	shrinkHeapOnce sync.Once
	locks          datadir.Locks
	inbox          chan func()   // work that post hands to the loop
	done           chan struct{} // closed when the loop no longer reads inbox

	machine *machine.Machine
	// pendingEvents are events that arose while an effect was performed, such as the event Spawned from the effect Spawn. dispatch gives them
	// to the machine next.
	pendingEvents []machine.Event
	// clock gives the machine its time, which stands still while candor is frozen (docker pause). clock.WallTime converts it for display.
	clock background.PauseAwareClock
	// backlog holds effects back while a goroutine searches for why a program ended.
	backlog     backlog
	finalEnding *exitcode.Ending // the container's ending; nil until the machine's last effect sets it

	signals       <-chan syscall.Signal
	validationErr error            // why no program can start, such as a low pid limit; newLoop sets it and loop.start returns it
	stopRequested bool             // candor has been asked to stop, by a signal or by a request such as `supervisorctl shutdown`
	ignoreOnce    []syscall.Signal // the SIGHUP and SIGCONT that the kernel sends when candor gives up its terminal; each is dropped once
	failedSignals model.SignalSet  // signals that could not be sent, so that each is logged only once
	terminal      *linux.Terminal  // nil unless candor has a terminal to hand to the program

	programs programs
	// removedAfterRunning has the names of programs that ran and were removed. If one is added again, its start counts as a restart.
	removedAfterRunning map[string]bool
	helpers             helpers // running exec checks and pre-stop commands
	childless           bool    // candor has no child process
	memory              memoryState
	// openedPortAtStart says that candor opened the --listen port before it started any program. It does not if the command looks like a
	// one-off, such as a backup, since a database server in the same pod may need the port.
	openedPortAtStart bool

	pendingRequests pendingRequests
	// recorder keeps the history: the record of starts and endings that outlives the container.
	recorder       *record.Recorder
	terminationLog *record.TerminationLog
	outer          *control.OuterLink // the candor further up the process tree that this one reports to, or nil
	nested         nestedCandor       // the candor further down the process tree that reports to this one, if any
	// linesBeforeNestedFailure is the last output that this candor saw before a program of the nested candor failed. It goes into the
	// container's final ending if the nested candor's own report of the failure quotes no output.
	linesBeforeNestedFailure []string
}

func newLoop(cfg *model.Config) *loop {
	l := &loop{
		cfg: cfg, shared: &model.SharedStatus{}, cgroup: memory.OwnCgroup(), inbox: make(chan func()), done: make(chan struct{}),
		childless: true, removedAfterRunning: map[string]bool{},
	}
	if l.cgroup != nil {
		l.shared.Memory = l.cgroup
	}
	l.background.OnPanic = l.reportPanic
	l.helpers.procReader.Runner = l.background
	l.programs.byID = map[int]*program{}
	for i, p := range cfg.Programs {
		l.addProgram(machine.ProgramAdded{ID: i, Position: i, Program: p})
	}
	l.log = output.NewLogger(cfg.LogLevel, cfg.LogJSON, l.errorCounter(model.LogErrors))
	if cfg.Frontend != nil {
		l.log.OnLine = cfg.Frontend.Logged
	}
	l.joinOuter()
	l.recorder = record.NewRecorder(cfg.StateDir, inKubernetes(), l.recorderServices(model.HistoryErrors))
	l.terminationLog = record.NewTerminationLog(cfg.TerminationLog, l.programs.representative(), cfg.QuoteTail,
		l.recorderServices(model.TerminationLogErrors))
	// signals.Receive starts threads, so validate first checks that the pid limits leave room for them.
	if l.validationErr = l.validate(); l.validationErr == nil {
		l.signals = signals.Receive()
		l.takeTerminal()
	}
	l.machine = machine.New(cfg, machine.Environment{
		Terminal:   linux.IsTerminal(syscall.Stdin) || l.terminal != nil,
		Kubernetes: inKubernetes(),
	})
	l.publish()
	return l
}

func inKubernetes() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// run is the loop itself. It returns the container's ending, once every program has ended.
func (l *loop) run() (finalEnding exitcode.Ending) {
	defer close(l.done)
	children := newChildWatch()
	defer func() {
		if fault := recover(); fault != nil {
			finalEnding = l.runAfterPanic(fault, children)
		}
	}()
	l.dispatch(machine.Tick{})
	// children wakes the loop when a child changes state. It uses waitid if candor has a child, and must otherwise install a SIGCHLD handler.
	// To avoid the handler, if a program is about to be forked, watching begins only after the loop's next event.
	beginWatching := sync.OnceFunc(func() { children.resume(0) })
	if !slices.ContainsFunc(l.programs.list, func(p *program) bool { return p.run != nil }) {
		beginWatching()
	}
	for l.finalEnding == nil {
		select {
		case sig := <-l.signals:
			l.receiveSignal(sig)
		case <-children.changed:
			children.resume(l.reap())
		case work := <-l.inbox:
			work()
		case update := <-l.recorder.Updates():
			update()
			l.publish()
			continue // This event cannot have forked a child, so beginWatching can wait.
		case <-l.clock.Ticks():
			if l.clock.Expired() {
				l.dispatch(machine.Tick{})
			}
		}
		beginWatching()
	}
	return *l.finalEnding
}

// post has the loop run work, which must not block. It reports false if the loop has ended. It runs off the loop.
func (l *loop) post(work func()) bool {
	select {
	case l.inbox <- work:
		return true
	case <-l.done:
		return false
	}
}

// call is like post, but also waits for work to finish.
func (l *loop) call(work func()) bool {
	finished := make(chan struct{})
	posted := l.post(func() {
		work()
		close(finished)
	})
	if posted {
		<-finished
	}
	return posted
}

// postEvent has the loop dispatch an event. It runs off the loop.
func (l *loop) postEvent(event machine.Event) { l.post(func() { l.dispatch(event) }) }

// dispatch gives the machine an event and performs its effects, and then does the same for any pendingEvents that those produce.
func (l *loop) dispatch(event machine.Event) {
	changed := l.stepMachine(event)
	for len(l.pendingEvents) > 0 {
		event, l.pendingEvents = l.pendingEvents[0], l.pendingEvents[1:]
		changed = l.stepMachine(event) || changed
	}
	l.finishDispatch(changed)
}

func (l *loop) stepMachine(event machine.Event) (changed bool) {
	effects, changed := l.machine.Step(l.clock.Now(), event)
	for _, effect := range effects {
		l.performOrQueue(effect)
	}
	return changed
}

// finishDispatch brings the machine's timer, the history and the status up to date if the machine has changed. It then answers any finished
// requests, such as `candor hold`.
func (l *loop) finishDispatch(changed bool) {
	if changed {
		l.clock.SetDeadline(l.machine.NextTickAt())
		l.saveHistory()
		l.publish()
	}
	// Replies go last, so that a client which then reads the status finds its request's outcome there.
	l.pendingRequests.sendReplies()
}

// saveHistory begins to save what is new. Once the container's ending is known, the last save is left to loop.finalize.
func (l *loop) saveHistory() {
	if l.finalEnding == nil {
		l.recorder.Save()
	}
}

// publish replaces the status that the HTTP health routes, /metrics and subcommands such as `candor status` read.
func (l *loop) publish() {
	if l.backlog.waiting {
		return // candor is still finding out why a program ended. The status must not show that ending before the history has it.
	}
	programs := l.machine.Programs()
	for i := range programs {
		programs[i].StartedAt = l.clock.WallTime(programs[i].StartedAt)
		programs[i].LastExit = l.recorder.LastEnding(programs[i].Name).Public()
	}
	if l.cfg.Frontend != nil {
		l.cfg.Frontend.Observe(programs)
	}
	l.outer.SendStates(programs)
	l.shared.Latest.Store(&model.Status{
		Version: model.Version(), Programs: l.nested.merge(programs), DataDirs: l.programs.dataDirs(),
		History: l.recorder.Published(), StatePersistent: l.recorder.Persistent(), HistoryLoading: l.recorder.TotalsPending(),
	})
}

func (l *loop) errorCounter(component model.Component) func() {
	return func() { l.shared.Errors[component].Add(1) }
}

func (l *loop) recorderServices(component model.Component) record.Services {
	return record.Services{Runner: l.background, Log: l.log.Print, CountError: l.errorCounter(component)}
}

// warnAndCount logs an error that candor survives, and counts it in the metrics. Any goroutine may call it.
func (l *loop) warnAndCount(component model.Component, program, text string) {
	l.shared.Errors[component].Add(1)
	l.log.Print(model.Warn, program, text)
}
