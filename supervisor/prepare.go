package supervisor

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// run is the background work for one start of a program.
type run struct {
	id    machine.RunID
	cfg   *model.Program
	guard *datadir.Guard
	ready chan struct{} // closed when it is; only the loop may read the field, which a nested hold renews

	// endLastLineWait is called when no more can come of the server that has ended: another has started, or no process is left.
	endLastLineWait context.CancelFunc
	// shutdowns has the evidence of each server that is followed.
	shutdowns     map[model.PID]*datadir.ShutdownEvidence
	serverEndedAt time.Time                                // of the last
	unverified    atomic.Pointer[datadir.ShutdownEvidence] // of the latest, until it serves
	verifier      background.Patient

	own            atomic.Pointer[ownDir]
	serverAnswered context.CancelFunc // ends the wait for its directory

	witness    witness
	activity   atomic.Pointer[model.Activity] // when a live check last timed out
	output     *watchedOutput                 // set at the spawn
	commandPID model.PID                      // as well

	ctx       context.Context // ends with release
	release   context.CancelFunc
	endChecks context.CancelFunc
	killHook  context.CancelFunc

	// These are set off the loop before the machine hears Prepared, and only read after that.
	command linux.Command
	streams [3]*os.File
	watched []*os.File // where its output goes, if that passes through candor
	pidFile *linux.PIDFile
	notify  *check.NotifySocket
	search  *check.Locator

	firstBoot firstBoot
	// sightReader reads the pid file and the data directory for surveys.
	sightReader background.Patient
}

// prepare begins a run. All that may hang before a start is done in the background.
func (l *loop) prepare(id machine.RunID) {
	p := l.programs.of(id)
	if p.run == nil {
		p.unmarker.Runner = l.background
	}
	if p.guard == nil && p.cfg.Data.Dir != "" {
		p.guard = datadir.NewGuard(p.cfg.Data, &l.locks, l.volumeWarning(p.cfg))
	}
	r := &run{id: id, cfg: p.cfg, guard: p.guard, ready: make(chan struct{}), endLastLineWait: func() {}, serverAnswered: func() {}, shutdowns: map[model.PID]*datadir.ShutdownEvidence{}}
	r.sightReader.Runner, r.verifier.Runner = l.background, l.background
	r.ctx, r.release = context.WithCancel(context.Background())
	r.witness = l.newWitness(p)
	p.run = r
	l.background.Go(func() {
		// The machine gets an answer even if the work panics.
		result := prepared{machine.Refused{Run: id, Reason: exitcode.SpawnFailed, Code: 126, Detail: "candor had an internal error; see its log"}}
		defer func() { l.post(result) }()
		p.awaitUnmarking()
		result.answer = l.getReady(r)
	})
}

// getReady returns Prepared or Refused. It runs off the loop.
func (l *loop) getReady(r *run) machine.Event {
	l.awaitHoldFile(r)
	if err := l.admit(r); err != nil {
		return machine.Refused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	if err := r.makeCommand(); err != nil {
		return r.spawnFailed(err)
	}
	r.witness.readScript(r.cfg, r.command.Path())
	if err := l.admitOwn(r); err != nil {
		return machine.Refused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	l.expectSetup(r)
	r.search = l.newSearch(r)
	r.watched = l.streamsToWatch(r)
	r.witness.markLog()
	return machine.Prepared{Run: r.id}
}

// prepared is the outcome of getReady.
type prepared struct{ answer machine.Event }

func (m prepared) deliverTo(l *loop) {
	l.receivePending() // a stop that came before the start means that there is none
	l.dispatch(m.answer)
}

func (l *loop) awaitHoldFile(r *run) {
	path := r.cfg.Path(r.cfg.HoldFile)
	exists := func() bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	if path == "" || !exists() {
		return
	}
	l.send(machine.Blocked{Run: r.id, Held: true, Detail: "the hold file " + path + " exists; remove it to start"})
	for exists() && background.Sleep(r.ctx, 250*time.Millisecond, nil) {
	}
	l.send(machine.Blocked{Run: r.id})
}
