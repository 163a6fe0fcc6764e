package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
)

const (
	HistoryFormat = 1 // the version of the format of the state file, in which a History is saved
	// MaxEndings and MaxPrograms keep the state file, and the time to load it, from growing without end.
	MaxEndings  = 100
	MaxPrograms = 2000
)

// ProgramStart tells the History that a program has started. A nested candor (one that descends from another candor, as when it replaces
// a supervisord under a candor that is PID 1) sends it as JSON to the outer candor.
type ProgramStart struct {
	Open  OpenRun `json:"open"`  // the program's name and start time
	Main  bool    `json:"main"`  // the program's end ends the container
	First bool    `json:"first"` // the program's first start in this container
}

// ProgramEnd tells the History that a program has ended. A nested candor sends it as JSON to the outer candor, like a ProgramStart.
type ProgramEnd struct {
	Record EndingRecord `json:"record"`
	Last   bool         `json:"last"` // the program will not start again
}

// Totals is all that is remembered about one program.
type Totals struct {
	Exits               map[exitcode.Reason]uint64 `json:"exits,omitempty"`
	ContainerRestarts   uint64                     `json:"container_restarts"` // starts in a new container after a failure
	ProcessRestarts     uint64                     `json:"process_restarts"`   // restarts within one container
	ConsecutiveFailures uint64                     `json:"consecutive_failures"`
	Last                *EndingRecord              `json:"last,omitempty"`
	LastStopSeconds     float64                    `json:"last_stop_seconds,omitempty"` // how long its latest stop took
}

// DataState says whether a data directory is known to have held data, so that candor can notice that it has been emptied.
type DataState string

const (
	NoDataRecorded DataState = ""        // nothing is remembered about it
	DataFilling    DataState = "filling" // it was empty when the program started, and the program has not passed its readiness checks since
	DataFilled     DataState = "filled"  // it has held data
)

// History is what candor remembers from one container to the next. It is saved as the state file.
type History struct {
	Format   int                   `json:"format"`
	Programs map[string]Totals     `json:"programs"`
	OOMKills uint64                `json:"oom_kills"`
	Endings  []EndingRecord        `json:"endings"`
	Setups   map[string]SetupState `json:"setups,omitempty"` // by data directory
	DataDirs map[string]DataState  `json:"data_dirs,omitempty"`
	// Container describes the running container, and is set to nil when that container ends in an orderly way. If a new container finds
	// it set in the state file, candor was killed in the previous one before it could record how its programs ended.
	Container *OpenContainer `json:"run,omitempty"`
}

// NewHistory returns an empty history.
func NewHistory() *History { return &History{Format: HistoryFormat, Programs: map[string]Totals{}} }

// Clone returns a copy that later changes to s leave alone.
func (s *History) Clone() *History {
	c := *s // Only Programs is changed in place. The methods replace the other maps and slices with copies.
	c.Programs = maps.Clone(s.Programs)
	return &c
}

// CountIfRestart counts a start as a restart, if it is one. first means the program's first start in this container.
func (s *History) CountIfRestart(program string, first bool) {
	totals := s.Programs[program]
	switch {
	case !first:
		totals.ProcessRestarts++
	case totals.Last != nil && totals.Last.Reason.Failure():
		totals.ContainerRestarts++
	default:
		return
	}
	s.Programs[program] = totals
}

// CompleteEnding fills in Failures, FailingSince and Message of an ending that is about to be recorded.
func (s *History) CompleteEnding(r EndingRecord) EndingRecord {
	r.Failures, r.FailingSince = 0, time.Time{}
	if earlier := s.RecentFailures(r.Program, r.EndedAt); len(earlier) > 0 && r.Reason.Failure() {
		r.Failures, r.FailingSince = len(earlier)+1, earlier[0].EndedAt
	}
	r.Message = r.Render(r.Quote, MaxMessage)
	return r
}

// RecordEnding records an ending and updates its program's totals. Only a program's latest failure keeps its LastLines.
func (s *History) RecordEnding(r EndingRecord) {
	last, totals := r, s.Programs[r.Program]
	last.LastLines = nil
	totals.Exits = withKey(totals.Exits, r.Reason, totals.Exits[r.Reason]+1)
	totals.Last, totals.LastStopSeconds = &last, cmp.Or(r.StopSeconds, totals.LastStopSeconds)
	totals.ConsecutiveFailures++
	if !r.Reason.Failure() {
		totals.ConsecutiveFailures = 0
	}
	s.Programs[r.Program] = totals
	s.Endings = slices.Concat(s.Endings[max(0, len(s.Endings)+1-MaxEndings):], []EndingRecord{r})
	for i, earlier := range s.Endings[:len(s.Endings)-1] {
		if earlier.Program == r.Program && r.Reason.Failure() {
			s.Endings[i].LastLines = nil
		}
	}
	if len(s.Programs) > MaxPrograms {
		s.forgetLongestEndedProgram()
	}
}

// RecentFailures returns a program's failures of the last 24 hours, oldest first.
func (s *History) RecentFailures(program string, now time.Time) []EndingRecord {
	return slices.DeleteFunc(slices.Clone(s.Endings), func(r EndingRecord) bool {
		return r.Program != program || !r.Reason.Failure() || now.Sub(r.EndedAt) >= 24*time.Hour
	})
}

// Merge adds recent to s, the history loaded from the state file. If that file is slow to load, candor does not wait: it records events
// in a new, empty history, and passes that as recent once s has been loaded.
func (s *History) Merge(recent *History) {
	for name, since := range recent.Programs {
		totals, endings := s.Programs[name], uint64(0)
		for reason, n := range since.Exits {
			totals.Exits, endings = withKey(totals.Exits, reason, totals.Exits[reason]+n), endings+n
		}
		if since.ConsecutiveFailures < endings { // One of the endings in recent was no failure, so the streak in s is over.
			totals.ConsecutiveFailures = 0
		}
		totals.ConsecutiveFailures += since.ConsecutiveFailures
		totals.ProcessRestarts += since.ProcessRestarts
		totals.Last, totals.LastStopSeconds = cmp.Or(since.Last, totals.Last), cmp.Or(since.LastStopSeconds, totals.LastStopSeconds)
		s.Programs[name] = totals
	}
	s.Endings = slices.Concat(s.Endings, recent.Endings)
	s.Endings = s.Endings[max(0, len(s.Endings)-MaxEndings):]
	for dir, setup := range recent.Setups {
		s.SetSetup(dir, setup)
	}
	for dir, data := range recent.DataDirs {
		s.SetData(dir, data)
	}
	s.OOMKills, s.Container = s.OOMKills+recent.OOMKills, recent.Container
}

func (s *History) forgetLongestEndedProgram() {
	lastEnded := func(name string) time.Time {
		if last := s.Programs[name].Last; last != nil {
			return last.EndedAt
		}
		return time.Time{}
	}
	delete(s.Programs, slices.MinFunc(slices.Collect(maps.Keys(s.Programs)), func(a, b string) int {
		return lastEnded(a).Compare(lastEnded(b))
	}))
}

func (s *History) SetData(dir string, data DataState) {
	s.DataDirs = withKey(s.DataDirs, dir, data)
	if data == NoDataRecorded {
		delete(s.DataDirs, dir)
	}
}

// withKey returns a copy of a map that has one key set.
func withKey[K comparable, V uint64 | DataState | SetupState](m map[K]V, key K, value V) map[K]V {
	changed := map[K]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// SetupState is what is remembered about a data directory's set-up: the creation of a new database there by the image's entry point
// script.
type SetupState string

// An older state file may hold other values. Only SetupCreated has any effect.
const (
	NoSetupRecorded SetupState = ""
	// SetupCreated means that the entry point created a new database in the directory, as opposed to copying or restoring one.
	SetupCreated SetupState = "created"
)

func (s *History) SetSetup(dir string, setup SetupState) {
	s.Setups = withKey(s.Setups, dir, setup)
	if setup == NoSetupRecorded {
		delete(s.Setups, dir)
	}
}
