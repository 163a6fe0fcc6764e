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
	// volumeTimeout is the longest that candor waits for one read from a volume, which may hang.
	volumeTimeout = 500 * time.Millisecond
	// internalErrorText is the error shown to the user when background work, such as preparing a start, has panicked.
	internalErrorText = "candor had an internal error; see its log"
)

// run holds the state of one start of a program, until the program has ended. It belongs to the loop, the goroutine that owns the
// supervisor's state and feeds the state machine (package machine). "Off the loop" means on another goroutine.
type run struct {
	id       machine.RunID
	cfg      *model.Program
	preset   *database.Database // which database the program runs, such as Postgres; nil if unknown
	guard    *datadir.Guard     // locks and checks the --data-dir; nil without one
	evidence runEvidence        // what candor reads to explain why the run failed, such as the server's log
	// ready is closed when the program becomes ready. Only the loop may read the field, because restartChecks replaces the channel.
	ready chan struct{}

	ctx           context.Context // ends all of the run's background work
	cancel        context.CancelFunc
	cancelChecks  context.CancelFunc
	cancelPreStop context.CancelFunc

	// The fields of this group are set off the loop, by prepare, and are only read once that has returned.
	command      linux.Command
	streams      [3]*os.File // stdin, stdout and stderr, if a front end (the stand-in for supervisord) supplies them
	relayTargets []*os.File  // where candor copies the program's output; nil unless candor reads that output
	pidFile      *linux.PIDFile
	notify       *check.NotifySocket
	checkLocator *check.Locator // finds the server's address; nil unless a check needs that
	startupWatch startupWatch

	// The fields of this group are set by spawn.
	commandPID model.PID
	output     *watchedOutput

	// activity is what the program's processes were doing when a liveness check last timed out.
	activity atomic.Pointer[model.Activity]
	// factsReader runs readFacts one call at a time, so that a hung volume blocks only one thread.
	factsReader background.SerialCaller

	// serverDir is the data directory of the database server process that this run started last. It is nil once that process has ended.
	serverDir atomic.Pointer[serverDir]
	// cancelDirWait ends awaitServerDir, which polls a new server's process to learn its data directory.
	cancelDirWait context.CancelFunc
	shutdown      shutdownState
}

func (r *run) isReady() bool { return background.IsClosed(r.ready) }

// beginRun creates a run, and prepares it in the background, since that reads volumes, which may hang.
func (l *loop) beginRun(id machine.RunID) {
	p := l.programs.of(id)
	if p.guard == nil && p.cfg.Data.Dir != "" {
		p.guard = datadir.NewGuard(p.cfg.Data, &l.locks, l.volumeWarner(p.cfg))
	}
	r := &run{
		id: id, cfg: p.cfg, preset: database.Find(p.cfg.Preset), guard: p.guard, evidence: l.newEvidence(p),
		ready: make(chan struct{}), cancelDirWait: func() {},
		shutdown: shutdownState{evidenceByPID: map[model.PID]*datadir.ShutdownEvidence{}, cancelLastLineWait: func() {}},
	}
	r.factsReader.Runner, r.shutdown.sourceReader.Runner = l.background, l.background
	r.ctx, r.cancel = context.WithCancel(context.Background())
	p.run = r
	l.background.Go(func() {
		// If prepare panics, answer keeps this value, so the state machine learns that the start has failed.
		var answer machine.Event = machine.StartRefused{Run: id, Reason: exitcode.SpawnFailed, Code: codeCannotExecute, Detail: internalErrorText}
		defer l.post(func() {
			l.receivePendingSignals() // A stop signal that has arrived by now calls the start off.
			l.dispatch(answer)
		})
		p.awaitSetupMarkerRemoval()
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
	r.findConfiguredLog()
	var expected *expectedDir
	if r.ctx.Err() == nil { // A start that was called off does not touch the data volume.
		expected = r.expectedDir()
	}
	if err := l.admitExpectedDir(r, expected); err != nil {
		return machine.StartRefused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	l.prepareStartupWatch(r, expected)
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
