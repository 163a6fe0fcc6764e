package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
)

const (
	// stateGrace is the longest that a start or an exit waits for the state directory.
	stateGrace = 2 * time.Second
	saveRetry  = 30 * time.Second
)

var errHung = errors.New("it does not answer")

// ledger is the history, and the business of getting it onto a disk that may fail or hang.
type ledger struct {
	scribe
	dir   string
	store *history.Store // nil if nothing is saved
	state *history.State
	dirty bool

	// published trails state until a save is over, so that a kill cannot make a scraped total go down.
	published           *history.State
	saves, lastFinished int
	persistent, failing bool
	hung                bool
}

func newLedger() ledger { return ledger{state: history.New(), published: history.New()} }

// record returns the state, for a change that the loop will save.
func (l *loop) record() *history.State {
	l.ledger.dirty = true
	return l.ledger.state
}

func (l *loop) openHistory() {
	g := &l.ledger
	l.openMark()
	if g.dir = l.cfg.StateDir; g.dir == model.Off {
		return
	}
	setting, result := g.dir, make(chan opened, 1)
	if g.dir == "" {
		g.dir = model.DefaultStateDir
	}
	l.background(func() {
		var o opened
		if dir := existing(setting, model.DefaultStateDir); dir != "" {
			o.store, o.state, o.warning, o.err = history.OpenStore(dir)
		}
		result <- o
	})
	select {
	case o := <-result:
		if l.adopt(o) {
			l.saveAndWait()
		}
	case <-time.After(stateGrace):
		l.historyFailed(errHung)
		l.background(func() {
			o := <-result
			l.post(func() {
				g.failing = o.err == nil // an error is news
				l.adopt(o)
				l.saveHistory()
			})
		})
	}
}

// opened is the result of history.OpenStore.
type opened struct {
	store   *history.Store
	state   *history.State
	warning string
	err     error
}

// adopt goes on from the saved state, and reports whether there is any. On a slow volume, programs have started by now.
func (l *loop) adopt(o opened) bool {
	if o.err != nil {
		l.historyFailed(o.err)
	} else if o.warning != "" {
		l.trouble(status.HistoryErrors, "", o.warning)
	}
	if o.store == nil {
		return false
	}
	for _, ending := range o.state.CloseRun(time.Now(), history.ThisNode()) {
		l.log.Print(model.Warn, ending.Program, "the previous container's ending: "+ending.Message[len("candor: "):])
	}
	for _, p := range l.board.Snapshot.Load().Programs {
		if !p.StartedAt.IsZero() || p.LastExit != nil {
			o.state.Started(p.Name, true)
		}
	}
	o.state.Continue(l.record())
	l.ledger.store, l.ledger.state = o.store, o.state
	return true
}

// saveHistory starts a save if there is something new.
func (l *loop) saveHistory() {
	g := &l.ledger
	if !g.dirty || l.verdict != nil { // the last save is closeHistory's
		return
	}
	g.dirty = false
	state := g.state.Clone()
	if g.store == nil {
		g.published = state
		return
	}
	g.saves++
	number, store := g.saves, g.store
	// A save is over once when it is late, and again if it then returns.
	finish := func(err error) {
		l.post(func() {
			if number > g.lastFinished || number == g.lastFinished && !errors.Is(err, errHung) {
				l.saved(number, state, err)
				l.publish()
			}
		})
	}
	late := time.AfterFunc(stateGrace, func() { finish(errHung) })
	g.submit(l, func() {
		err := save(store, state)
		late.Stop()
		finish(err)
	})
}

// saveAndWait is for the times when the loop is not running.
func (l *loop) saveAndWait() {
	g := &l.ledger
	g.dirty = false
	state := g.state.Clone()
	if g.store == nil {
		g.published = state
		return
	}
	g.saves++
	result, store, grace := make(chan error, 1), g.store, stateGrace
	if g.hung {
		grace /= 10
	}
	g.submit(l, func() { result <- save(store, state) })
	if await(g.written, grace) && len(result) > 0 {
		l.saved(g.saves, state, <-result)
	} else {
		l.saved(g.saves, state, errHung)
	}
}

// save refreshes the mark's evidence, so that older OOM kills on the node are not held against this run.
func save(store *history.Store, state *history.State) error {
	stored := *state
	if state.Run != nil {
		run := *state.Run
		run.Node = history.ThisNode()
		stored.Run = &run
	}
	return store.Save(&stored)
}

func (l *loop) saved(number int, state *history.State, err error) {
	g := &l.ledger
	g.lastFinished, g.published, g.persistent, g.hung = number, state, err == nil, errors.Is(err, errHung)
	if err == nil {
		if g.failing {
			l.log.Print(model.Info, "", "the history is being saved again in "+g.dir)
		}
		g.failing = false
		return
	}
	l.historyFailed(err)
	time.AfterFunc(saveRetry, func() {
		l.post(func() {
			if g.failing && number == g.saves {
				l.record()
				l.saveHistory()
			}
		})
	})
}

func (l *loop) historyFailed(err error) {
	l.board.Errors[status.HistoryErrors].Add(1)
	if !l.ledger.failing {
		l.ledger.failing = true
		l.log.Print(model.Warn, "", fmt.Sprintf("cannot keep the history in %s: %v. The program is not affected, but exits and restarts will not outlive this container; check --state-dir and its volume",
			l.ledger.dir, err))
	}
}

func (l *loop) closeHistory() {
	if l.ledger.store != nil {
		l.lastLookAtData()
	}
	l.record().Run = nil
	l.saveAndWait()
}
