package stop

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// Origin says who wanted the run to end.
type Origin uint8

const (
	// Itself means that the main process ended unasked, so only its leftovers are stopped.
	Itself Origin = iota
	// Request means that the container is ending, on a signal or because a main program has ended.
	Request
	// Administrator means candor hold or candor restart.
	Administrator
	// Candor means that candor gave up on the program, so no orchestrator's timer runs.
	Candor
)

// Plan is all that is settled when a stop begins.
type Plan struct {
	model.Stop        // with at least one step
	Program    string // the name for messages
	Origin     Origin
	// AwaitSetup holds the stop back until EndSetupWait.
	AwaitSetup bool
	// SignalGroup sends each step to the command's whole process group.
	SignalGroup bool
	// SeeksServer means that the server may be another process than the command.
	SeeksServer bool
	Server      model.Server
	// NeverRepeat sends no signal again after an exec, as the strict drop-in modes demand.
	NeverRepeat bool
	// Completed says how the command ended, if that was so well that a leftover may be an unfollowed daemon.
	Completed string
}

// Processes are those of a run that candor knows by their role. The machine keeps
// them up to date, and the stop only reads them.
type Processes struct {
	Command     process.PID // what candor started; 0 once it has ended
	Group       process.PID // the process group that the command leads or led
	Server      process.PID // the database's own process; 0 while none is known
	ServerGroup process.PID
	// ServerStartsUntil is set while a signal could hang the server, which has just started and has not answered yet.
	ServerStartsUntil time.Time
	Frozen            bool // the main process is stopped by SIGSTOP
	// HadServer means that a server has ended before, which shows that the command is only a wrapper.
	HadServer bool
	// ServerHasSpoken means that a server's end is the run's ending. Any later server is a leftover like others.
	ServerHasSpoken bool
}

// Main returns the process that stands for the program: the server, else the command, else 0.
func (p *Processes) Main() process.PID {
	if p.Server != 0 {
		return p.Server
	}
	return p.Command
}

func (p *Processes) mainGroup() process.PID {
	if p.Server != 0 {
		return p.ServerGroup
	}
	return p.Group
}

// Signal sends sig to the main process. With toGroup, the command's process group gets it
// instead, and the main process only if it has left that group.
func (p *Processes) Signal(world World, sig syscall.Signal, toGroup bool) {
	toGroup = toGroup && p.Command != 0
	if toGroup {
		world.Send(-p.Group, sig)
	}
	if p.Main() != 0 && (!toGroup || p.mainGroup() != p.Group) {
		world.Send(p.Main(), sig)
	}
}

// World is the machine as a stop sees it. Its methods only queue effects.
type World interface {
	Now() time.Time
	Send(to process.PID, sig syscall.Signal)
	Log(level model.Level, format string, args ...any)
	RunHook()
	KillHook()
	// LedByAnother reports whether another program that still runs leads that process group.
	LedByAnother(group process.PID) bool
}
