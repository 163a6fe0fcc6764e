package supervisor

import (
	"cmp"
	"os"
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

// diskPatience is the longest that a hung volume can delay the record of an ending, or a start.
const diskPatience = 500 * time.Millisecond

// witness is what the loop notes during a run, in order to explain its end.
type witness struct {
	signs   *database.Signs
	dataDir *datadir.Dir // its Path is empty if none is known
	log     *datadir.ServerLog
	// ownLog is a file that the server was seen to log to, as it does under mysqld_safe.
	ownLog string
	began  time.Time // the run; earlier lines in ownLog are another run's
	// The command line, or the script that it runs, names the database's server or one of its clients.
	namesServer, namesClient bool
	// start is the command among theirs that starts it, or else the whole command line with no DB.
	start database.Invocation

	lastHealthy   time.Time
	lastDeath     time.Time            // of a server that the run has outlived
	failing       map[int]failingCheck // by the check's index
	heapExhausted bool                 // as the machine was last told
	refusedStop   bool
}

type failingCheck struct {
	since   time.Time
	finding string
}

// databaseOf returns what a program is known or seems to be, or nil.
func databaseOf(p *model.Program) *database.Database {
	return cmp.Or(database.Find(p.Preset), database.Recognise(p.Name, p.Command))
}

func (l *loop) newWitness(p *program) witness {
	db, environ := databaseOf(p.cfg), environment(p.cfg)
	if p.dataDir == nil {
		p.dataDir = &datadir.Dir{Patient: background.Patient{Runner: l.background}}
		p.dataDir.Learn(p.cfg.Data.Dir)
		if p.cfg.Preset != "" {
			p.dataDir.Learn(cmp.Or(p.cfg.Path(db.NamedDataDir(p.cfg.Command, environ)), p.cfg.Data.Dir))
		}
	}
	w := witness{signs: db.Signs(), dataDir: p.dataDir, began: time.Now(), start: database.Invocation{Args: p.cfg.Command, Environ: environ}}
	switch {
	case p.cfg.ServerLog == model.Off:
	case p.cfg.ServerLog != "":
		w.log = &datadir.ServerLog{Pattern: p.cfg.Path(p.cfg.ServerLog)}
	case p.cfg.Preset != "" && db.LogIndex != "" && p.dataDir.Path() != "":
		w.log = &datadir.ServerLog{Index: filepath.Join(p.dataDir.Path(), db.LogIndex)}
	case p.cfg.Preset != "":
		w.ownLog = p.cfg.Path(db.FileOf(db.LogOption, p.cfg.Command))
	}
	return w
}

// markLog runs off the loop, before the start. If it is late, the ending finds the volume busy until it is done.
func (w *witness) markLog() {
	if log := w.log; log != nil {
		background.Within(&w.dataDir.Patient, diskPatience, func() bool {
			log.Mark()
			return true
		})
	}
}

// checked is the result of a check.
type checked struct {
	run   *run
	event machine.Checked
}

func (m checked) deliverTo(l *loop) {
	if m.event.Result.State != model.NoAnswer && !m.run.cfg.Checks[m.event.Check].Kind.OfVolume() {
		m.run.serverAnswered()
	}
	w, index, result := &m.run.witness, m.event.Check, m.event.Result
	check := m.run.cfg.Checks[index]
	switch {
	case result.State == model.Serving:
		delete(w.failing, index)
		if !check.Kind.OfVolume() {
			w.lastHealthy = time.Now()
		}
	case background.IsClosed(m.run.ready) && w.failing[index].since.IsZero():
		if w.failing == nil {
			w.failing = map[int]failingCheck{}
		}
		w.failing[index] = failingCheck{time.Now(), check.Name + ": " + cmp.Or(result.Detail, result.State.String())}
	}
	l.dispatch(m.event)
}

// failingBefore returns the check that had failed for longest, unless it failed only because the server was on its way out.
func (w *witness) failingBefore(death time.Time) string {
	oldest := failingCheck{since: death.Add(-time.Second)}
	for _, check := range w.failing {
		if check.since.Before(oldest.since) {
			oldest = check
		}
	}
	return oldest.finding
}

// readScript notes what the command line, and the script that it runs, say of the database. It runs off the loop, before the start.
func (w *witness) readScript(p *model.Program, path string) {
	db := database.Find(p.Preset)
	if db == nil {
		return
	}
	text, environ, oneOff := strings.Join(p.Command, " "), w.start.Environ, db.RoleOf(p.Command) == database.ProbablyOneOff
	found := database.Infer(p.Command, environ)
	for i, file := range slices.Concat([]string{path}, p.Command[1:]) {
		script := linux.ReadScript(p.Path(file))
		text += "\n" + script
		if found.DB != db && !oneOff {
			found = db.StartIn(script, p.Command[i+1:], environ)
		}
	}
	if found.DB == db {
		w.start = found
	}
	w.namesServer = found.DB == db || database.Mentions(text, db.Processes) && !oneOff
	w.namesClient = database.Mentions(text, db.Clients)
}

// hearLastWords reads the output up to now, just before the machine hears of an exit. A JVM's banner, and the
// fatal line of a server whose command exits 0, bear on the reason, so they cannot wait for the background.
func (l *loop) hearLastWords(exit machine.Exited) {
	for _, p := range l.programs.list {
		r := p.run
		if r == nil || r.output == nil {
			continue
		}
		r.output.catchUp()
		w, words := &r.witness, machine.LastWords{Run: r.id}
		death := database.Death{At: time.Now(), LastHealthy: w.lastHealthy, Previous: w.lastDeath}
		if w.signs.JVM && r.output.tail.Contains("OutOfMemoryError") {
			words.HeapExhausted = w.signs.Read(r.output.tail.Lines(death.Horizon()), death).Cause == model.HeapExhausted
		}
		if exit.PID == r.commandPID && exit.Status == (exitcode.Status{}) && w.namesServer && !background.IsClosed(r.ready) {
			words.Fatal = w.signs.EndsFatally(r.output.tail.Lines(death.Horizon()), death.At)
		}
		if words.Fatal || words.HeapExhausted != w.heapExhausted {
			w.heapExhausted = words.HeapExhausted
			l.dispatch(words)
		}
	}
}

// saysFatal reports whether the output ends on the word of a server that could not start. It runs off the loop.
func (r *run) saysFatal() bool {
	return r.output != nil && r.witness.namesServer && r.witness.signs.SaysFatal(r.output.lines(time.Time{}), time.Now())
}

// quoter returns what makes the run's output fit to be shown. It runs off the loop.
func (r *run) quoter() database.Quoter {
	environ := r.command.Env
	inFiles, _ := background.Within(&background.Patient{Runner: r.witness.dataDir.Patient.Runner}, diskPatience, func() database.Secrets { return datadir.SecretFiles(environ) })
	return database.Quoter{Signs: r.witness.signs, Command: r.cfg.Command, Secrets: slices.Concat(database.FindSecrets(r.cfg.Command, environ), inFiles)}
}

// deathOf is what the matcher needs to know of an ending.
func (w *witness) deathOf(e machine.Ended, at time.Time) database.Death {
	death := database.Death{
		At: at, Signal: e.Status.Signal, LastHealthy: w.lastHealthy, Previous: w.lastDeath, ExitedZero: e.Status == exitcode.Status{},
		Stuck: !record.EndedByItself(e.Ending.Reason) && e.Ending.Reason != exitcode.OOM,
	}
	// A wrapper gives its child's signal as 128 + n.
	if sig := syscall.Signal(e.Status.Code - 128); database.IsCrash(sig) || sig == syscall.SIGKILL || sig == syscall.SIGTERM {
		death.Signal = sig
	}
	return death
}

// serverUser returns who the server runs as. A command that starts as root may change user, so then it is not known.
func serverUser(p *model.Program) *uint32 {
	uid := uint32(os.Geteuid())
	if p.User != nil {
		uid = p.User.UID
	}
	if uid == 0 {
		return nil
	}
	return &uid
}
