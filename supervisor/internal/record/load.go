package record

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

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
	case <-time.After(saveGrace):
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
	state   *model.History
	warning string
	inImage bool
	err     error
}

func loadFrom(setting string, inUse func()) loaded {
	dir := cmp.Or(setting, model.DefaultStateDir)
	if _, err := os.Stat(dir); err != nil && setting == "" {
		return loaded{} // the default counts only where it exists
	}
	store, state, warning, err := OpenStore(dir, inUse)
	if err != nil {
		return loaded{err: err}
	}
	return loaded{store: store, state: state, warning: warning, inImage: linux.InImage(dir)}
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
	for _, ending := range l.state.RecordUnreported(time.Now(), ThisNode()) {
		r.Log(model.Warn, ending.Program, "the previous container's ending: "+strings.TrimPrefix(ending.Message, "candor: "))
	}
	for _, program := range r.disk.startedEarly {
		l.state.Started(program, true)
	}
	l.state.Merge(r.change())
	r.disk.source, r.disk.store, r.state = Disk, l.store, l.state
	r.Save()
}
