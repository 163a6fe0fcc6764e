package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/memwatch"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/volume"
)

const (
	// grace is the longest that a start or an exit waits for the state directory.
	grace      = 2 * time.Second
	retryDelay = 30 * time.Second
)

var errHung = errors.New("it does not answer")

// store is a locked state directory.
type store interface {
	Save(*history.State) error
	SaveMemory(memwatch.Sample) error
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

// Open loads the saved history, and records that these programs are about to run.
// If the volume is slow or in use, it returns without the history, which arrives as Progress.
func (r *Recorder) Open(programs []*model.Program) {
	r.begin(programs)
	if r.StateDir == model.Off {
		r.Take(loaded{})
		return
	}
	r.Runner.Go(func() { r.disk.report(r.disk.load(func() { r.disk.report(foundInUse{}) })) })
	if !r.awaitLoad() {
		r.failed(errHung)
	}
}

// awaitLoad reports whether the load had news in time.
func (r *Recorder) awaitLoad() bool {
	select {
	case news := <-r.disk.progress:
		r.Take(news)
		r.awaitSave()
		return true
	case <-time.After(grace):
		return false
	}
}

// foundInUse says that the load waits for another candor to end.
type foundInUse struct{}

func (foundInUse) applyTo(r *Recorder) {
	r.disk.source, r.disk.complained = InUse, true
	r.Log(model.Warn, "", "cannot keep the history in "+r.dir()+" yet: another running candor uses it. The history goes on when that one has ended; if both are meant to run, give each its own --state-dir")
}

// loaded is the outcome of opening the state directory. With no store and no error, there is none to use.
type loaded struct {
	store   store
	state   *history.State
	warning string
	inImage bool
	err     error
}

func loadFrom(setting string, inUse func()) loaded {
	dir := cmp.Or(setting, model.DefaultStateDir)
	if _, err := os.Stat(dir); err != nil && setting == "" {
		return loaded{} // the default counts only where it exists
	}
	store, state, warning, err := history.OpenStore(dir, inUse)
	if err != nil {
		return loaded{err: err}
	}
	return loaded{store: store, state: state, warning: warning, inImage: volume.InImage(dir)}
}

// applyTo goes on from the saved history. On a slow volume, programs have started by now.
func (l loaded) applyTo(r *Recorder) {
	r.disk.source = Memory
	close(r.disk.settled)
	if l.err != nil {
		r.disk.complained = false // this says more than that the volume is slow
		r.failed(l.err)
	}
	if l.store == nil {
		return
	}
	if l.warning != "" {
		r.CountError()
		r.Log(model.Warn, "", l.warning)
	}
	r.disk.doomed = l.inImage && r.Kubernetes
	if r.disk.doomed {
		r.Log(model.Warn, "", r.dir()+" is in the image's own layer, so exits and restarts will not outlive this container; mount a volume there. An emptyDir will do")
	}
	for _, ending := range l.state.CloseContainer(time.Now(), history.ThisNode()) {
		r.Log(model.Warn, ending.Program, "the previous container's ending: "+strings.TrimPrefix(ending.Message, "candor: "))
	}
	for _, program := range r.disk.startedEarly {
		l.state.Started(program, true)
	}
	l.state.Continue(r.change())
	r.disk.source, r.disk.store, r.state = Disk, l.store, l.state
	r.Save()
}

// Save begins to save whatever is new.
func (r *Recorder) Save() {
	if r.dirty {
		r.saveWithin(grace)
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
func withFreshEvidence(state *history.State) *history.State {
	stored := *state
	if state.Container != nil {
		container := *state.Container
		container.Node = history.ThisNode()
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
	state  *history.State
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
		r.saveWithin(grace)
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
	limit := grace
	if errors.Is(r.disk.lastError, errHung) {
		limit /= 10
	}
	r.saveWithin(limit)
	r.awaitSave()
}
