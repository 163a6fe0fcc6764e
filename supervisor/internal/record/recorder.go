package record

import (
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

// Options is what a Recorder needs from its owner.
type Options struct {
	// StateDir is the setting: a directory, empty for the default one, or model.Off.
	StateDir string
	// Kubernetes makes each restart a new container, where Docker starts the old one again with its files.
	Kubernetes bool
	Runner     background.Runner
	Log        func(level model.Level, program, text string)
	CountError func()
}

// Recorder is the history of one container, and of those before it.
type Recorder struct {
	Options
	state *model.History
	dirty bool // the state has changed since the last save began
	// published trails state until a save is over, so that a kill cannot make a scraped total go down.
	published *model.History
	sample    model.MemorySample // the latest
	disk      disk
	// ended has the endings of this container that it could yet exit with. The history may have dropped them by then.
	ended map[endingKey]model.EndingRecord
}

type endingKey struct {
	program string
	reason  exitcode.Reason
}

// New returns a recorder that has not looked at the disk yet.
func New(options Options) *Recorder {
	return &Recorder{Options: options, state: model.NewHistory(), published: model.NewHistory(), disk: newDisk(options), ended: map[endingKey]model.EndingRecord{}}
}

// Published returns the history that others may see. It never changes.
func (r *Recorder) Published() *model.History { return r.published }

// Whole reports whether Published holds all of the past that it ever will. Until then its totals are too low.
func (r *Recorder) Whole() bool { return r.disk.source == Memory || r.disk.lastOver > 0 }

// LastEnding returns a program's last ending, in this container or an earlier one, or nil.
func (r *Recorder) LastEnding(program string) *model.EndingRecord {
	return r.state.Programs[program].Last
}

// RecordOf returns all that is known of an ending in this container, with the code that it has now.
func (r *Recorder) RecordOf(e exitcode.Ending) model.EndingRecord {
	record, found := r.ended[endingKey{e.Program, e.Reason}]
	if !found {
		record = model.EndingRecord{Ending: model.Ending{Program: e.Program, Reason: e.Reason}, Evidence: Account{}.Evidence(e)}
	}
	if record.ExitCode == nil || *record.ExitCode != e.Code { // An outer candor's --exit-map has replaced a nested one's code.
		record.SetCode(e)
	}
	record.Message = record.Render(record.Quote, model.MaxMessage)
	return record
}

// FailedTwice reports whether a program's last two runs have failed.
func (r *Recorder) FailedTwice(program string) bool {
	return r.state.Programs[program].ConsecutiveFailures > 1
}

// Data returns what is remembered about a data directory.
func (r *Recorder) Data(dir string) model.DataState { return r.state.DataDirs[dir] }

// SetData remembers what a data directory holds.
func (r *Recorder) SetData(dir string, data model.DataState) {
	if r.Data(dir) != data {
		r.change().SetData(dir, data)
	}
}

// AddOOMKills counts the kernel's OOM kills.
func (r *Recorder) AddOOMKills(kills uint64) { r.change().OOMKills += kills }

// Started records a program's start.
func (r *Recorder) Started(start model.ProgramStart) {
	r.change().Started(start.Open.Name, start.First)
	if start.First && r.disk.store == nil {
		r.disk.startedEarly = append(r.disk.startedEarly, start.Open.Name)
	}
	if start.Main {
		r.Release(start.Open.Name)
		container := r.changeContainer()
		container.Programs = append(container.Programs, start.Open)
	}
}

// Reopen undoes a Release.
func (r *Recorder) Reopen(program string) {
	r.Release(program)
	container := r.changeContainer()
	container.Programs = append(container.Programs, model.OpenRun{Name: program, StartedAt: time.Now().UTC()})
}

// Ready records that a program has become ready.
func (r *Recorder) Ready(program string) {
	i := slices.IndexFunc(r.state.Container.Programs, func(open model.OpenRun) bool { return open.Name == program && open.NeverReady })
	if i >= 0 {
		r.changeContainer().Programs[i].NeverReady = false
	}
}

// Ended records a program's ending.
func (r *Recorder) Ended(end model.ProgramEnd) {
	record := r.state.Complete(end.Record)
	r.ended[endingKey{record.Program, record.Reason}] = record
	r.change().Ended(record)
	if end.Last {
		r.Release(end.Record.Program)
	}
}

// Release keeps a silent death of the container from being recorded as this program's ending.
func (r *Recorder) Release(program string) {
	container := r.changeContainer()
	container.Programs = slices.DeleteFunc(container.Programs, func(open model.OpenRun) bool { return open.Name == program })
}

// Forget lets go of a program that has been removed. Its endings stay in the history.
func (r *Recorder) Forget(program string) {
	r.Release(program)
	for key := range r.ended {
		if key.program == program {
			delete(r.ended, key)
		}
	}
}

// Stopping records that a stop has begun, which would explain a silent death.
func (r *Recorder) Stopping(detail string) {
	container := r.changeContainer()
	container.StoppingAt, container.StopDetail = time.Now().UTC(), detail
}

// StopRefused records the server's words in declining the stop, and reports whether it is one that ends the container.
func (r *Recorder) StopRefused(quote string) bool {
	if r.state.Container.StoppingAt.IsZero() {
		return false
	}
	r.changeContainer().StopRefusal = quote
	return true
}

// StopIsOver records that the container outlived its stop, and reports whether there was one.
func (r *Recorder) StopIsOver() bool {
	if r.state.Container.StoppingAt.IsZero() {
		return false
	}
	container := r.changeContainer()
	container.StoppingAt, container.StopDetail, container.StopRefusal = time.Time{}, "", ""
	return true
}

// begin records that the main programs, or else the first one, are about to run.
func (r *Recorder) begin(programs []*model.Program) {
	container, now := &model.OpenContainer{}, time.Now().UTC()
	for _, p := range programs {
		if p.Main {
			container.Programs = append(container.Programs, model.OpenRun{Name: p.Name, StartedAt: now, NeverReady: p.HasReadyChecks()})
		}
	}
	if container.Programs == nil && len(programs) > 0 {
		container.Programs = []model.OpenRun{{Name: programs[0].Name, StartedAt: now}}
	}
	r.change().Container = container
}

// change returns the state, for a change that has to be saved.
func (r *Recorder) change() *model.History {
	r.dirty = true
	return r.state
}

// changeContainer puts a copy in place of the container's record, since a save may be reading the present one.
func (r *Recorder) changeContainer() *model.OpenContainer {
	container := *r.state.Container
	container.Programs = slices.Clone(container.Programs)
	r.change().Container = &container
	return &container
}

// OLD PACKAGE COMMENT, to be folded in:
// Package recorder keeps the history up to date, and gets it onto a disk that may
// fail or hang. The history in memory is always whole, whatever the disk does.
//
// One goroutine owns a Recorder. It records what happens, calls Save, and hands
// whatever arrives on Progress to Take. Only Open and Close ever wait.
