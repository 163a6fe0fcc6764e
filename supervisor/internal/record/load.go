package record

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// Source says whether a Recorder's history includes that of earlier containers.
type Source uint8

const (
	// Loading means that the state directory has not answered yet.
	Loading Source = iota
	// InUse means that another candor has locked the state directory, as the previous container does until it has stopped.
	InUse
	// MemoryOnly means that there is no usable state directory, so the history begins with this container.
	MemoryOnly
	// Disk means that the saved history has been loaded.
	Disk
)

// Source returns how far the load has come.
func (r *Recorder) Source() Source { return r.disk.source }

// LoadDone is closed once the source is MemoryOnly or Disk, which it then stays. Any goroutine may call it.
func (r *Recorder) LoadDone() <-chan struct{} { return r.disk.loadDone }

// UsesDisk reports whether a thread may block on the state directory.
func (r *Recorder) UsesDisk() bool { return r.disk.source != MemoryOnly }

// TotalsPending reports whether Published may still lack the saved history, so that its totals are too low.
func (r *Recorder) TotalsPending() bool { return r.UsesDisk() && r.disk.lastFinished == 0 }

// Open loads the saved history, and records that these programs are about to run.
// If the volume is slow or in use, Open returns early, and the history arrives through Updates.
func (r *Recorder) Open(programs []*model.Program) {
	r.openContainer(programs)
	if r.stateDir == model.Off {
		r.finishLoad(loadResult{})
		return
	}
	r.Runner.Go(func() {
		result := r.disk.load(func() { r.post(r.reportInUse) })
		r.post(func() { r.finishLoad(result) })
	})
	if !r.awaitLoad() {
		r.reportError(errHung)
	}
}

// awaitLoad runs the load's next update, and reports false if none came in time.
func (r *Recorder) awaitLoad() bool {
	select {
	case update := <-r.disk.updates:
		update()
		r.awaitSave()
		return true
	case <-time.After(diskTimeout):
		return false
	}
}

func (r *Recorder) reportInUse() {
	r.disk.source, r.disk.warned = InUse, true
	r.Log(model.Warn, "", "cannot keep the history in "+r.dir()+" yet: another running candor uses it. "+
		"The history goes on when that one has ended; if both are meant to run, give each its own --state-dir")
}

// loadResult is the outcome of opening the state directory. The zero value means that there is no such directory.
type loadResult struct {
	store   saver
	state   *model.History
	warning string
	inImage bool // the directory is in the container's own layer, and not on a volume
	err     error
}

func loadFrom(stateDir string, inUse func()) loadResult {
	dir := cmp.Or(stateDir, model.DefaultStateDir)
	if _, err := os.Stat(dir); err != nil && stateDir == "" {
		return loadResult{} // The default directory is used only if it exists.
	}
	store, state, warning, err := openStore(dir, inUse)
	if err != nil {
		return loadResult{err: err}
	}
	return loadResult{store: store, state: state, warning: warning, inImage: linux.OnRootMount(dir)}
}

// finishLoad merges what this container has recorded so far into the saved history. On a slow volume, programs have started by now.
func (r *Recorder) finishLoad(loaded loadResult) {
	r.disk.source = MemoryOnly
	close(r.disk.loadDone)
	if loaded.err != nil {
		r.disk.warned = false // The error is worth logging even after a warning that the volume is slow.
		r.reportError(loaded.err)
	}
	if loaded.store == nil {
		return
	}
	if loaded.warning != "" {
		r.CountError()
		r.Log(model.Warn, "", loaded.warning)
	}
	// Kubernetes makes a new container for each restart, whereas Docker starts the old one again with its files.
	r.disk.ephemeral = loaded.inImage && r.kubernetes
	if r.disk.ephemeral {
		r.Log(model.Warn, "", r.dir()+" is in the image's own layer, so exits and restarts will not outlive this container; "+
			"mount a volume there. An emptyDir will do")
	}
	for _, ending := range loaded.state.RecordUnreported(time.Now(), readNodeEvidence()) {
		r.Log(model.Warn, ending.Program, "the previous container's ending: "+strings.TrimPrefix(ending.Message, prefix))
	}
	for _, program := range r.disk.startedBeforeLoad {
		loaded.state.Started(program, true)
	}
	loaded.state.Merge(r.edit())
	r.disk.source, r.disk.store, r.state = Disk, loaded.store, loaded.state
	r.Save()
}
