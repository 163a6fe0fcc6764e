package record

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// LoadState says how far a Recorder has come in loading the history (programs' exits and restarts) that earlier containers
// saved in the state directory, --state-dir.
type LoadState uint8

const (
	// Loading means that the read of the state directory has not returned yet.
	Loading LoadState = iota
	// LockedByOther means that another candor has locked the state directory, as the previous container does until it has stopped.
	LockedByOther
	// MemoryOnly means that there is no usable state directory, so the history begins with this container.
	MemoryOnly
	// Loaded means that the saved history has been read and merged with this container's.
	Loaded
)

// LoadState returns how far the load has come.
func (r *Recorder) LoadState() LoadState { return r.disk.loadState }

// LoadDone is closed once the state is MemoryOnly or Loaded, which are final. Any goroutine may call it.
func (r *Recorder) LoadDone() <-chan struct{} { return r.disk.loadDone }

// UsesDisk reports whether the state directory is in use or still being loaded. If so, a hung volume may tie up an OS thread.
func (r *Recorder) UsesDisk() bool { return r.disk.loadState != MemoryOnly }

// TotalsPending reports whether Recorder.Published may still lack the saved history, and so give too few exits and restarts.
func (r *Recorder) TotalsPending() bool { return r.UsesDisk() && r.disk.lastSaveFinished == 0 }

// Open loads the saved history, and records that these programs are about to run.
// If the volume is slow or another candor has locked it, Open returns early. The load then ends in a function sent on Recorder.Updates.
func (r *Recorder) Open(programs []*model.Program) {
	r.beginContainerRecord(programs)
	if r.stateDir == model.Off {
		r.finishLoad(loadResult{})
		return
	}
	r.Runner.Go(func() {
		result := r.disk.load(func() { r.post(r.reportLockedByOther) })
		r.post(func() { r.finishLoad(result) })
	})
	if !r.awaitLoad() {
		r.reportError(errHung)
	}
}

// awaitLoad waits up to diskTimeout for the background load to finish or to find the directory locked, and reports whether it did.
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

func (r *Recorder) reportLockedByOther() {
	r.disk.loadState, r.disk.warned = LockedByOther, true
	r.Log(model.Warn, "", "cannot keep the history in "+r.dir()+" yet: another running candor uses it. "+
		"The history goes on when that one has ended; if both are meant to run, give each its own --state-dir")
}

// loadResult is the outcome of opening the state directory. The zero value means that there is no such directory.
type loadResult struct {
	store   saver
	history *model.History
	warning string // for the log: a damaged state file was set aside
	inImage bool   // the directory is in the container's own layer, and not on a volume
	err     error
}

func loadFrom(stateDir string, inUse func()) loadResult {
	dir := cmp.Or(stateDir, model.DefaultStateDir)
	if _, err := os.Stat(dir); err != nil && stateDir == "" {
		return loadResult{} // The default directory is used only if it exists.
	}
	store, history, warning, err := openStore(dir, inUse)
	if err != nil {
		return loadResult{err: err}
	}
	return loadResult{store: store, history: history, warning: warning, inImage: linux.OnRootMount(dir)}
}

// finishLoad merges what this container has recorded so far into the saved history. On a slow volume, programs have started by now.
func (r *Recorder) finishLoad(loaded loadResult) {
	r.disk.loadState = MemoryOnly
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
	// A directory outside any volume is lost at a restart in Kubernetes, which makes a new container. Docker restarts the old one.
	r.disk.ephemeral = loaded.inImage && r.kubernetes
	if r.disk.ephemeral {
		r.Log(model.Warn, "", r.dir()+" is in the image's own layer, so exits and restarts will not outlive this container; "+
			"mount a volume there. An emptyDir will do")
	}
	for _, ending := range loaded.history.RecordUnreported(time.Now(), readNodeEvidence()) {
		r.Log(model.Warn, ending.Program, "the previous container's ending: "+strings.TrimPrefix(ending.Message, ownLinePrefix))
	}
	// A program's first start in this container counts as a restart if its last run failed, which only the saved history shows.
	for _, program := range r.disk.startedBeforeLoad {
		loaded.history.CountIfRestart(program, true)
	}
	loaded.history.Merge(r.edit())
	r.disk.loadState, r.disk.store, r.history = Loaded, loaded.store, loaded.history
	r.Save()
}
