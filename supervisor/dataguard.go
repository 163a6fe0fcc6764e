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

// This file connects the guard of --data-dir to the history, which remembers whether the directory has held data.

// handOverTimeout is how long a start waits for a history that another container has locked. A container that
// ends releases its data directory and its state directory together, so the second lock follows the first closely.
const handOverTimeout = time.Second

// admitDataDir locks the --data-dir, and returns an error if the program must not start on it. It runs off the loop.
func (l *loop) admitDataDir(r *run) error {
	if r.guard == nil || r.ctx.Err() != nil { // A start that was called off takes no lock.
		return nil
	}
	const hungAfter = 5 * time.Second
	data, blocked := r.cfg.Data, l.blockedReporter(r)
	hungTimer := time.AfterFunc(data.LockTimeout+hungAfter, func() { blocked(data.Dir + " does not answer; check its volume") })
	defer hungTimer.Stop()
	// With --require-data, the guard has a stricter rule of its own for an emptied directory.
	if !data.RequireData && r.refusesEmptied() {
		if err := l.refuseEmptied(r, r.expectedDir()); err != nil {
			return err
		}
	}
	recall := func(empty bool) (model.DataState, error) {
		hungTimer.Stop() // A wait for the history is not the data volume's fault.
		defer hungTimer.Reset(hungAfter)
		return l.recallDataState(r, empty)
	}
	state, err := r.guard.Admit(r.ctx, recall, blocked)
	if err == nil {
		l.post(func() {
			l.recorder.SetDataState(data.Dir, state)
			l.saveHistory()
		})
	}
	return err
}

// recallDataState returns what the history says that the --data-dir held. The history may still be loading, from a slow volume or
// from a container that is ending. The full --lock-timeout is spent on that only if the answer decides the start. It runs off the loop.
func (l *loop) recallDataState(r *run, empty bool) (model.DataState, error) {
	data := r.cfg.Data
	decisive := data.RequireData && empty
	if l.readDataHistory(data.Dir).source == record.InUse {
		l.awaitHistory(r.ctx, handOverTimeout)
	}
	if decisive && !background.IsClosed(l.recorder.LoadDone()) {
		l.awaitHistoryBlocked(r, data.Dir+" is empty, and the history that says if it held data has not been loaded")
	}
	history := l.readDataHistory(data.Dir)
	unusable := history.source != record.InUse && (history.source != record.Disk || history.saveFailed)
	switch {
	case r.ctx.Err() != nil:
		return model.NoData, r.ctx.Err()
	case history.state != model.NoData:
	case decisive && history.source == record.InUse:
		return model.NoData, fmt.Errorf("%s is empty, and another container still has the history that --require-data goes by. "+
			"Stop that one first, or give each its own --state-dir", data.Dir)
	case data.RequireData && unusable:
		l.warnAndCount(model.VolumeErrors, r.cfg.Name,
			"--require-data has no history to go by, so it lets the program start; give --state-dir on another persistent volume")
	}
	return history.state, nil
}

// awaitHistory waits for the saved history to be loaded. It runs off the loop.
func (l *loop) awaitHistory(ctx context.Context, timeout time.Duration) {
	var clock background.PauseAwareClock
	clock.SetDeadline(clock.Now().Add(timeout))
	background.ReceiveBeforeDeadline(ctx, &clock, l.recorder.LoadDone())
}

// awaitHistoryBlocked says why a start is blocked, and waits up to --lock-timeout for the saved history. It runs off the loop.
func (l *loop) awaitHistoryBlocked(r *run, why string) {
	timeout := r.cfg.Data.LockTimeout
	l.postEvent(machine.StartBlocked{Run: r.id, Detail: why + "; waiting up to " + text.Duration(timeout) + " (--lock-timeout)"})
	l.awaitHistory(r.ctx, timeout)
}

// dataHistory is a copy of what the recorder knows of data directories, for use off the loop.
type dataHistory struct {
	state       model.DataState // of the directory that was asked about
	createdDirs []string        // all directories in which an entry point has created a database
	source      record.Source
	saveFailed  bool
}

// readDataHistory fetches a dataHistory from the loop. It runs off the loop.
func (l *loop) readDataHistory(dir string) (history dataHistory) {
	l.call(func() {
		history = dataHistory{l.recorder.DataState(dir), l.recorder.CreatedDirs(), l.recorder.Source(), l.recorder.LastSaveFailed()}
	})
	return history
}

// checkDataDir is one attempt of the data-dir check. ready says whether the program has been ready. It runs off the loop.
func (l *loop) checkDataDir(r *run, ready bool) probes.Result {
	result := probes.Result{State: probes.Serving}
	if ready {
		result = l.checkServerDir(r)
	}
	if r.guard == nil {
		return result
	}
	result, hasData := r.guard.Inspect(ready)
	if ready {
		l.post(func() { l.recordData(r.cfg.Data.Dir, hasData) })
	}
	return result
}

// recordData records whether the --data-dir of a program that has been ready holds data.
func (l *loop) recordData(dir string, hasData bool) {
	if hasData {
		l.recorder.SetDataState(dir, model.DataFilled)
	} else if l.recorder.DataState(dir) == model.DataFilling {
		l.recorder.SetDataState(dir, model.NoData) // The set-up is over, and wrote nothing.
	}
	l.saveHistory()
}

// recordDataAtExit records data that was first written during the stop, as by a Redis that saves when it shuts down.
func (l *loop) recordDataAtExit() {
	for _, p := range l.programs.list {
		r, dir := p.run, p.cfg.Data.Dir
		if r == nil || r.guard == nil || !r.isReady() || l.recorder.DataState(dir) == model.DataFilled {
			continue
		}
		hasData := false
		if l.background.RunWithTimeout(volumeTimeout, func() { _, hasData = r.guard.Inspect(true) }) && hasData {
			l.recorder.SetDataState(dir, model.DataFilled)
		}
	}
}

// volumeWarner returns a function that logs and counts a problem with a program's volume.
func (l *loop) volumeWarner(p *model.Program) func(text string) {
	return func(text string) { l.warnAndCount(model.VolumeErrors, p.Name, text) }
}
