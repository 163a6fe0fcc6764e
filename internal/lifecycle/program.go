package lifecycle

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

type phase uint8

const (
	waiting   phase = iota // for its turn, or for the programs that it comes after
	preparing              // for the driver to look at files and volumes
	active                 // its main process lives, or is still to appear in the pid file
	draining               // that process is gone, and others may be left
	backoff
	held
	exited
)

// program is one program's state, across its runs.
type program struct {
	cfg   *model.Program
	id    RunID
	phase phase
	run

	starts        int
	last          *exitcode.Ending
	restarts      []time.Time // within the window
	failedStarts  int
	restartAt     time.Time
	answered      bool // the server has answered a check
	checkFailures []failures
	awaitingStop  []Ticket
	awaitingStart []Ticket
}

// run is the part that begins anew with each start.
type run struct {
	blocked            Blocked
	startedAt, endedAt time.Time
	group              process.PID // led by the command
	command            process.PID // 0 once it has ended
	database           process.PID // from the pid file; 0 if there is none now
	databaseGroup      process.PID
	frozen             bool
	forwarded          []syscall.Signal

	// status is how the run ended, or would if no database were to appear.
	status      exitcode.Status
	statusAt    time.Time
	successorBy time.Time
	// inherits means that the status says little, and a failure of what is left replaces it.
	inherits, inherited bool
	nested              bool // a candor further down owes a verdict
	resting             bool // and says that its database is meant to be silent
	verdict             *exitcode.Ending

	wasReady bool
	checks   []check
	progress progress
	oom      oomSuspicion
	stop     *stop
}

func newProgram(index int, cfg *model.Program) *program {
	p := &program{cfg: cfg, id: RunID{Program: index}, checkFailures: make([]failures, len(cfg.Checks))}
	if cfg.Compat.StartHeld {
		p.phase = held
	}
	return p
}

func (p *program) live() bool { return p.phase == active || p.phase == draining }

// subject is the process that stands for the program, or 0.
func (p *program) subject() process.PID {
	if p.database != 0 {
		return p.database
	}
	return p.command
}

func (p *program) subjectGroup() process.PID {
	if p.database != 0 {
		return p.databaseGroup
	}
	return p.group
}

// current returns the program that run is the present run of, if it is in one of the phases.
func (m *Machine) current(run RunID, phases ...phase) *program {
	if p := m.programs[run.Program]; p.id == run && slices.Contains(phases, p.phase) {
		return p
	}
	return nil
}

func (m *Machine) named(name string) *program {
	for _, p := range m.programs {
		if p.cfg.Name == name {
			return p
		}
	}
	return nil
}

func (m *Machine) hasMain() bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.cfg.Main })
}

func addSignal(list []syscall.Signal, sig syscall.Signal) []syscall.Signal {
	if slices.Contains(list, sig) {
		return list
	}
	return append(list, sig)
}
