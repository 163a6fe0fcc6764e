package supervisor

import (
	"cmp"
	"sort"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// The machine decides an ending's reason and code. Its cause is then looked for in the background,
// since that reads the volume. Meanwhile the effects that follow the ending wait in a queue, so
// that the log, the history and the snapshot keep their order. Nothing that serves a signal waits.

// backlog is the effects that wait for an ending to be explained.
type backlog struct {
	waiting bool
	effects []machine.Effect
}

// submit performs an effect now, or else queues it.
func (l *loop) submit(effect machine.Effect) {
	switch effect.(type) {
	case machine.Send, machine.Suspend, machine.TakeSnapshot, machine.RunHook, machine.KillHook,
		machine.EndChecks, machine.WatchServer, machine.Spawn, machine.Follow, machine.Admit, machine.AddCheck:
	default:
		if l.backlog.waiting {
			l.backlog.effects = append(l.backlog.effects, effect)
			return
		}
	}
	l.perform(effect)
}

// explain gathers what can be known about an ending, and then records it.
func (l *loop) explain(e machine.Ended) {
	r := l.programs.of(e.Run).run
	account := record.Account{StopTook: e.StopTook}
	if r == nil || r.id != e.Run || e.DiedAt.IsZero() {
		l.conclude(e, account) // no process ran
		return
	}
	diedAt := l.clock.Wall(e.DiedAt)
	death, failed := r.witness.deathOf(e, diedAt), e.Ending.Reason.Failure()
	if failed {
		account.RefusedStop = r.witness.refusedStop
	}
	if record.EndedByItself(e.Ending.Reason) {
		account.FailingCheck = r.witness.failingBefore(diedAt)
	}
	onDisk := r.witness.log != nil || r.witness.ownLog != "" || r.witness.dataDir.Path() != ""
	if r.output == nil && (!failed || !onDisk) {
		if record.EndedByItself(e.Ending.Reason) {
			found := r.witness.signs.Read(nil, death)
			account.Cause, account.Advice = found.Cause, found.Advice
		}
		l.conclude(e, account)
		return
	}
	l.backlog.waiting = true
	output, ownLog := r.output, &datadir.ServerLog{Pattern: r.witness.ownLog}
	r.witness.lastDeath = diedAt
	l.background.Go(func() {
		defer func() { l.post(explained{e, account}) }() // even after a panic
		if failed {
			r.investigate(&account, e.Ending.Reason, death, output.lines(time.Time{}), ownLog)
		}
		output.awaitBriefly()
	})
}

// investigate fills in the cause of a failure. It runs off the loop.
func (r *run) investigate(account *record.Account, reason exitcode.Reason, death database.Death, lines []database.LogLine, ownLog *datadir.ServerLog) {
	type fromDisk struct {
		volume *model.Volume
		lines  []database.LogLine
	}
	dir, log, began := r.witness.dataDir, r.witness.log, r.witness.began
	disk, _ := background.Within(&dir.Patient, diskPatience, func() (found fromDisk) {
		found.volume = datadir.ReadVolume(dir.Path())
		if log != nil {
			found.lines = log.Lines()
		}
		if found.lines == nil {
			found.lines = ownLog.LinesSince(began)
		}
		return found
	})
	lines = append(lines, disk.lines...)
	sort.SliceStable(lines, func(i, j int) bool { return lines[i].At.Before(lines[j].At) })
	quoter := r.quoter()
	account.LastLines = quoter.Secrets.LastLines(lines)
	found := r.witness.signs.Read(lines, death)
	if reason == exitcode.OOM && found.Cause != model.HeapExhausted {
		return // the kernel has told the cause
	}
	account.Cause, account.Advice, account.Quote = found.Cause, found.Advice, quoter.Quote(found.Line)
	account.Volume, account.User = disk.volume, serverUser(r.cfg)
	// A server cannot write to its log that the disk is full, if the log is on that disk.
	silent := found == database.Finding{} && reason == exitcode.Failed && death.Signal == 0
	// Some abort with no word of why a write failed, and a write to a mapped file raises SIGBUS.
	aborted := (found.Cause == "" || found.Cause == model.Crash) && (death.Signal == syscall.SIGABRT || death.Signal == syscall.SIGBUS)
	if (silent || aborted) && disk.volume.Full() {
		account.Cause, account.Advice, account.Guessed = model.DiskFull, "", true
	} else if db := database.Find(r.cfg.Preset); silent && db != nil && db.LogOption != "" && r.witness.namesServer && r.cfg.ServerLog == "" && disk.lines == nil {
		account.Advice = "candor saw no error. If the server's settings send its log to a file, read that, and name it with --server-log."
	}
}

// explained is an ending, with what was found out about it.
type explained struct {
	ended   machine.Ended
	account record.Account
}

func (m explained) deliverTo(l *loop) {
	queued := l.backlog.effects
	l.backlog = backlog{}
	l.conclude(m.ended, m.account)
	for _, effect := range queued {
		l.submit(effect)
	}
	l.settle(true)
}

// conclude records an ending, and logs it.
func (l *loop) conclude(e machine.Ended, account record.Account) {
	p := l.programs.of(e.Run)
	account.Cause, e.Ending.Program = cmp.Or(e.Cause, account.Cause), cmp.Or(e.Ending.Program, p.cfg.Name)
	if e.Next != "" && p.cfg.Main && l.recorder.StopIsOver() {
		l.terminationLog.Running(l.programs.describe())
	}
	if e.Relayed { // A nested candor has explained it, and has put it into this one's history.
		l.relayedLines = account.LastLines
	} else {
		l.recordEnding(e, account)
	}
	record := l.recorder.RecordOf(e.Ending)
	isClient := p.run != nil && p.run.witness.namesClient && !p.run.witness.namesServer // such as a backup, which is never ready
	p.failedToStart = record.Reason.Failure() && (e.NeverReady || record.NeverReady || e.DiedAt.IsZero()) && !isClient
	// The ending that ends the container is left to close, which logs it as the last line.
	if e.Next != "" || !p.cfg.Main || l.programs.only() == nil {
		l.log.Ending(severity(record.Reason), p.cfg.Name, record.Ending, e.Next)
	}
}
