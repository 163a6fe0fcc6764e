package record

import (
	"errors"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

const (
	// diskTimeout is the longest that a start or an exit waits for the state directory.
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
	updates chan func()   // results of the background work, for the Recorder's owner to run
	closed  chan struct{} // closed when the owner no longer reads updates

	load     func(inUse func()) loadResult // may hang
	source   Source
	loadDone chan struct{}
	store    saver // nil until the saved history has been loaded
	// ephemeral means that the state directory will be lost with the container.
	ephemeral bool
	// startedBeforeLoad names the programs whose first start came before the saved history was loaded.
	startedBeforeLoad []string

	// Memory samples have a writer of their own, so that a sample never waits for the history's fsync.
	historyWriter, sampleWriter background.LatestWriter
	// Saves are numbered from 1, because the result of a slow save may arrive after that of a later one.
	lastBegun, lastFinished int
	lastError               error
	warned                  bool // the log says that the history is not being kept
}

func newDiskState(stateDir string, runner background.Runner) diskState {
	return diskState{
		updates: make(chan func()), closed: make(chan struct{}), loadDone: make(chan struct{}),
		load:          func(inUse func()) loadResult { return loadFrom(stateDir, inUse) },
		historyWriter: background.LatestWriter{Runner: runner},
		sampleWriter:  background.LatestWriter{Runner: runner},
	}
}

// Updates delivers the results of the background load and saves. The Recorder's owner
// must run each function, which may change what Published returns.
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
	return r.disk.lastFinished > 0 && r.disk.lastError == nil && !r.disk.ephemeral
}

// LastSaveFailed reports whether the last save returned an error or timed out.
func (r *Recorder) LastSaveFailed() bool { return r.disk.lastError != nil }

// Save begins to save the history, if that has changed.
func (r *Recorder) Save() {
	if r.dirty {
		r.beginSave(diskTimeout)
	}
}

func (r *Recorder) beginSave(timeout time.Duration) {
	r.dirty = false
	d, state := &r.disk, r.state.Clone()
	if d.store == nil {
		r.published = state
		return
	}
	// The next container trusts only a sample that was written after the program's start, so write the sample again.
	r.saveSample()
	d.lastBegun++
	number, store := d.lastBegun, d.store
	finish := func(err error) { r.post(func() { r.finishSave(number, state, err) }) }
	// A slow save finishes twice: when it times out, and again when the write returns.
	timer := time.AfterFunc(timeout, func() { finish(errHung) })
	d.historyWriter.Submit(func() {
		err := store.save(withNodeEvidence(state))
		timer.Stop()
		finish(err)
	})
}

// withNodeEvidence returns a copy of state with the node's present count of OOM kills,
// so that the next container does not blame an earlier kill for the end of this one.
func withNodeEvidence(state *model.History) *model.History {
	stored := *state
	if state.Container != nil {
		container := *state.Container
		container.Node = readNodeEvidence()
		stored.Container = &container
	}
	return &stored
}

// finishSave publishes the state that a save wrote or failed to write, and schedules a retry after a failure.
func (r *Recorder) finishSave(number int, state *model.History, err error) {
	d := &r.disk
	if number < d.lastFinished || number == d.lastFinished && errors.Is(err, errHung) {
		return // A more recent result has been applied.
	}
	d.lastFinished, d.lastError, r.published = number, err, state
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
	if r.disk.lastError != nil && number == r.disk.lastBegun {
		r.beginSave(diskTimeout)
	}
}

// awaitSave runs updates until the last save has finished. Open and Close need it, as the owner is not reading Updates then.
func (r *Recorder) awaitSave() {
	for r.disk.lastFinished < r.disk.lastBegun {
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

// Sampled saves the latest memory sample, from which the next container can tell whether this one was probably OOM-killed.
func (r *Recorder) Sampled(sample model.MemorySample) {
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
	if r.disk.source == InUse {
		r.awaitLoad() // The previous container may be about to release the directory, and this ending is worth a short wait.
	}
	timeout := diskTimeout
	if errors.Is(r.disk.lastError, errHung) {
		timeout /= 10
	}
	r.beginSave(timeout)
	r.awaitSave()
}
