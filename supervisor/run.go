package supervisor

import (
	"context"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

const (
	// volumeTimeout is the longest that a read from a hung volume may delay a start, a snapshot or the record of an ending.
	volumeTimeout = 500 * time.Millisecond
	// internalError is what a user is told when the work that they wait for has panicked.
	internalError = "candor had an internal error; see its log"
)

// run is the state of the background work for one start of a program.
type run struct {
	id       machine.RunID
	cfg      *model.Program
	preset   *database.Database // nil if the program has no preset
	guard    *datadir.Guard     // nil without --data-dir
	evidence runEvidence
	// ready is closed when the program becomes ready. Only the loop may read the field, because restartChecks replaces the channel.
	ready chan struct{}

	ctx           context.Context // ends all of the run's background work
	cancel        context.CancelFunc
	cancelChecks  context.CancelFunc
	cancelPreStop context.CancelFunc

	// The fields of this group are set off the loop, by prepare, and are only read once that has returned.
	command      linux.Command
	streams      [3]*os.File // stdin, stdout and stderr, if a front end replaces candor's own
	relayTargets []*os.File  // where the output goes, if it passes through candor
	pidFile      *linux.PIDFile
	notify       *check.NotifySocket
	checkLocator *check.Locator // finds the server's address; nil unless a check needs that
	firstBoot    firstBoot

	// The fields of this group are set by spawn.
	commandPID model.PID
	output     *watchedOutput

	// activity is what the program's processes were doing when a liveness check last timed out.
	activity atomic.Pointer[model.Activity]
	// snapshotReader reads the pid file and the data directory for snapshots, so that a hung volume costs one thread.
	snapshotReader background.SerialCaller

	// serverDir is the data directory of the run's latest server, while that server lives.
	serverDir atomic.Pointer[serverDir]
	// cancelDirWait ends the wait for a new server to reveal its data directory.
	cancelDirWait context.CancelFunc
	shutdown      shutdownState
}

func (r *run) isReady() bool { return background.IsClosed(r.ready) }

// beginRun creates a run, and prepares it in the background, since any step before a start may hang with a volume.
func (l *loop) beginRun(id machine.RunID) {
	p := l.programs.of(id)
	if p.guard == nil && p.cfg.Data.Dir != "" {
		p.guard = datadir.NewGuard(p.cfg.Data, &l.locks, l.volumeWarner(p.cfg))
	}
	r := &run{
		id: id, cfg: p.cfg, preset: database.Find(p.cfg.Preset), guard: p.guard, evidence: l.newEvidence(p),
		ready: make(chan struct{}), cancelDirWait: func() {},
		shutdown: shutdownState{byPID: map[model.PID]*datadir.ShutdownEvidence{}, cancelLastLineWait: func() {}},
	}
	r.snapshotReader.Runner, r.shutdown.verifier.Runner = l.background, l.background
	r.ctx, r.cancel = context.WithCancel(context.Background())
	p.run = r
	l.background.Go(func() {
		// The machine gets an answer even if prepare panics.
		var answer machine.Event = machine.StartRefused{Run: id, Reason: exitcode.SpawnFailed, Code: codeCannotExecute, Detail: internalError}
		defer l.post(func() {
			l.receivePendingSignals() // A stop signal that has arrived by now calls the start off.
			l.dispatch(answer)
		})
		p.awaitMarkRemoval()
		answer = l.prepare(r)
	})
}

// prepare does all that precedes the fork, and returns machine.Prepared or machine.StartRefused. It runs off the loop.
func (l *loop) prepare(r *run) machine.Event {
	l.awaitHoldFile(r)
	if err := l.admitDataDir(r); err != nil {
		return machine.StartRefused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	if err := r.makeCommand(); err != nil {
		return r.spawnFailed(err)
	}
	r.readScripts()
	var expected *expectedDir
	if r.ctx.Err() == nil { // A start that was called off does not touch the data volume.
		expected = r.expectedDir()
	}
	if err := l.admitExpectedDir(r, expected); err != nil {
		return machine.StartRefused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	l.prepareFirstBoot(r, expected)
	if slices.ContainsFunc(r.cfg.Checks, func(c model.Check) bool { return c.FindsServer }) {
		r.checkLocator = l.newLocator(r)
	}
	r.relayTargets = l.relayTargets(r)
	r.evidence.skipOldLogLines()
	return machine.Prepared{Run: r.id}
}

// awaitHoldFile waits for as long as the file of --hold-file exists. It runs off the loop.
func (l *loop) awaitHoldFile(r *run) {
	path := r.cfg.Path(r.cfg.HoldFile)
	exists := func() bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	if path == "" || !exists() {
		return
	}
	l.postEvent(machine.StartBlocked{Run: r.id, Held: true, Detail: "the hold file " + path + " exists; remove it to start"})
	for exists() && background.Sleep(r.ctx, 250*time.Millisecond, nil) {
	}
	l.postEvent(machine.StartBlocked{Run: r.id})
}

// blockedReporter returns a function that tells the machine what a run's start is waiting for. That function runs off the loop.
func (l *loop) blockedReporter(r *run) func(why string) {
	return func(why string) { l.postEvent(machine.StartBlocked{Run: r.id, Detail: why}) }
}
