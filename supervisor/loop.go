package supervisor

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/cgroup"
	"github.com/candor-init/candor/internal/inbox"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/logging"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/version"
	"github.com/candor-init/candor/signals"
)

// loop turns the outside world into events for the machine, and performs its
// effects. One goroutine owns all of it; others hand it work through post.
type loop struct {
	// These may be used from any goroutine.
	cfg   *model.Config
	board *status.Board
	log   *logging.Logger
	inbox chan func()
	done  chan struct{}

	signals  <-chan syscall.Signal
	echoes   []syscall.Signal // that candor has brought on itself, and will not forward
	terminal *proc.Terminal
	machine  *lifecycle.Machine
	answers  []lifecycle.Event // to effects of the present step
	timer    *time.Timer
	wake     time.Time
	verdict  *exitcode.Ending

	programs  []*program
	helpers   map[int]*helper // by pid, which is also their group
	childless bool
	oomKills  uint64
	settle    func()                  // what would only delay the first start
	refused   map[syscall.Signal]bool // signals that could not be sent, and were logged

	tickets    map[lifecycle.Ticket]chan<- string
	lastTicket lifecycle.Ticket

	ledger  ledger
	notes   notes
	nesting nesting
}

func newLoop(cfg *model.Config) *loop {
	l := &loop{
		cfg: cfg, board: &status.Board{Memory: cgroup.Own()}, inbox: make(chan func()), done: make(chan struct{}), childless: true,
		helpers: map[int]*helper{}, refused: map[syscall.Signal]bool{}, tickets: map[lifecycle.Ticket]chan<- string{},
	}
	inbox.Open()
	if l.terminal = proc.Foreground(); l.terminal != nil && cfg.Programs[0].Compat.NewSession {
		l.signals = signals.Receive() // letting go of a terminal brings a HUP
		if l.terminal.Release() {
			l.echoes = []syscall.Signal{syscall.SIGHUP, syscall.SIGCONT}
		} else {
			l.terminal = nil
		}
	}
	l.log = logging.New(cfg.LogLevel, cfg.LogJSON, l.counter(status.LogErrors))
	if cfg.Frontend != nil {
		l.log.Copy = cfg.Frontend.Logged
	}
	l.deferToOuter()
	l.machine = lifecycle.New(cfg, lifecycle.World{
		Terminal:   proc.IsTerminal(syscall.Stdin) || l.terminal != nil,
		Kubernetes: os.Getenv("KUBERNETES_SERVICE_HOST") != "",
	})
	for _, p := range cfg.Programs {
		l.programs = append(l.programs, &program{cfg: p})
	}
	l.ledger = newLedger()
	l.publish()
	return l
}

func (l *loop) run() (verdict exitcode.Ending) {
	defer close(l.done)
	reapable, reaped := make(chan struct{}), make(chan time.Duration, 1)
	defer func() {
		if fault := recover(); fault != nil {
			verdict = l.lifeboat(fault, reapable, reaped)
		}
	}()
	l.timer = time.NewTimer(time.Hour)
	l.timer.Stop()
	l.dispatch(lifecycle.Tick{})
	go func() {
		for pause := range reaped {
			time.Sleep(pause)
			proc.AwaitChange()
			reapable <- struct{}{}
		}
	}()
	// Waiting for a child is cheaper than waiting without one, so it begins after the first start, if one is under way.
	beginWaiting := sync.OnceFunc(func() { reaped <- 0 })
	if !slices.ContainsFunc(l.programs, func(p *program) bool { return p.run != nil }) {
		beginWaiting()
	}
	for l.verdict == nil {
		select {
		case sig := <-l.signals:
			l.receive(sig)
		case <-reapable:
			reaped <- l.reap()
		case work := <-l.inbox:
			work()
		case <-l.timer.C:
			l.wake = time.Time{}
			l.dispatch(lifecycle.Tick{})
		}
		beginWaiting()
	}
	return *l.verdict
}

// post has the loop do some work, unless it has ended.
func (l *loop) post(work func()) bool {
	select {
	case l.inbox <- work:
		return true
	case <-l.done:
		return false
	}
}

func (l *loop) send(event lifecycle.Event) { l.post(func() { l.dispatch(event) }) }

// dispatch steps the machine with an event, and with the answers to what that makes it ask.
func (l *loop) dispatch(event lifecycle.Event) {
	changed := false
	for {
		effects, stepChanged := l.machine.Step(time.Now(), event)
		changed = changed || stepChanged
		for _, effect := range effects {
			l.perform(effect)
		}
		if len(l.answers) == 0 {
			break
		}
		event, l.answers = l.answers[0], l.answers[1:]
	}
	if !changed {
		return
	}
	if wake := l.machine.Wake(); !wake.Equal(l.wake) {
		if l.wake = wake; wake.IsZero() {
			l.timer.Stop()
		} else {
			l.timer.Reset(time.Until(wake))
		}
	}
	l.saveHistory()
	l.publish()
}

func (l *loop) receive(sig syscall.Signal) {
	if i := slices.Index(l.echoes, sig); i >= 0 {
		l.echoes = slices.Delete(l.echoes, i, i+1)
		return
	}
	l.board.Signals[sig].Add(1)
	if l.cfg.Frontend == nil || !l.cfg.Frontend.Intercept(sig) {
		l.signal(sig)
	}
}

func (l *loop) signal(sig syscall.Signal) {
	event := lifecycle.Signal{Signal: sig}
	if slices.Contains(l.cfg.StopOn, sig) {
		// What has happened already must not be put down to the request.
		l.reap()
		l.countOOMKills()
		event.StartupRefused, event.LiveRefused = l.board.Refused()
	}
	l.dispatch(event)
}

func (l *loop) publish() {
	programs := l.machine.Programs()
	for i := range programs {
		programs[i].LastExit = l.ledger.state.Programs[programs[i].Name].Last
	}
	if l.nesting.outer != nil {
		l.nesting.outer.Publish(programs)
	}
	l.board.Snapshot.Store(&status.Snapshot{
		Version: version.String(), Programs: l.nesting.merge(programs), History: l.ledger.published, StatePersistent: l.ledger.persistent,
	})
}

func (l *loop) counter(component status.Component) func() {
	return func() { l.board.Errors[component].Add(1) }
}

// trouble logs and counts a fault that candor works on through.
func (l *loop) trouble(component status.Component, program, text string) {
	l.board.Errors[component].Add(1)
	l.log.Print(model.Warn, program, text)
}
