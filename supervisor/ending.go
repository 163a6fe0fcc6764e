package supervisor

import (
	"cmp"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// diagnose records the ending of a run (one start of a program). The state machine has decided the ending's reason, such as "failed".
// diagnose adds the cause, such as "disk-full". If it must read output or a volume for that, it does so in the background, and the state
// machine's later effects (actions) wait in l.backlog.
func (l *loop) diagnose(e machine.Ended) {
	r := l.programs.of(e.Run).run
	diagnosis := record.Diagnosis{StopTook: e.StopTook}
	if r == nil || r.id != e.Run || e.DiedAt.IsZero() {
		l.recordEnding(e, diagnosis) // No process ran.
		return
	}
	evidence, reason, diedAt := &r.evidence, e.Ending.Reason, l.clock.WallTime(e.DiedAt)
	failure := evidence.failureOf(e, diedAt)
	diagnosis.RefusedStop = reason.Failure() && evidence.refusedStop
	if record.EndedByItself(reason) {
		diagnosis.FailingCheck = evidence.longestFailingCheck(diedAt)
	}
	hasFiles := evidence.serverLog != nil || evidence.inferredLog != "" || evidence.dataDir.Path() != ""
	if r.output == nil && (!reason.Failure() || !hasFiles) {
		if record.EndedByItself(reason) {
			found := evidence.logRules.FindCause(nil, failure)
			diagnosis.Cause, diagnosis.Advice = found.Cause, found.Advice
		}
		l.recordEnding(e, diagnosis)
		return
	}
	l.backlog.waiting = true
	evidence.previousFailure = diedAt
	inferredLog := &datadir.ServerLog{Pattern: evidence.inferredLog}
	l.background.Go(func() {
		defer l.post(func() { l.finishDiagnosis(e, diagnosis) }) // Deferred, so that a panic cannot leave the backlog stuck.
		if reason.Failure() {
			l.findCause(r, &diagnosis, reason, failure, inferredLog)
		}
		r.output.flushBriefly()
	})
}

// findCause fills in a failure's diagnosis from the run's output, its log file and its volume. It may block, so it runs off the loop (the
// goroutine that owns l's state).
func (l *loop) findCause(r *run, d *record.Diagnosis, reason exitcode.Reason, failure database.Failure, inferredLog *datadir.ServerLog) {
	lines := r.output.lines(time.Time{})
	disk := r.evidence.readDisk(inferredLog)
	lines = append(lines, disk.logLines...)
	slices.SortStableFunc(lines, func(a, b database.LogLine) int { return a.At.Compare(b.At) })
	quoter := l.newQuoter(r)
	d.LastLines = quoter.Secrets.LastLines(lines)
	found := r.evidence.logRules.FindCause(lines, failure)
	if reason == exitcode.OOM && found.Cause != model.HeapExhausted {
		return // An OOM kill explains itself. The only cause worth adding is that a JVM ran out of heap.
	}
	d.Cause, d.Advice, d.Quote = found.Cause, found.Advice, quoter.Quote(found.Line)
	d.Volume, d.UID = disk.volume, serverUID(r.cfg)

	// The server failed and logged no error, as happens when its log is on the disk that is full.
	silent := found == database.Finding{} && reason == exitcode.Failed && failure.Signal == 0
	// Some servers abort without saying why a write failed, and a write to a mapped file on a full disk raises SIGBUS.
	aborted := (found.Cause == "" || found.Cause == model.Crash) && (failure.Signal == syscall.SIGABRT || failure.Signal == syscall.SIGBUS)
	// MySQL, MongoDB and Redis can be told in their configuration files to log to a file, which candor then does not know of.
	mayLogElsewhere := r.preset != nil && r.preset.LogOption != "" && r.evidence.namesServer && r.cfg.ServerLog == "" &&
		r.evidence.serverLog == nil && disk.logLines == nil
	if (silent || aborted) && disk.volume.Full() {
		d.Cause, d.Advice, d.Guessed = model.DiskFull, "", true
	} else if silent && mayLogElsewhere {
		d.Advice = "candor saw no error. If the server's settings send its log to a file, read that, and name it with --server-log."
	}
}

// diskEvidence is the state of the data volume after a failure, and the run's lines in the server's log file.
type diskEvidence struct {
	volume   *model.Volume
	logLines []database.LogLine
}

// readDisk reads the data volume's state and the server's log file. It returns the zero value if the volume hangs. It runs off the loop.
func (e *runEvidence) readDisk(inferredLog *datadir.ServerLog) diskEvidence {
	disk, _ := background.CallWithTimeout(&e.dataDir.Reader, volumeTimeout, func() (disk diskEvidence) {
		disk.volume = datadir.ReadVolume(e.dataDir.Path())
		if e.serverLog != nil {
			disk.logLines = e.serverLog.Lines()
		}
		if disk.logLines == nil {
			disk.logLines = inferredLog.LinesSince(e.began)
		}
		return disk
	})
	return disk
}

// serverUID returns the user that the server runs as. It returns nil for root, since an entry point that starts as root may change user.
func serverUID(p *model.Program) *uint32 {
	uid := uint32(os.Geteuid())
	if p.User != nil {
		uid = p.User.UID
	}
	if uid == 0 {
		return nil
	}
	return &uid
}

// finishDiagnosis records an ending that was diagnosed in the background, and performs the effects that waited for it.
func (l *loop) finishDiagnosis(e machine.Ended, diagnosis record.Diagnosis) {
	queued := l.backlog.effects
	l.backlog = backlog{}
	l.recordEnding(e, diagnosis)
	for _, effect := range queued {
		l.performOrQueue(effect)
	}
	l.finishDispatch(true)
}

// recordEnding puts an ending into candor's log and the history (the record that outlives the container). If this candor runs under
// another, it also reports the ending to that outer candor.
func (l *loop) recordEnding(e machine.Ended, diagnosis record.Diagnosis) {
	p := l.programs.of(e.Run)
	diagnosis.Cause = cmp.Or(e.Cause, diagnosis.Cause)
	e.Ending.Program = cmp.Or(e.Ending.Program, p.cfg.Name)
	if e.Next != "" && p.cfg.Main && l.recorder.IsStopping() { // The program goes on or restarts, so the container is not stopping after all.
		l.recorder.ClearStop()
		l.terminationLog.WriteRunning(l.programs.describe())
	}
	last := e.Next == "" && p.cfg.Main
	if e.Relayed { // A candor below this one ran the program that ended, and has already reported the ending to the history.
		l.linesBeforeNestedFailure = diagnosis.LastLines
	} else {
		end := model.ProgramEnd{Record: l.newEndingRecord(e, diagnosis, last), Last: last}
		l.outer.Send(control.Report{Ended: &end})
		l.recorder.RecordEnding(end)
	}
	ending := l.recorder.RecordOf(e.Ending)
	// A database client, such as pg_dump, never becomes ready, so its failure does not count as a failure to start.
	isClient := p.run != nil && p.run.evidence.namesClient && !p.run.evidence.namesServer
	p.failedToStart = ending.Reason.Failure() && (e.NeverReady || ending.NeverReady || e.DiedAt.IsZero()) && !isClient
	// If the only program's ending ends the container, loop.finalize logs it, as candor's last line.
	if !last || l.programs.only() == nil {
		l.log.PrintEnding(logLevelOf(ending.Reason), p.cfg.Name, ending.Ending, e.Next)
	}
}

// newEndingRecord builds the history's record of an ending. last means that the ending ends the container.
func (l *loop) newEndingRecord(e machine.Ended, d record.Diagnosis, last bool) model.EndingRecord {
	p, reason := l.programs.of(e.Run), e.Ending.Reason
	ending := model.EndingRecord{
		Ending: model.Ending{
			Program: p.cfg.Name, Reason: reason, Cause: d.Cause, Quote: d.Quote.Redacted,
			StartedAt: l.clock.WallTime(e.StartedAt).UTC(), EndedAt: l.clock.WallTime(e.EndedAt).UTC(),
		},
		Evidence: d.Evidence(e.Ending), KnownQuote: d.Quote.Known, LastLines: d.LastLines,
		NeverReady: e.NeverReady, Bystander: e.Bystander, StopSeconds: e.StopTook.Seconds(),
		Advice: d.Advice, RefusedStop: d.RefusedStop, StraySignal: e.Ending.Story.StraySignal,
		AnotherDisk: d.Cause == model.DiskFull && d.Volume.HasRoom(),
	}
	ending.SetCode(e.Ending)
	if e.Ending.Signal != 0 {
		ending.Signal = signals.Name(e.Ending.Signal)
	}
	if record.EndedByItself(reason) {
		ending.LogCommand = model.LogCommand(inKubernetes(), last)
	}
	if reason == exitcode.Unhealthy && p.run != nil && p.run.activity.Load() != nil {
		ending.Activity = *p.run.activity.Load()
	}
	if db := databaseOf(p.cfg); db != nil && d.Cause != "" {
		ending.Database = db.Name
	}
	return ending
}

func logLevelOf(reason exitcode.Reason) model.Level {
	if reason.Failure() {
		return model.Error
	}
	return model.Info
}
