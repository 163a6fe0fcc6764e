package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
)

// The bounds keep the state, and the time to load it, flat.
const (
	HistoryFormat = 1
	MaxEndings    = 100
	MaxPrograms   = 2000
)

// Ending is one ending as `candor history --json` prints it.
type Ending struct {
	Program   string          `json:"program"`
	Reason    exitcode.Reason `json:"reason"`
	ExitCode  *int            `json:"exit_code"` // none when unreported
	Signal    string          `json:"signal"`
	Cause     Cause           `json:"cause"`
	StartedAt time.Time       `json:"started_at"`
	EndedAt   time.Time       `json:"ended_at"`
	Message   string          `json:"message"`
	// Quote is the server's own line. Message holds it too.
	Quote string `json:"quote,omitempty"`
}

// EndingRecord is an ending with all that is known of it. Every text that tells of the ending is made from this, in message.go.
type EndingRecord struct {
	Ending
	// Evidence is candor's own words on it. Releases before this key stored only the Message.
	Evidence string `json:"evidence,omitempty"`
	// KnownQuote is as much of the Quote as anyone may read.
	KnownQuote string `json:"known_quote,omitempty"`
	// LastLines is the end of the output, with secrets removed. Only a program's latest failure keeps it.
	LastLines []string `json:"last_lines,omitempty"`
	// LogCommand shows the output, after a failure that only the output can explain.
	LogCommand string `json:"log_command,omitempty"`
	// MappedFrom is the exit code that --exit-map has replaced.
	MappedFrom *int `json:"mapped_from,omitempty"`
	// Failures counts this one and the others of the last day, which began at FailingSince. Both are zero for a first one.
	Failures     int       `json:"failures,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`

	// NeverReady is set when the program had ready checks and never passed them.
	NeverReady bool `json:"never_ready,omitempty"`
	// Bystander is set when it was stopped cleanly because another program had ended.
	Bystander bool `json:"bystander,omitempty"`
	// StopSeconds is how long its stop took, if it had one.
	StopSeconds float64 `json:"stop_seconds,omitempty"`

	// The rest chooses the advice.

	// Advice takes the place of the usual one.
	Advice string `json:"advice,omitempty"`
	// Database names the preset whose advice fits.
	Database string `json:"database,omitempty"`
	// RefusedStop is set when the server had said that it would not stop.
	RefusedStop bool `json:"refused_stop,omitempty"`
	// AnotherDisk is set when the disk that is full cannot be the data directory's.
	AnotherDisk bool `json:"another_disk,omitempty"`
	// StraySignal is set when it ended on a forwarded signal that may have been meant as a stop request.
	StraySignal bool `json:"stray_signal,omitempty"`
	// Activity is what it was doing when it last failed to answer.
	Activity Activity `json:"activity,omitempty"`
}

// ProgramStart is a program's start. Its JSON is part of the link between nested candors.
type ProgramStart struct {
	Open  OpenRun `json:"open"`
	Main  bool    `json:"main"`
	First bool    `json:"first"` // in this container
}

// ProgramEnd is a program's ending. Its JSON is part of that link too.
type ProgramEnd struct {
	Record EndingRecord `json:"record"`
	Last   bool         `json:"last"` // it will not start again
}

// Totals is all that is remembered about one program.
type Totals struct {
	Exits               map[exitcode.Reason]uint64 `json:"exits,omitempty"`
	ContainerRestarts   uint64                     `json:"container_restarts"`
	ProcessRestarts     uint64                     `json:"process_restarts"`
	ConsecutiveFailures uint64                     `json:"consecutive_failures"`
	Last                *EndingRecord              `json:"last,omitempty"`
	LastStopSeconds     float64                    `json:"last_stop_seconds,omitempty"`
}

// DataState is what is remembered about a data directory.
type DataState string

const (
	NoData      DataState = ""
	DataFilling DataState = "filling" // it was empty at a start, and that run has not been ready
	DataFilled  DataState = "filled"
)

// History is the content of the state file.
type History struct {
	Format    int                   `json:"format"`
	Programs  map[string]Totals     `json:"programs"`
	OOMKills  uint64                `json:"oom_kills"`
	Endings   []EndingRecord        `json:"endings"`
	Setups    map[string]SetupState `json:"setups,omitempty"`
	DataDirs  map[string]DataState  `json:"data_dirs,omitempty"`
	Container *OpenContainer        `json:"run,omitempty"`
}

// NewHistory returns the state of a first start.
func NewHistory() *History { return &History{Format: HistoryFormat, Programs: map[string]Totals{}} }

// Clone returns a copy that later changes to s leave alone.
func (s *History) Clone() *History {
	c := *s // the methods replace everything else instead of changing it
	c.Programs = maps.Clone(s.Programs)
	return &c
}

// Started counts a start, which is the program's first in this container or a later one.
func (s *History) Started(program string, first bool) {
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

// Complete returns an ending that is about to be recorded, with its count of failures and its message.
func (s *History) Complete(r EndingRecord) EndingRecord {
	r.Failures, r.FailingSince = 0, time.Time{}
	if earlier := s.RecentFailures(r.Program, r.EndedAt); len(earlier) > 0 && r.Reason.Failure() {
		r.Failures, r.FailingSince = len(earlier)+1, earlier[0].EndedAt
	}
	r.Message = r.Render(r.Quote, MaxMessage)
	return r
}

// Ended records an ending.
func (s *History) Ended(r EndingRecord) {
	last, totals := r, s.Programs[r.Program]
	last.LastLines = nil
	totals.Exits = with(totals.Exits, r.Reason, totals.Exits[r.Reason]+1)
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
		s.forgetStalestProgram()
	}
}

// RecentFailures returns a program's failures of the last 24 hours, oldest first.
func (s *History) RecentFailures(program string, now time.Time) []EndingRecord {
	return slices.DeleteFunc(slices.Clone(s.Endings), func(r EndingRecord) bool {
		return r.Program != program || !r.Reason.Failure() || now.Sub(r.EndedAt) >= 24*time.Hour
	})
}

// Merge adds what a container recorded from nothing, while s was slow to load.
func (s *History) Merge(recent *History) {
	for name, since := range recent.Programs {
		totals, endings := s.Programs[name], uint64(0)
		for reason, n := range since.Exits {
			totals.Exits, endings = with(totals.Exits, reason, totals.Exits[reason]+n), endings+n
		}
		if since.ConsecutiveFailures < endings {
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

func (s *History) forgetStalestProgram() {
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

// SetData remembers what a data directory holds.
func (s *History) SetData(dir string, data DataState) {
	s.DataDirs = with(s.DataDirs, dir, data)
	if data == NoData {
		delete(s.DataDirs, dir)
	}
}

func with[K comparable, V uint64 | DataState | SetupState](m map[K]V, key K, value V) map[K]V {
	changed := map[K]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// OLD PACKAGE COMMENT, to be folded in:
// Package history keeps the endings and totals that outlive a container.
