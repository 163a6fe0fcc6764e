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
	CountError func()
}

// Recorder keeps the history of this container and of those before it. The copy in memory
// is always up to date, whatever the disk does.
//
// One goroutine owns a Recorder. That goroutine records what happens, calls Save, and runs
// each function that arrives on Updates. Only Open and Close ever wait.
//
// The history lists the "open runs": the main programs that are running. If the container is
// killed before it can record their endings, the next container records each as unreported.
type Recorder struct {
	Services
	stateDir   string // --state-dir: a directory, empty for the default one, or model.Off
	kubernetes bool
	disk       diskState

	state *model.History
	dirty bool // state has changed since the last save began
	// published lags behind state until a save has finished, so that a kill cannot make a scraped counter go down.
	published    *model.History
	latestSample model.MemorySample
	// endings has this container's latest ending for each program and reason. The container may exit
	// with any of them, even after the history, which is limited in size, has dropped it.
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
		state: model.NewHistory(), published: model.NewHistory(), endings: map[endingKey]model.EndingRecord{},
	}
}

func (r *Recorder) dir() string { return cmp.Or(r.stateDir, model.DefaultStateDir) }

// Published returns the history that other goroutines may read. The returned value is never modified.
func (r *Recorder) Published() *model.History { return r.published }

// LastEnding returns a program's last ending, in this container or an earlier one, or nil.
func (r *Recorder) LastEnding(program string) *model.EndingRecord {
	return r.state.Programs[program].Last
}

// RecordOf returns the full record of an ending in this container, with its message rendered.
func (r *Recorder) RecordOf(e exitcode.Ending) model.EndingRecord {
	record, found := r.endings[endingKey{e.Program, e.Reason}]
	if !found {
		record = model.EndingRecord{Ending: model.Ending{Program: e.Program, Reason: e.Reason}, Evidence: Diagnosis{}.Evidence(e)}
	}
	// The codes differ when an outer candor's --exit-map has replaced the code that a nested candor recorded.
	if record.ExitCode == nil || *record.ExitCode != e.Code {
		record.SetCode(e)
	}
	record.Message = record.Render(record.Quote, model.MaxMessage)
	return record
}

// FailedTwice reports whether a program's last two runs have failed.
func (r *Recorder) FailedTwice(program string) bool {
	return r.state.Programs[program].ConsecutiveFailures > 1
}

// DataState returns what a data directory was last known to hold.
func (r *Recorder) DataState(dir string) model.DataState { return r.state.DataDirs[dir] }

// SetDataState records what a data directory holds.
func (r *Recorder) SetDataState(dir string, data model.DataState) {
	if r.DataState(dir) != data {
		r.edit().SetData(dir, data)
	}
}

// CreatedDirs returns the directories in which an entry point is known to have created a database.
func (r *Recorder) CreatedDirs() (dirs []string) {
	for dir, setup := range r.state.Setups {
		if setup == model.SetupCreated {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// SetSetupState records whether an entry point has created a database in a directory.
func (r *Recorder) SetSetupState(dir string, setup model.SetupState) {
	if r.state.Setups[dir] != setup {
		r.edit().SetSetup(dir, setup)
	}
}

// AddOOMKills adds to the total of the kernel's OOM kills.
func (r *Recorder) AddOOMKills(kills uint64) { r.edit().OOMKills += kills }

// Started records a program's start.
func (r *Recorder) Started(start model.ProgramStart) {
	r.edit().Started(start.Open.Name, start.First)
	if start.First && r.disk.store == nil {
		r.disk.startedBeforeLoad = append(r.disk.startedBeforeLoad, start.Open.Name)
	}
	if start.Main {
		r.openRun(start.Open)
	}
}

// Ready records that a program has become ready.
func (r *Recorder) Ready(program string) {
	if i := r.openRunIndex(program); i >= 0 && r.state.Container.Programs[i].NeverReady {
		r.editContainer().Programs[i].NeverReady = false
	}
}

// SetSettingUp records whether a program's set-up is under way, which would be the cause of an unreported ending.
func (r *Recorder) SetSettingUp(program string, underWay bool) {
	if i := r.openRunIndex(program); i >= 0 && r.state.Container.Programs[i].SettingUp != underWay {
		r.editContainer().Programs[i].SettingUp = underWay
	}
}

// Ended records a program's ending.
func (r *Recorder) Ended(end model.ProgramEnd) {
	record := r.state.Complete(end.Record)
	r.endings[endingKey{record.Program, record.Reason}] = record
	r.edit().Ended(record)
	if end.Last {
		r.CloseRun(end.Record.Program)
	}
}

// Removed drops a program that has been removed from the container. Its endings stay in the history.
func (r *Recorder) Removed(program string) {
	r.CloseRun(program)
	maps.DeleteFunc(r.endings, func(key endingKey, _ model.EndingRecord) bool { return key.program == program })
}

// CloseRun takes a program off the open runs, so that a kill of the container is not recorded as that program's ending.
func (r *Recorder) CloseRun(program string) {
	container := r.editContainer()
	container.Programs = slices.DeleteFunc(container.Programs, func(open model.OpenRun) bool { return open.Name == program })
}

// ReopenRun undoes CloseRun.
func (r *Recorder) ReopenRun(program string) {
	r.openRun(model.OpenRun{Name: program, StartedAt: time.Now().UTC()})
}

func (r *Recorder) openRun(open model.OpenRun) {
	r.CloseRun(open.Name)
	container := r.editContainer()
	container.Programs = append(container.Programs, open)
}

func (r *Recorder) openRunIndex(program string) int {
	return slices.IndexFunc(r.state.Container.Programs, func(open model.OpenRun) bool { return open.Name == program })
}

// Stopping records that the container's stop has begun, which would explain an unreported ending.
func (r *Recorder) Stopping(detail string) {
	container := r.editContainer()
	container.StoppingAt, container.StopDetail = time.Now().UTC(), detail
}

// IsStopping reports whether Stopping has been called since the last ClearStop.
func (r *Recorder) IsStopping() bool { return !r.state.Container.StoppingAt.IsZero() }

// StopRefused records the line with which the server refused the container's stop.
func (r *Recorder) StopRefused(quote string) { r.editContainer().StopRefusal = quote }

// ClearStop records that the container has outlived its stop, as it does when the program is restarted.
func (r *Recorder) ClearStop() {
	container := r.editContainer()
	container.StoppingAt, container.StopDetail, container.StopRefusal = time.Time{}, "", ""
}

// openContainer lists the main programs as open runs, or the first program if none is main.
func (r *Recorder) openContainer(programs []*model.Program) {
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

// edit returns the state for modification, and marks it as needing a save.
func (r *Recorder) edit() *model.History {
	r.dirty = true
	return r.state
}

// editContainer returns the container's record for modification. It makes a copy, since a save may be reading the present one.
func (r *Recorder) editContainer() *model.OpenContainer {
	container := *r.state.Container
	container.Programs = slices.Clone(container.Programs)
	r.edit().Container = &container
	return &container
}
