// Package history keeps the endings and totals that outlive a container.
package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/cause"
)

// The bounds keep the state, and the time to load it, flat.
const (
	format      = 1
	MaxEndings  = 100
	maxPrograms = 2000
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

// Unquoted returns the ending without the server's words, which are not for a port that the whole cluster can read.
func (e *Ending) Unquoted() *Ending {
	if e == nil || e.Quote == "" {
		return e
	}
	public := *e
	public.Message, public.Quote = strings.Replace(e.Message, cause.Said(e.Quote), "", 1), ""
	return &public
}

// Record is an ending as it is stored.
type Record struct {
	Ending
	// NeverReady is set when the program had ready checks and never passed them.
	NeverReady bool `json:"never_ready,omitempty"`
	// Bystander is set when it was stopped cleanly because another program had ended.
	Bystander bool `json:"bystander,omitempty"`
	// Database names the preset whose advice fits.
	Database string `json:"database,omitempty"`
	// RefusedStop is set when the server had said that it would not stop.
	RefusedStop bool `json:"refused_stop,omitempty"`
	// StopSeconds is how long its stop took, if it had one.
	StopSeconds float64 `json:"stop_seconds,omitempty"`
}

// Start is a program's start. Its JSON is part of the link between nested candors.
type Start struct {
	Open  Open `json:"open"`
	Main  bool `json:"main"`
	First bool `json:"first"` // in this container
}

// End is a program's ending. Its JSON is part of that link too.
type End struct {
	Record Record `json:"record"`
	Last   bool   `json:"last"` // it will not start again
}

// Totals is all that is remembered about one program.
type Totals struct {
	Exits               map[exitcode.Reason]uint64 `json:"exits,omitempty"`
	ContainerRestarts   uint64                     `json:"container_restarts"`
	ProcessRestarts     uint64                     `json:"process_restarts"`
	ConsecutiveFailures uint64                     `json:"consecutive_failures"`
	Last                *Ending                    `json:"last,omitempty"`
	LastStopSeconds     float64                    `json:"last_stop_seconds,omitempty"`
}

// Data is what is remembered about a data directory.
type Data string

const (
	NoData  Data = ""
	Filling Data = "filling" // it was empty at a start, and that run has not been ready
	Filled  Data = "filled"
)

// State is the content of the state file.
type State struct {
	Format    int               `json:"format"`
	Programs  map[string]Totals `json:"programs"`
	OOMKills  uint64            `json:"oom_kills"`
	Endings   []Record          `json:"endings"`
	Setups    map[string]Setup  `json:"setups,omitempty"`
	DataDirs  map[string]Data   `json:"data_dirs,omitempty"`
	Container *Container        `json:"run,omitempty"`
}

// New returns the state of a first start.
func New() *State { return &State{Format: format, Programs: map[string]Totals{}} }

// Clone returns a copy that later changes to s leave alone.
func (s *State) Clone() *State {
	c := *s // the methods replace everything else instead of changing it
	c.Programs = maps.Clone(s.Programs)
	return &c
}

// Started counts a start, which is the program's first in this container or a later one.
func (s *State) Started(program string, first bool) {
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

// Ended records an ending.
func (s *State) Ended(r Record) {
	totals := s.Programs[r.Program]
	totals.Exits = with(totals.Exits, r.Reason, totals.Exits[r.Reason]+1)
	totals.Last, totals.LastStopSeconds = &r.Ending, cmp.Or(r.StopSeconds, totals.LastStopSeconds)
	totals.ConsecutiveFailures++
	if !r.Reason.Failure() {
		totals.ConsecutiveFailures = 0
	}
	s.Programs[r.Program] = totals
	s.Endings = slices.Concat(s.Endings[max(0, len(s.Endings)+1-MaxEndings):], []Record{r})
	if len(s.Programs) > maxPrograms {
		s.forgetStalestProgram()
	}
}

// RecentFailures returns a program's failures of the last 24 hours, oldest first.
func (s *State) RecentFailures(program string, now time.Time) []Record {
	return slices.DeleteFunc(slices.Clone(s.Endings), func(r Record) bool {
		return r.Program != program || !r.Reason.Failure() || now.Sub(r.EndedAt) >= 24*time.Hour
	})
}

// Continue adds what a container recorded from nothing, while s was slow to load.
func (s *State) Continue(recent *State) {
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

func (s *State) forgetStalestProgram() {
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
func (s *State) SetData(dir string, data Data) {
	s.DataDirs = with(s.DataDirs, dir, data)
	if data == NoData {
		delete(s.DataDirs, dir)
	}
}

func with[K comparable, V uint64 | Data | Setup](m map[K]V, key K, value V) map[K]V {
	changed := map[K]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}
