package supervisor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// runEvidence is what candor collects during a run (one start of a program), in order to find the cause of the run's ending. It belongs to
// the loop, the goroutine that owns the supervisor's state. Functions that other goroutines call say "off the loop".
type runEvidence struct {
	logRules *database.LogRules // how to recognise errors in this database's output
	dataDir  *datadir.Dir       // has an empty Path until a directory is known
	began    time.Time          // when the run began
	// serverLog is the server's log file, as named by --server-log or by a file in the data directory (Postgres's current_logfiles), or nil.
	serverLog *datadir.ServerLog
	// inferredLog is the path of a log file that candor found by itself: in the server's arguments, or as the target of the server's output,
	// as under mysqld_safe. Lines in it that are older than the field began belong to an earlier run.
	inferredLog string

	// namesServer and namesClient say whether the command line, or a script in it, names the database's server or one of its clients.
	namesServer, namesClient bool
	// serverStart is the command line that starts the server, perhaps from within a script. If none was found, it is the program's own
	// command line, and serverStart.DB (which database it starts) is nil.
	serverStart database.Invocation

	lastHealthy time.Time // when the server last passed a check
	// previousFailure is the time of the last ending already diagnosed in this run, as when a wrapper script outlives one server and starts
	// another. Output from before then cannot explain a later ending.
	previousFailure time.Time
	failingChecks   map[int]failingCheck // by the check's index
	heapExhausted   bool                 // whether the state machine was last told that a JVM has run out of heap
	refusedStop     bool                 // the server has logged that it will not stop, as Redis does if it cannot save
}

type failingCheck struct {
	since   time.Time
	summary string // the check's name and its first failing result
}

// databaseOf returns the database named by a program's preset (built-in settings, such as "postgres"), or else the database that the
// program's name or command suggests, or nil.
func databaseOf(p *model.Program) *database.Database {
	return cmp.Or(database.Find(p.Preset), database.Recognise(p.Name, p.Command))
}

func (l *loop) newEvidence(p *program) runEvidence {
	db, environ := databaseOf(p.cfg), environment(p.cfg)
	if p.dataDir == nil {
		p.dataDir = &datadir.Dir{Reader: background.SerialCaller{Runner: l.background}}
		p.dataDir.SetPath(p.cfg.Data.Dir)
		if p.cfg.Preset != "" {
			p.dataDir.SetPath(cmp.Or(p.cfg.Path(db.NamedDataDir(p.cfg.Command, environ)), p.cfg.Data.Dir))
		}
	}
	start := database.Invocation{Args: p.cfg.Command, Environ: environ}
	e := runEvidence{logRules: db.LogRules(), dataDir: p.dataDir, began: time.Now(), serverStart: start}
	switch {
	case p.cfg.ServerLog == model.Off:
	case p.cfg.ServerLog != "":
		e.serverLog = &datadir.ServerLog{Pattern: p.cfg.Path(p.cfg.ServerLog)}
	case p.cfg.Preset != "" && db.LogIndex != "" && p.dataDir.Path() != "":
		e.serverLog = &datadir.ServerLog{IndexFile: filepath.Join(p.dataDir.Path(), db.LogIndex)}
	case p.cfg.Preset != "":
		e.inferredLog = p.cfg.Path(db.OptionPath(db.LogOption, p.cfg.Command))
	}
	return e
}

// findConfiguredLog fills in serverLog if only the server's configuration files name its log. It runs off the loop, before the start.
func (r *run) findConfiguredLog() {
	db, e := r.preset, &r.evidence
	if db == nil || db.ConfiguredLog == nil || r.cfg.ServerLog != "" || e.inferredLog != "" {
		return
	}
	config := db.ReadConfig(e.serverStart.Args, e.serverStart.Environ, r.cfg.Dir, linux.ReadGlob)
	if path := db.ConfiguredLog(config); path != "" {
		e.serverLog = &datadir.ServerLog{Pattern: r.cfg.Path(path)}
	}
}

// skipOldLogLines notes the size of the server's log file before the start, so that earlier lines are not blamed on this run.
// If the volume hangs, the start goes ahead, and later reads of the log wait until the size is noted. It runs off the loop.
func (e *runEvidence) skipOldLogLines() {
	if log := e.serverLog; log != nil {
		background.CallWithTimeout(&e.dataDir.Reader, volumeTimeout, func() bool {
			log.SkipExisting()
			return true
		})
	}
}

// readScripts fills in serverStart, namesServer and namesClient, from the command line and from any script that it names.
// It runs off the loop, before the start.
func (r *run) readScripts() {
	db, args, e := r.preset, r.cfg.Command, &r.evidence
	if db == nil {
		return
	}
	text, environ := strings.Join(args, " "), e.serverStart.Environ
	oneOff := db.RoleOf(args) == database.ProbablyOneOff
	start := database.Infer(args, environ)
	for i, file := range slices.Concat([]string{r.command.Path()}, args[1:]) {
		script := linux.ReadScript(r.cfg.Path(file))
		text += "\n" + script
		if start.DB != db && !oneOff {
			start = db.FindStartInScript(script, args[i+1:], environ)
		}
	}
	if start.DB == db {
		e.serverStart = start
	}
	e.namesServer = start.DB == db || database.Mentions(text, db.Processes) && !oneOff
	e.namesClient = database.Mentions(text, db.Clients)
}

// noteCheckResult keeps track of when the server was last healthy, and of which checks have failed since it became ready.
func (r *run) noteCheckResult(index int, result model.CheckResult) {
	e, check := &r.evidence, r.cfg.Checks[index]
	switch {
	case result.State == model.Serving:
		delete(e.failingChecks, index)
		if !check.Kind.OfVolume() {
			e.lastHealthy = time.Now()
		}
	case r.isReady() && e.failingChecks[index].since.IsZero():
		if e.failingChecks == nil {
			e.failingChecks = map[int]failingCheck{}
		}
		e.failingChecks[index] = failingCheck{time.Now(), check.Name + ": " + cmp.Or(result.Detail, result.State.String())}
	}
}

// longestFailingCheck describes the check that had been failing for longest at diedAt, or returns "".
// It ignores one that began to fail in the last second, when the server was probably exiting already.
func (e *runEvidence) longestFailingCheck(diedAt time.Time) string {
	oldest := failingCheck{since: diedAt.Add(-time.Second)}
	for _, check := range e.failingChecks {
		if check.since.Before(oldest.since) {
			oldest = check
		}
	}
	return oldest.summary
}

// scanOutputBeforeExit runs just before the state machine is told of an exit. It reports two kinds of output that change how the exit is
// judged: a JVM's OutOfMemoryError, and a server's fatal line when the command exits 0, as `redis-server bad.conf | tee log` does.
func (l *loop) scanOutputBeforeExit(exit machine.Exited) {
	for _, p := range l.programs.list {
		r := p.run
		if r == nil || r.output == nil {
			continue
		}
		r.output.catchUp()
		e, found := &r.evidence, machine.OutputMatched{Run: r.id}
		failure := database.Failure{At: time.Now(), LastHealthy: e.lastHealthy, PreviousFailure: e.previousFailure}
		if e.logRules.JVM && r.output.tail.Contains("OutOfMemoryError") {
			found.HeapExhausted = e.logRules.FindCause(r.output.tail.Lines(failure.OldestRelevant()), failure).Cause == model.HeapExhausted
		}
		if exit.PID == r.commandPID && exit.Status == (exitcode.Status{}) && e.namesServer && !r.isReady() {
			found.Fatal = e.logRules.EndsFatally(r.output.tail.Lines(failure.OldestRelevant()), failure.At)
		}
		if found.Fatal || found.HeapExhausted != e.heapExhausted {
			e.heapExhausted = found.HeapExhausted
			l.dispatch(found)
		}
	}
}

// newQuoter returns a quoter that redacts the run's passwords from its output. It runs off the loop.
func (l *loop) newQuoter(r *run) database.Quoter {
	environ := r.command.Env
	inFiles, _ := background.CallWithTimeout(&background.SerialCaller{Runner: l.background}, volumeTimeout, func() database.Secrets {
		return datadir.SecretFiles(environ)
	})
	secrets := slices.Concat(database.FindSecrets(r.cfg.Command, environ), inFiles)
	return database.Quoter{Rules: r.evidence.logRules, Command: r.cfg.Command, Secrets: secrets}
}

// failureOf returns how and when the server ended, which LogRules.FindCause needs in order to choose among the lines of output.
func (e *runEvidence) failureOf(ended machine.Ended, at time.Time) database.Failure {
	failure := database.Failure{
		At: at, Signal: ended.Status.Signal, LastHealthy: e.lastHealthy, PreviousFailure: e.previousFailure,
		ExitedZero: ended.Status == exitcode.Status{},
		Reset:      ended.Reset,
		Stuck:      !record.EndedByItself(ended.Ending.Reason) && ended.Ending.Reason != exitcode.OOM,
	}
	// A shell whose child is killed by signal n exits with code 128 + n.
	if sig := syscall.Signal(ended.Status.Code - 128); database.IsCrash(sig) || sig == syscall.SIGKILL || sig == syscall.SIGTERM {
		failure.Signal = sig
	}
	return failure
}
