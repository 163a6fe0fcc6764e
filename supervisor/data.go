package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/probes"
)

// admit asks the guard whether the program may start. It runs off the loop.
func (l *loop) admit(r *run, remembered history.Data) error {
	if r.guard == nil || r.ctx.Err() != nil { // a start that was called off takes no lock
		return nil
	}
	if r.cfg.Data.RequireData && !l.shared.Snapshot.Load().StatePersistent && remembered == history.NoData {
		l.trouble(status.VolumeErrors, r.cfg.Name, "--require-data has no history to go by, so it lets the program start; give --state-dir on another persistent volume")
	}
	blocked := func(why string) { l.send(lifecycle.Blocked{Run: r.id, Detail: why}) }
	slow := time.AfterFunc(r.cfg.Data.LockTimeout+5*time.Second, func() { blocked(r.cfg.Data.Dir + " does not answer; check its volume") })
	defer slow.Stop()
	data, err := r.guard.Admit(r.ctx, remembered, blocked)
	if err == nil {
		l.post(dataAdmitted{r.cfg.Data.Dir, data})
	}
	return err
}

// dataAdmitted says what a data directory held when a program was allowed to start on it.
type dataAdmitted struct {
	dir  string
	data history.Data
}

func (m dataAdmitted) deliverTo(l *loop) {
	l.recorder.SetData(m.dir, m.data)
	l.saveHistory()
}

// inspectData is one attempt of the data-dir check. It runs off the loop.
func (l *loop) inspectData(r *run) probes.Result {
	ready := background.IsClosed(r.ready)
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
		l.recorder.SetData(m.dir, history.Filled)
	} else if l.recorder.Data(m.dir) == history.Filling {
		l.recorder.SetData(m.dir, history.NoData) // its set-up is over, and wrote nothing
	}
	l.saveHistory()
}

// lastLookAtData notices data that was first written in the stop, as Redis's is.
func (l *loop) lastLookAtData() {
	for _, p := range l.programs.list {
		r, dir := p.run, p.cfg.Data.Dir
		if r == nil || r.guard == nil || !background.IsClosed(r.ready) || l.recorder.Data(dir) == history.Filled {
			continue
		}
		hasData := false
		if l.background.Within(500*time.Millisecond, func() { _, hasData = r.guard.Inspect(true) }) && hasData {
			l.recorder.SetData(dir, history.Filled)
		}
	}
}
