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

// This file connects r.guard, which locks and checks the --data-dir, to the history: the record that outlives the container, in
// --state-dir. The history remembers whether the directory has held data. "Off the loop" means outside the goroutine that owns l's state.

// handOverTimeout is how long a start waits for another container to unlock the history. It is short, because
// a container that is ending unlocks its history at the same time as its data directory.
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
	// refuseEmptied refuses a directory in which a database was once created and that is empty. With --require-data it is not needed, since
	// Admit, below, refuses any empty directory that has held data.
	if !data.RequireData && r.guardsAgainstEmptied() {
		if err := l.refuseEmptied(r, r.expectedDir()); err != nil {
			return err
		}
	}
	recall := func(empty bool) (model.DataState, error) {
		// The timer's message blames the data volume, so pause it while waiting for the history, which may be on another volume.
		hungTimer.Stop()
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

// recallDataState returns what the history says that the --data-dir held; empty says whether the directory is empty at present. If it is
// empty and --require-data is set, the history decides whether the program may start, so recallDataState waits up to --lock-timeout for the
// history to load. It runs off the loop.
func (l *loop) recallDataState(r *run, empty bool) (model.DataState, error) {
	data := r.cfg.Data
	decisive := data.RequireData && empty
	if l.readDataHistory(data.Dir).loadState == record.LockedByOther {
		l.awaitHistory(r.ctx, handOverTimeout)
	}
	if decisive && !background.IsClosed(l.recorder.LoadDone()) {
		l.awaitHistoryBlocked(r, data.Dir+" is empty, and the history that says if it held data has not been loaded")
	}
	history := l.readDataHistory(data.Dir)
	unusable := history.loadState != record.LockedByOther && (history.loadState != record.Loaded || history.saveFailed)
	switch {
	case r.ctx.Err() != nil:
		return model.NoDataRecorded, r.ctx.Err()
	case history.state != model.NoDataRecorded:
	case decisive && history.loadState == record.LockedByOther:
		return model.NoDataRecorded, fmt.Errorf("%s is empty, and another container still has the history that --require-data goes by. "+
			"Stop that one first, or give each its own --state-dir", data.Dir)
	case data.RequireData && unusable:
		l.warnAndCount(model.VolumeErrors, r.cfg.Name,
			"--require-data has no history to go by, so it lets the program start; give --state-dir on another persistent volume")
	}
	return history.state, nil
}

func (l *loop) awaitHistory(ctx context.Context, timeout time.Duration) {
	var clock background.PauseAwareClock
	clock.SetDeadline(clock.Now().Add(timeout))
	background.ReceiveBeforeDeadline(ctx, &clock, l.recorder.LoadDone())
}

// awaitHistoryBlocked tells the user why the start is waiting, and waits up to --lock-timeout for the history. It runs off the loop.
func (l *loop) awaitHistoryBlocked(r *run, why string) {
	timeout := r.cfg.Data.LockTimeout
	l.postEvent(machine.StartBlocked{Run: r.id, Detail: why + "; waiting up to " + text.Duration(timeout) + " (--lock-timeout)"})
	l.awaitHistory(r.ctx, timeout)
}

// dataHistory is a copy of what the history says about data directories, for use off the loop.
type dataHistory struct {
	state       model.DataState // whether the directory given to readDataHistory has held data
	createdDirs []string        // all directories in which an entry point has created a database
	loadState   record.LoadState
	saveFailed  bool
}

// readDataHistory fetches a dataHistory from the loop. It runs off the loop.
func (l *loop) readDataHistory(dir string) (history dataHistory) {
	l.call(func() {
		history = dataHistory{l.recorder.DataState(dir), l.recorder.CreatedDirs(), l.recorder.LoadState(), l.recorder.LastSaveFailed()}
	})
	return history
}

// checkDataDir is one attempt of the periodic check for a lost data directory. ready says whether the run has become ready.
// It runs off the loop.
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
		l.post(func() { l.recordHasData(r.cfg.Data.Dir, hasData) })
	}
	return result
}

// recordHasData puts into the history whether the --data-dir holds data, once the program has become ready.
func (l *loop) recordHasData(dir string, hasData bool) {
	if hasData {
		l.recorder.SetDataState(dir, model.DataFilled)
	} else if l.recorder.DataState(dir) == model.DataFilling {
		l.recorder.SetDataState(dir, model.NoDataRecorded) // The directory was empty at the start, and the server has come up without writing to it.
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
