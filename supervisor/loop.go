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

// loop turns the outside world into events for the state machine, and performs its effects.
// It alone forks, signals and reaps. One goroutine owns it, and others post it messages.
type loop struct {
	// These may be used from any goroutine.
	cfg        *model.Config // but not its Programs; the loop's own list is the current one
	shared     *model.SharedStatus
	cgroup     *memory.Cgroup // nil if it cannot be read
	log        *output.Logger
	background background.Runner
	shrinkHeap sync.Once
	locks      datadir.Locks
	inbox      chan message
	done       chan struct{} // closed when the loop takes no more messages

	machine *machine.Machine
	answers []machine.Event  // to effects of the present step
	clock   background.Clock // the machine's, whose times go through Wall before anyone sees them
	backlog backlog
	verdict *exitcode.Ending // set by the machine's last effect

	openedPort    bool // at the start, which a one-off command does not
	stopRequested bool
	signals       <-chan syscall.Signal
	echoes        []syscall.Signal // that candor has brought on itself, and will not forward
	unsendable    model.SignalSet  // that could not be sent, and were logged
	terminal      *linux.Terminal

	programs programs
	// removedAfterRunning has the names whose next start is not their first in this container.
	removedAfterRunning map[string]bool
	sideCommands        sideCommands
	childless           bool
	oomKills            uint64
	sampling            sampling

	adminCommands  adminCommands
	recorder       *record.Recorder
	terminationLog *record.TerminationLog
	outer          *control.Outer
	inner          innerCandor
	// relayedLines is the output that this candor saw, for a nested one's failure that comes with none.
	relayedLines []string
}

// message is what another goroutine tells the loop. Each kind is defined beside the work that sends it.
type message interface {
	// deliverTo runs on the loop, and must not block.
	deliverTo(*loop)
}

func newLoop(cfg *model.Config) *loop {
	l := &loop{
		cfg: cfg, shared: &model.SharedStatus{}, cgroup: memory.OwnCgroup(), inbox: make(chan message), done: make(chan struct{}),
		childless: true, removedAfterRunning: map[string]bool{}, signals: signals.Receive(),
	}
	if l.cgroup != nil {
		l.shared.Memory = l.cgroup
	}
	l.background.OnPanic = l.reportBug
	l.sideCommands.surveyor.Runner = l.background
	for id, p := range cfg.Programs {
		l.programs.add(id, p)
	}
	l.takeTerminal()
	l.log = output.NewLogger(cfg.LogLevel, cfg.LogJSON, l.counter(model.LogErrors))
	if cfg.Frontend != nil {
		l.log.Copy = cfg.Frontend.Logged
	}
	l.yieldToOuter()
	l.machine = machine.New(cfg, machine.World{
		Terminal:   linux.IsTerminal(syscall.Stdin) || l.terminal != nil,
		Kubernetes: inKubernetes(),
	})
	l.recorder = record.New(record.Options{
		StateDir: cfg.StateDir, Kubernetes: inKubernetes(), Runner: l.background, Log: l.log.Print, CountError: l.counter(model.HistoryErrors),
	})
	l.publish()
	return l
}

func inKubernetes() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// run returns the verdict, once every program has ended.
func (l *loop) run() (verdict exitcode.Ending) {
	defer close(l.done)
	children := newChildWatch()
	defer func() {
		if fault := recover(); fault != nil {
			verdict = l.runAfterPanic(fault, children)
		}
	}()
	l.dispatch(machine.Tick{})
	// Waiting for a child is cheaper than waiting without one, so it begins after the first start, if one is under way.
	beginWatching := sync.OnceFunc(func() { children.resume(0) })
	if !slices.ContainsFunc(l.programs.list, func(p *program) bool { return p.run != nil }) {
		beginWatching()
	}
	for l.verdict == nil {
		select {
		case sig := <-l.signals:
			l.receive(sig)
		case <-children.changed:
			children.resume(l.reap())
		case m := <-l.inbox:
			m.deliverTo(l)
		case news := <-l.recorder.Progress():
			l.recorder.Take(news)
			l.publish()
			continue // no child can have started
		case <-l.clock.Beats():
			if l.clock.Rings() {
				l.dispatch(machine.Tick{})
			}
		}
		beginWatching()
	}
	return *l.verdict
}

// post hands the loop a message, and reports whether it was still there to take it.
func (l *loop) post(m message) bool {
	select {
	case l.inbox <- m:
		return true
	case <-l.done:
		return false
	}
}

// machineEvent is a message that only the state machine has to hear.
type machineEvent struct{ event machine.Event }

func (m machineEvent) deliverTo(l *loop) { l.dispatch(m.event) }

func (l *loop) send(event machine.Event) { l.post(machineEvent{event}) }

// dispatch steps the machine with an event, and with the answers to what that makes it ask.
func (l *loop) dispatch(event machine.Event) {
	changed := l.step(event)
	for len(l.answers) > 0 {
		event, l.answers = l.answers[0], l.answers[1:]
		changed = l.step(event) || changed
	}
	l.settle(changed)
}

// settle shows what the effects have done.
func (l *loop) settle(changed bool) {
	if changed {
		l.clock.SetAlarm(l.machine.Wake())
		l.saveHistory()
		l.publish()
	}
	// Whoever gets a reply finds its result in the snapshot.
	l.adminCommands.sendReplies()
}

func (l *loop) step(event machine.Event) (changed bool) {
	effects, changed := l.machine.Step(l.clock.Now(), event)
	for _, effect := range effects {
		l.submit(effect)
	}
	return changed
}

// publish replaces the snapshot that routes, metrics and subcommands read.
func (l *loop) publish() {
	if l.backlog.waiting {
		return // the machine is ahead of the history
	}
	programs := l.machine.Programs()
	for i := range programs {
		programs[i].StartedAt = l.clock.Wall(programs[i].StartedAt)
		programs[i].LastExit = l.recorder.LastEnding(programs[i].Name).Public()
	}
	if l.cfg.Frontend != nil {
		l.cfg.Frontend.Observe(programs)
	}
	l.outer.Publish(programs)
	l.shared.Latest.Store(&model.Status{
		Version: model.Version(), Programs: l.inner.Merge(programs), History: l.recorder.Published(), StatePersistent: l.recorder.Persistent(),
		HistoryLoading: !l.recorder.Whole(),
		DataDirs:       l.programs.dataDirs(),
	})
}

func (l *loop) counter(component model.Component) func() {
	return func() { l.shared.Errors[component].Add(1) }
}

// trouble logs and counts a fault that candor works on through. Any goroutine may call it.
func (l *loop) trouble(component model.Component, program, text string) {
	l.shared.Errors[component].Add(1)
	l.log.Print(model.Warn, program, text)
}
