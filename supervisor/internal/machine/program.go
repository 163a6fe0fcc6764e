package machine

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// program is what the machine knows of one program, across its runs.
type program struct {
	cfg   *model.Program
	given *model.Program // what cfg goes back to after a run that has added to it; see recognise.go
	id    RunID          // of the latest run
	state state

	// The data of single states.
	blocked   Blocked   // preparing: what the driver says that it is waiting for
	run       *run      // starting, running, stopping and draining; else nil
	restartAt time.Time // backoff

	starts       int
	survived     int              // crashes
	last         *exitcode.Ending // nil until it has ended once
	outlived     *exitcode.Ending // an ending that no longer makes the container hopeless
	lastUptime   time.Duration
	restarts     []time.Time // those that still count against the budget
	failedStarts int         // in a row
	checks       []check
	answered     bool // the server has answered a check, so a start-up probe passes

	// The administrators' commands that are still to be answered.
	awaitingStop, awaitingStart []Ticket
	stopFailure                 string // the failed ending of a restart's first half, for its reply
}

// run is one start of a program, from the spawn until its last process is gone.
type run struct {
	record
	startingSince time.Time // the spawn, or the end of a nested hold
	frozenAt      time.Time
	heapExhausted bool
	oom           oomSuspicion
	progress      progress
	scriptWaits   bool     // it has gone idle beside its server
	startup       *startup // nil once its script has no more to do

	survey   surveyNeed
	inSurvey bool // the survey that is under way covers this run
	// awaitingSurvey are signals that wait for a survey to show whether a wrapper handles them.
	awaitingSurvey []syscall.Signal

	searchSince    time.Time
	youngestServer model.PID
	crashed        bool               // a server has, and no other has taken its place
	managed        bool               // by Patroni or the like, which replaces a server on purpose
	admitting      model.PID          // the server whose data directory has yet to be judged
	recognised     *database.Database // that a command with no preset has turned into
	reset          reset
	daemonMissing  bool // the last survey showed nothing that could be the daemon in the pid file
	daemonOverdue  bool // the command has long ended, and the pid file still names nothing

	// The rest is set in the states stopping and draining.
	stop       *stop.Stop
	stopOverAt time.Time
	then       model.Verb // Hold or Restart, if an administrator has said what follows
}

// add appends a program to the start order. Its id is never used again, so programs may come and go.
func (m *Machine) add(cfg *model.Program) {
	p := &program{cfg: cfg, given: cfg, id: RunID{Program: m.nextID}, checks: make([]check, len(cfg.Checks))}
	if cfg.Traits.StartHeld {
		p.transition(held)
	}
	m.programs, m.byID[m.nextID], m.byName[cfg.Name] = append(m.programs, p), p, p
	m.nextID++
}

// current returns the program whose latest run is id, if it is in one of the states.
func (m *Machine) current(id RunID, states ...state) *program {
	if p := m.byID[id.Program]; p != nil && p.id == id && slices.Contains(states, p.state) {
		return p
	}
	return nil
}

func (m *Machine) hasMain() bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.cfg.Main })
}

// lead returns the first main program, or else the first one. It stands for the container,
// and so is a program with no history where all have been removed.
func (m *Machine) lead() *program {
	const usualLeftoverTimeout = 10 * time.Second
	if len(m.programs) == 0 {
		return &program{cfg: &model.Program{Stop: model.Stop{LeftoverTimeout: usualLeftoverTimeout}}}
	}
	return m.programs[max(0, slices.IndexFunc(m.programs, func(p *program) bool { return p.cfg.Main }))]
}
