package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// admit asks the guard whether the program may start. It runs off the loop.
func (l *loop) admit(r *run) error {
	if r.guard == nil || r.ctx.Err() != nil { // a start that was called off takes no lock
		return nil
	}
	blocked := func(why string) { l.send(machine.Blocked{Run: r.id, Detail: why}) }
	const hung = 5 * time.Second
	slow := time.AfterFunc(r.cfg.Data.LockTimeout+hung, func() { blocked(r.cfg.Data.Dir + " does not answer; check its volume") })
	defer slow.Stop()
	if !r.cfg.Data.RequireData { // which the guard sees to
		if err := l.refuseEmptied(r); err != nil {
			return err
		}
	}
	recall := func(empty bool) (model.DataState, error) {
		slow.Stop()
		defer slow.Reset(hung)
		return l.recall(r, empty, blocked)
	}
	data, err := r.guard.Admit(r.ctx, recall, blocked)
	if err == nil {
		l.post(dataAdmitted{r.cfg.Data.Dir, data})
	}
	return err
}

// handOver is how long the history may lag: a container that ends lets go of both its locks at once.
const handOver = time.Second

// recall returns what the history remembers of a data directory. The history may still be on its way,
// from a slow volume or from a container that is ending, and is waited for as far as it matters.
func (l *loop) recall(r *run, empty bool, blocked func(why string)) (model.DataState, error) {
	guard := r.cfg.Data
	decisive := guard.RequireData && empty
	known := l.askAboutData(guard.Dir)
	if known.source == record.InUse {
		l.awaitHistory(r.ctx, handOver)
	}
	if decisive && !background.IsClosed(l.recorder.Settled()) {
		blocked(fmt.Sprintf("%s is empty, and the history that says if it held data has not been loaded; waiting up to %s (--lock-timeout)",
			guard.Dir, text.Duration(guard.LockTimeout)))
		l.awaitHistory(r.ctx, guard.LockTimeout)
	}
	known = l.askAboutData(guard.Dir)
	switch {
	case r.ctx.Err() != nil:
		return model.NoData, r.ctx.Err()
	case known.data != model.NoData:
	case decisive && known.source == record.InUse:
		return model.NoData, fmt.Errorf("%s is empty, and another container still has the history that --require-data goes by. Stop that one first, or give each its own --state-dir", guard.Dir)
	case guard.RequireData && known.source != record.InUse && (known.source != record.Disk || known.failing):
		l.trouble(model.VolumeErrors, r.cfg.Name, "--require-data has no history to go by, so it lets the program start; give --state-dir on another persistent volume")
	}
	return known.data, nil
}

func (l *loop) awaitHistory(ctx context.Context, timeout time.Duration) {
	clock := new(background.Clock)
	clock.SetAlarm(clock.Now().Add(timeout))
	background.AwaitUnpaused(ctx, clock, l.recorder.Settled())
}

// dataQuestion asks what the history knows of a directory.
type dataQuestion struct {
	dir    string
	answer chan<- dataAnswer
}

type dataAnswer struct {
	data    model.DataState
	created []string // directories
	source  record.Source
	failing bool
}

func (m dataQuestion) deliverTo(l *loop) {
	m.answer <- dataAnswer{l.recorder.Data(m.dir), l.recorder.CreatedDirs(), l.recorder.Source(), l.recorder.Failing()}
}

func (l *loop) askAboutData(dir string) dataAnswer {
	answer := make(chan dataAnswer, 1)
	if !l.post(dataQuestion{dir, answer}) {
		return dataAnswer{}
	}
	return <-answer
}

// dataAdmitted says what a data directory held when a program was allowed to start on it.
type dataAdmitted struct {
	dir  string
	data model.DataState
}

func (m dataAdmitted) deliverTo(l *loop) {
	l.recorder.SetData(m.dir, m.data)
	l.saveHistory()
}

// inspectData is one attempt of the data-dir check. It runs off the loop.
func (l *loop) inspectData(r *run, ready bool) probes.Result {
	result := probes.Result{State: probes.Serving}
	if ready {
		result = l.inspectOwn(r)
	}
	if r.guard == nil {
		return result
	}
	result, hasData := r.guard.Inspect(ready)
	if ready {
		l.post(dataInspected{r.cfg.Data.Dir, hasData})
	}
	return result
}

// dataInspected says whether the directory of a program that has been ready holds data.
type dataInspected struct {
	dir     string
	hasData bool
}

func (m dataInspected) deliverTo(l *loop) {
	if m.hasData {
		l.recorder.SetData(m.dir, model.DataFilled)
	} else if l.recorder.Data(m.dir) == model.DataFilling {
		l.recorder.SetData(m.dir, model.NoData) // its set-up is over, and wrote nothing
	}
	l.saveHistory()
}

// lastLookAtData notices data that was first written in the stop, as Redis's is.
func (l *loop) lastLookAtData() {
	for _, p := range l.programs.list {
		r, dir := p.run, p.cfg.Data.Dir
		if r == nil || r.guard == nil || !background.IsClosed(r.ready) || l.recorder.Data(dir) == model.DataFilled {
			continue
		}
		hasData := false
		if l.background.Within(500*time.Millisecond, func() { _, hasData = r.guard.Inspect(true) }) && hasData {
			l.recorder.SetData(dir, model.DataFilled)
		}
	}
}
