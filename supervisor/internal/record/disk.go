package record

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

const (
	// saveGrace is the longest that a start or an exit waits for the state directory.
	saveGrace  = 2 * time.Second
	retryDelay = 30 * time.Second
)

var errHung = errors.New("it does not answer")

// store is a locked state directory.
type store interface {
	Save(*model.History) error
	SaveMemory(model.MemorySample) error
}

// Source says how much of the past the history knows.
type Source uint8

const (
	// Loading means that the state directory has not answered yet.
	Loading Source = iota
	// InUse means that another candor has the state directory, as the last container does while it stops.
	InUse
	// Memory means that there is no state directory to go on from.
	Memory
	// Disk means that the history goes on from the saved one.
	Disk
)

// disk is how far the history has got on its way to the state directory.
type disk struct {
	load    func(inUse func()) loaded // may hang
	source  Source
	settled chan struct{} // closed once the source is Memory or Disk for good
	store   store         // nil until the saved history has been loaded
	writer  background.Latest
	// doomed means that the state directory will end with the container.
	doomed bool
	// sampleWriter keeps the memory samples.
	sampleWriter background.Latest
	// startedEarly names the programs that started before then.
	startedEarly []string

	// Saves are numbered, because one that is late may be overtaken by the next.
	lastBegun, lastOver int
	lastError           error
	complained          bool // the log says that the history is not being kept

	progress chan Progress
	closed   chan struct{}
}

func newDisk(options Options) disk {
	return disk{
		load: func(inUse func()) loaded { return loadFrom(options.StateDir, inUse) }, writer: background.Latest{Runner: options.Runner},
		sampleWriter: background.Latest{Runner: options.Runner},
		settled:      make(chan struct{}), progress: make(chan Progress), closed: make(chan struct{}),
	}
}

// Progress is news from the work that a Recorder does in the background.
type Progress interface{ applyTo(*Recorder) }

// Progress returns the channel on which such news arrives.
func (r *Recorder) Progress() <-chan Progress { return r.disk.progress }

// Take acts on the news, which may change what is published.
func (r *Recorder) Take(news Progress) { news.applyTo(r) }

func (d *disk) report(news Progress) {
	select {
	case d.progress <- news:
	case <-d.closed:
	}
}

// Persistent reports whether the last save reached a disk that outlives the container.
func (r *Recorder) Persistent() bool {
	return r.disk.lastOver > 0 && r.disk.lastError == nil && !r.disk.doomed
}

// Failing reports whether the last save failed.
func (r *Recorder) Failing() bool { return r.disk.lastError != nil }

// Source says how much of the past the history knows now.
func (r *Recorder) Source() Source { return r.disk.source }

// Settled is closed once the source is Memory or Disk, which it then stays. Any goroutine may call it.
func (r *Recorder) Settled() <-chan struct{} { return r.disk.settled }

// UsesDisk reports whether a thread may block on the state directory.
func (r *Recorder) UsesDisk() bool { return r.disk.source != Memory }

// Save begins to save whatever is new.
func (r *Recorder) Save() {
	if r.dirty {
		r.saveWithin(saveGrace)
	}
}

func (r *Recorder) saveWithin(limit time.Duration) {
	r.dirty = false
	d, state := &r.disk, r.state.Clone()
	if d.store == nil {
		r.published = state
		return
	}
	r.saveSample()
	d.lastBegun++
	number, store := d.lastBegun, d.store
	// A save is over once when it is late, and again if it then returns.
	late := time.AfterFunc(limit, func() { d.report(saved{number, state, errHung}) })
	d.writer.Submit(func() {
		err := store.Save(withFreshEvidence(state))
		late.Stop()
		d.report(saved{number, state, err})
	})
}

// withFreshEvidence keeps older OOM kills on the node from being held against this container.
func withFreshEvidence(state *model.History) *model.History {
	stored := *state
	if state.Container != nil {
		container := *state.Container
		container.Node = ThisNode()
		stored.Container = &container
	}
	return &stored
}

// awaitSave does the owner's part, at the times when the owner is not listening.
func (r *Recorder) awaitSave() {
	for r.disk.lastOver < r.disk.lastBegun {
		r.Take(<-r.disk.progress)
	}
}

// saved is the end of one save.
type saved struct {
	number int
	state  *model.History
	err    error
}

func (s saved) applyTo(r *Recorder) {
	d := &r.disk
	if s.number < d.lastOver || s.number == d.lastOver && errors.Is(s.err, errHung) {
		return
	}
	d.lastOver, d.lastError, r.published = s.number, s.err, s.state
	if s.err != nil {
		r.failed(s.err)
		time.AfterFunc(retryDelay, func() { d.report(retryDue{s.number}) })
	} else if d.complained {
		d.complained = false
		r.Log(model.Info, "", "the history is being saved again in "+r.dir())
	}
}

// retryDue says that it is time to repeat a save that failed.
type retryDue struct{ number int }

func (retry retryDue) applyTo(r *Recorder) {
	if r.disk.lastError != nil && retry.number == r.disk.lastBegun {
		r.saveWithin(saveGrace)
	}
}

func (r *Recorder) dir() string { return cmp.Or(r.StateDir, model.DefaultStateDir) }

// failed counts every failure, and logs the first of a series.
func (r *Recorder) failed(err error) {
	r.CountError()
	if !r.disk.complained {
		r.disk.complained = true
		r.Log(model.Warn, "", fmt.Sprintf("cannot keep the history in %s: %v. The program is not affected, but exits and restarts will not outlive this container; check --state-dir and its volume",
			r.dir(), err))
	}
}

// Close records that the container has ended in an orderly way, and waits for the last save.
func (r *Recorder) Close() {
	defer close(r.disk.closed)
	r.change().Container = nil
	if r.disk.source == InUse { // the last container may be about to end, and this one's ending is worth a short wait
		r.awaitLoad()
	}
	limit := saveGrace
	if errors.Is(r.disk.lastError, errHung) {
		limit /= 10
	}
	r.saveWithin(limit)
	r.awaitSave()
}
