package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

// Services is what a Recorder or a TerminationLog needs from the supervisor.
type Services struct {
	Runner     background.Runner
	Log        func(level model.Level, program, text string)
	CountError func() // adds one to candor's count of its own errors
}

// Recorder keeps the history of this container and of those before it: the programs' starts and endings (when, how and why each exited).
// The copy in memory is always up to date, whatever the disk does.
//
// One goroutine owns a Recorder. That goroutine records what happens, calls Save, and runs
// each function that arrives on Updates. Only Open and Close ever wait.
//
// The history has a running list: the main programs (those whose end ends the container) with no ending recorded yet. If the
// container is killed, the next one finds them still listed, and gives each an ending with the reason "unreported".
type Recorder struct {
	Services
	stateDir   string // --state-dir: a directory, empty for the default one, or model.Off
	kubernetes bool
	disk       diskState

	history *model.History
	dirty   bool // history has changed since the last save began
	// published is history as of the last finished save. Metrics use it, so that no counter goes down after a kill loses unsaved changes.
	published    *model.History
	latestSample model.MemorySample
	// endings has this container's latest ending for each program and reason, for RecordOf. The history keeps
	// only so many endings, and may have dropped the one that the container exits with.
	endings map[endingKey]model.EndingRecord
}

type endingKey struct {
	program string
	reason  exitcode.Reason
}

// NewRecorder returns a recorder that has not touched the disk yet.
func NewRecorder(stateDir string, kubernetes bool, services Services) *Recorder {
	return &Recorder{
		Services: services, stateDir: stateDir, kubernetes: kubernetes, disk: newDiskState(stateDir, services.Runner),
		history: model.NewHistory(), published: model.NewHistory(), endings: map[endingKey]model.EndingRecord{},
	}
}

func (r *Recorder) dir() string { return cmp.Or(r.stateDir, model.DefaultStateDir) }

// Published returns the history that other goroutines may read. The returned value is never modified.
func (r *Recorder) Published() *model.History { return r.published }

// LastEnding returns a program's last ending, in this container or an earlier one, or nil.
func (r *Recorder) LastEnding(program string) *model.EndingRecord {
	return r.history.Programs[program].Last
}

// RecordOf returns what RecordEnding stored for e's program and reason, or else a record made from e alone, with its message rendered.
func (r *Recorder) RecordOf(e exitcode.Ending) model.EndingRecord {
	record, found := r.endings[endingKey{e.Program, e.Reason}]
	if !found {
		record = model.EndingRecord{Ending: model.Ending{Program: e.Program, Reason: e.Reason}, Evidence: Diagnosis{}.Evidence(e)}
	}
	// e's exit code wins. The stored one differs if it came from a second candor that runs below this one,
	// and this candor's --exit-map has since translated that code.
	if record.ExitCode == nil || *record.ExitCode != e.Code {
		record.SetCode(e)
	}
	record.Message = record.Render(record.Quote, model.MaxMessage)
	return record
}

// FailedTwice reports whether a program's last two runs have failed.
func (r *Recorder) FailedTwice(program string) bool {
	return r.history.Programs[program].ConsecutiveFailures > 1
}

// DataState returns whether a data directory is known to have held data, so that candor can notice that it has been emptied.
func (r *Recorder) DataState(dir string) model.DataState { return r.history.DataDirs[dir] }

func (r *Recorder) SetDataState(dir string, data model.DataState) {
	if r.DataState(dir) != data {
		r.edit().SetData(dir, data)
	}
}

// CreatedDirs returns the directories in which an entry point is known to have created a database.
func (r *Recorder) CreatedDirs() (dirs []string) {
	for dir, setup := range r.history.Setups {
		if setup == model.SetupCreated {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// SetSetupState records whether an entry point has created a database in a directory.
func (r *Recorder) SetSetupState(dir string, setup model.SetupState) {
	if r.history.Setups[dir] != setup {
		r.edit().SetSetup(dir, setup)
	}
}

func (r *Recorder) AddOOMKills(kills uint64) { r.edit().OOMKills += kills }

// RecordStart counts a program's start if it is a restart, and puts a main program on the running list.
func (r *Recorder) RecordStart(start model.ProgramStart) {
	r.edit().CountIfRestart(start.Open.Name, start.First)
	if start.First && r.disk.store == nil {
		r.disk.startedBeforeLoad = append(r.disk.startedBeforeLoad, start.Open.Name)
	}
	if start.Main {
		r.listAsRunning(start.Open)
	}
}

func (r *Recorder) RecordReady(program string) {
	if i := r.runningListIndex(program); i >= 0 && r.history.Container.Programs[i].NeverReady {
		r.editContainer().Programs[i].NeverReady = false
	}
}

// SetSettingUp records whether a program is creating a new database, so that the next container can say if a kill interrupted that.
func (r *Recorder) SetSettingUp(program string, underWay bool) {
	if i := r.runningListIndex(program); i >= 0 && r.history.Container.Programs[i].SettingUp != underWay {
		r.editContainer().Programs[i].SettingUp = underWay
	}
}

// RecordEnding adds a program's ending to the history, and takes the program off the running list if it will not start again.
func (r *Recorder) RecordEnding(end model.ProgramEnd) {
	record := r.history.CompleteEnding(end.Record)
	r.endings[endingKey{record.Program, record.Reason}] = record
	r.edit().RecordEnding(record)
	if end.Last {
		r.UnlistAsRunning(end.Record.Program)
	}
}

// RemoveProgram forgets a program that has been removed from the container. Its endings stay in the history.
func (r *Recorder) RemoveProgram(program string) {
	r.UnlistAsRunning(program)
	maps.DeleteFunc(r.endings, func(key endingKey, _ model.EndingRecord) bool { return key.program == program })
}

// UnlistAsRunning takes a program off the running list, so that a kill of the container is not recorded as that program's ending.
func (r *Recorder) UnlistAsRunning(program string) {
	container := r.editContainer()
	container.Programs = slices.DeleteFunc(container.Programs, func(open model.OpenRun) bool { return open.Name == program })
}

// RelistAsRunning undoes UnlistAsRunning.
func (r *Recorder) RelistAsRunning(program string) {
	r.listAsRunning(model.OpenRun{Name: program, StartedAt: time.Now().UTC()})
}

func (r *Recorder) listAsRunning(open model.OpenRun) {
	r.UnlistAsRunning(open.Name)
	container := r.editContainer()
	container.Programs = append(container.Programs, open)
}

func (r *Recorder) runningListIndex(program string) int {
	return slices.IndexFunc(r.history.Container.Programs, func(open model.OpenRun) bool { return open.Name == program })
}

// RecordStopBegun records that the container's stop has begun, so that the next container can say if a kill interrupted it.
func (r *Recorder) RecordStopBegun(detail string) {
	container := r.editContainer()
	container.StoppingAt, container.StopDetail = time.Now().UTC(), detail
}

// IsStopping reports whether RecordStopBegun has been called since the last ClearStop.
func (r *Recorder) IsStopping() bool { return !r.history.Container.StoppingAt.IsZero() }

// RecordStopRefusal records the line of output in which the server refused to stop.
func (r *Recorder) RecordStopRefusal(quote string) { r.editContainer().StopRefusal = quote }

// ClearStop undoes RecordStopBegun when the container goes on after all, as when the stopped program is restarted.
func (r *Recorder) ClearStop() {
	container := r.editContainer()
	container.StoppingAt, container.StopDetail, container.StopRefusal = time.Time{}, "", ""
}

// beginContainerRecord starts this container's running list, with the main programs, or the first program if none is main.
func (r *Recorder) beginContainerRecord(programs []*model.Program) {
	container, now := &model.OpenContainer{}, time.Now().UTC()
	for _, p := range programs {
		if p.Main {
			container.Programs = append(container.Programs, model.OpenRun{Name: p.Name, StartedAt: now, NeverReady: p.HasReadyChecks()})
		}
	}
	if container.Programs == nil && len(programs) > 0 {
		container.Programs = []model.OpenRun{{Name: programs[0].Name, StartedAt: now}}
	}
	r.edit().Container = container
}

// edit returns the history for modification, and notes that it needs a save.
func (r *Recorder) edit() *model.History {
	r.dirty = true
	return r.history
}

// editContainer returns the container's record for modification. It makes a copy, since a save may be reading the present one.
func (r *Recorder) editContainer() *model.OpenContainer {
	container := *r.history.Container
	container.Programs = slices.Clone(container.Programs)
	r.edit().Container = &container
	return &container
}
