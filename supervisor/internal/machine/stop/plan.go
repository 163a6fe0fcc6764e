package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// Initiator says who wanted the run to end.
type Initiator uint8

const (
	// Itself means that the main process ended unasked, so only its leftovers are stopped.
	Itself Initiator = iota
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
	Origin     Initiator
	// AwaitSetup holds the stop back until EndSetupWait.
	AwaitSetup bool
	// SignalGroup sends each step to the command's whole process group.
	SignalGroup bool
	// SeeksServer means that the server may be another process than the command.
	SeeksServer bool
	// NeverRepeat sends no signal again after an exec, as the strict drop-in modes demand.
	NeverRepeat bool
	// Completed says how the command ended, if that was so well that a leftover may be an unfollowed daemon.
	Completed string
}

// Processes are those of a run that candor knows by their role. The machine keeps
// them up to date, and the stop only reads them.
type Processes struct {
	Command model.PID // what candor started; 0 once it has ended
	Group   model.PID // the process group that the command leads or led
	// Servers are the database's own processes that live. There is usually one.
	Servers []Server
	// Wrappers stood between candor and the first server when a survey last showed it, from the top down.
	Wrappers  []model.Process
	HadServer bool // a server has ended, so the command is only a wrapper
	Frozen    bool // the main process is stopped by SIGSTOP
}

// Server is a process that candor takes for the database's own.
type Server struct {
	PID, Group model.PID
	Born       time.Time
	Daemon     bool // candor had adopted it when it was found
	Temporary  bool // its script runs commands beside it, and the start-up is not over
	// StartsUntil is set while a signal could hang it, as it has not answered yet.
	StartsUntil time.Time
	// ShuttingDown means that it has said so, during the stop.
	ShuttingDown bool
}

// Server returns the live server with that pid, or nil.
func (p *Processes) Server(pid model.PID) *Server {
	if i := slices.IndexFunc(p.Servers, func(s Server) bool { return s.PID == pid }); i >= 0 {
		return &p.Servers[i]
	}
	return nil
}

// Main returns the process that stands for the program: the command, unless a server runs that is another process.
func (p *Processes) Main() model.PID {
	if len(p.Servers) > 0 && p.Server(p.Command) == nil {
		return p.Servers[0].PID
	}
	return p.Command
}

// Signal sends sig to the main process. With toGroup, the command's process group gets it
// instead, and the main process only if it has left that group.
func (p *Processes) Signal(world World, sig syscall.Signal, toGroup bool) {
	toGroup = toGroup && p.Command != 0
	if toGroup {
		world.Send(-p.Group, sig)
	}
	if server := p.Server(p.Main()); p.Main() != 0 && (!toGroup || server != nil && server.Group != p.Group) {
		world.Send(p.Main(), sig)
	}
}

// World is the machine as a stop sees it. Its methods only queue effects.
type World interface {
	Now() time.Time
	Send(to model.PID, sig syscall.Signal)
	Log(level model.Level, format string, args ...any)
	RunHook()
	KillHook()
	// LedByAnother reports whether another program that still runs leads that process group.
	LedByAnother(group model.PID) bool
}
