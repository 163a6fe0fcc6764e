package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

const (
	// diskTimeout is the longest that candor's start or exit waits for the state directory (--state-dir), where the history is saved.
	diskTimeout = 2 * time.Second
	// retryDelay is the time between a failed save and the next attempt.
	retryDelay = 30 * time.Second
)

var errHung = errors.New("it does not answer")

// saver writes to the state directory. It is a *store, except in tests.
type saver interface {
	save(*model.History) error
	saveMemory(model.MemorySample) error
}

// diskState is the progress of a Recorder's load and saves, which run in the background.
type diskState struct {
	updates chan func()   // results of the background work, for the one goroutine that owns the Recorder to run
	closed  chan struct{} // closed when that goroutine no longer reads updates

	load      func(inUse func()) loadResult // may hang; calls inUse if it has to wait for another candor's lock
	loadState LoadState
	loadDone  chan struct{}
	store     saver // nil until the saved history has been loaded
	// ephemeral means that the state directory will be lost with the container.
	ephemeral bool
	// startedBeforeLoad names the programs whose first start came before the saved history was loaded.
	startedBeforeLoad []string

	// Samples of the container's memory use have a writer of their own, so that a sample never waits for the history's fsync.
	historyWriter, sampleWriter background.LatestWriter
	// Saves are numbered from 1, because the result of a slow save may arrive after that of a later one.
	lastSaveBegun, lastSaveFinished int
	lastSaveError                   error // of save number lastSaveFinished
	warned                          bool  // a warning that the history is not being kept has been logged, and still holds
}

func newDiskState(stateDir string, runner background.Runner) diskState {
	return diskState{
		updates: make(chan func()), closed: make(chan struct{}), loadDone: make(chan struct{}),
		load:          func(inUse func()) loadResult { return loadFrom(stateDir, inUse) },
		historyWriter: background.LatestWriter{Runner: runner},
		sampleWriter:  background.LatestWriter{Runner: runner},
	}
}

// Updates delivers the results of the background load and saves. The goroutine that owns the Recorder must run
// each function, which may change the history that Recorder.Published gives to other goroutines.
func (r *Recorder) Updates() <-chan func() { return r.disk.updates }

// post has the Recorder's owner run update. Background goroutines call it.
func (r *Recorder) post(update func()) {
	select {
	case r.disk.updates <- update:
	case <-r.disk.closed:
	}
}

// Persistent reports whether the last save reached a disk that outlives the container.
func (r *Recorder) Persistent() bool {
	return r.disk.lastSaveFinished > 0 && r.disk.lastSaveError == nil && !r.disk.ephemeral
}

// LastSaveFailed reports whether the last save returned an error or timed out.
func (r *Recorder) LastSaveFailed() bool { return r.disk.lastSaveError != nil }

// Save begins to save the history, if that has changed.
func (r *Recorder) Save() {
	if r.dirty {
		r.beginSave(diskTimeout)
	}
}

func (r *Recorder) beginSave(timeout time.Duration) {
	r.dirty = false
	d, history := &r.disk, r.history.Clone()
	if d.store == nil {
		r.published = history
		return
	}
	// The next container takes a memory sample that was written before the programs started for an earlier container's, and ignores it.
	// This save may record a program's restart, so write the sample again.
	r.saveSample()
	d.lastSaveBegun++
	number, store := d.lastSaveBegun, d.store
	finish := func(err error) { r.post(func() { r.finishSave(number, history, err) }) }
	// For a slow save, finish is called twice: with errHung at the timeout, and with the real result when the write returns.
	timer := time.AfterFunc(timeout, func() { finish(errHung) })
	d.historyWriter.Submit(func() {
		err := store.save(withNodeEvidence(history))
		timer.Stop()
		finish(err)
	})
}

// withNodeEvidence returns a copy of history with the host's boot id and present count of OOM kills. If this container
// is killed, the next one compares the counts, to see whether an OOM kill has happened since this save.
func withNodeEvidence(history *model.History) *model.History {
	stored := *history
	if history.Container != nil {
		container := *history.Container
		container.Node = readNodeEvidence()
		stored.Container = &container
	}
	return &stored
}

// finishSave publishes a save's history to other goroutines, even if the write failed, and schedules a retry after a failure.
func (r *Recorder) finishSave(number int, history *model.History, err error) {
	d := &r.disk
	if number < d.lastSaveFinished || number == d.lastSaveFinished && errors.Is(err, errHung) {
		return // A later save has finished, or this is the timeout of a save whose real result has arrived.
	}
	d.lastSaveFinished, d.lastSaveError, r.published = number, err, history
	if err != nil {
		r.reportError(err)
		time.AfterFunc(retryDelay, func() { r.post(func() { r.retrySave(number) }) })
	} else if d.warned {
		d.warned = false
		r.Log(model.Info, "", "the history is being saved again in "+r.dir())
	}
}

// retrySave repeats a failed save, unless it has succeeded after all or a later one has begun.
func (r *Recorder) retrySave(number int) {
	if r.disk.lastSaveError != nil && number == r.disk.lastSaveBegun {
		r.beginSave(diskTimeout)
	}
}

// awaitSave runs the functions from Updates until the last save has finished. It is called from
// Recorder.Open and Close, during which the goroutine that usually runs those functions is blocked.
func (r *Recorder) awaitSave() {
	for r.disk.lastSaveFinished < r.disk.lastSaveBegun {
		update := <-r.disk.updates
		update()
	}
}

// reportError counts every failure, and logs the first of a series.
func (r *Recorder) reportError(err error) {
	r.CountError()
	if !r.disk.warned {
		r.disk.warned = true
		r.Log(model.Warn, "", fmt.Sprintf("cannot keep the history in %s: %v. The program is not affected, "+
			"but exits and restarts will not outlive this container; check --state-dir and its volume", r.dir(), err))
	}
}

// SetMemorySample saves a sample of memory use, from which the next container can tell whether this one was probably OOM-killed.
func (r *Recorder) SetMemorySample(sample model.MemorySample) {
	r.latestSample = sample
	r.saveSample()
}

func (r *Recorder) saveSample() {
	store, sample := r.disk.store, r.latestSample
	if store == nil || sample.At.IsZero() {
		return
	}
	r.disk.sampleWriter.Submit(func() {
		if store.saveMemory(sample) != nil {
			r.CountError()
		}
	})
}

// Close records that the container has ended in an orderly way, and waits for the last save.
func (r *Recorder) Close() {
	defer close(r.disk.closed)
	r.edit().Container = nil
	if r.disk.loadState == LockedByOther {
		r.awaitLoad() // The previous container may be about to unlock the directory, which would let this one save its ending.
	}
	timeout := diskTimeout
	if errors.Is(r.disk.lastSaveError, errHung) {
		timeout /= 10 // The volume is known to hang, so do not hold up the exit for long.
	}
	r.beginSave(timeout)
	r.awaitSave()
}
