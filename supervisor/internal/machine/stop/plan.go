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
	// ByItself means that the server or the command ended without being asked to, so only the processes that it left are stopped.
	ByItself Initiator = iota
	// ByRequest means that the container is ending, on a signal or because a main program has ended.
	ByRequest
	// ByAdministrator means `candor hold` or `candor restart`.
	ByAdministrator
	// ByCandor means that candor found a failure, such as failing liveness. No orchestrator's timer bounds such a stop.
	ByCandor
)

// Plan is the settings of one stop.
type Plan struct {
	model.Stop         // must have at least one step: a signal and the wait after it, as in TERM,30s,INT
	Program     string // the program's name, for messages
	Initiator   Initiator
	AwaitSetup  bool // a new database may be being created, so do nothing until EndSetupWait is called
	SignalGroup bool // send each step's signal to the command's whole process group
	SeeksServer bool // the server may be another process than the command
	NeverResend bool // do not send a signal again after an exec, as a plain init such as tini would not
	// CompletedText, such as "db completed after 2s", is set if the command exited 0 with no known server.
	// It begins the warning that a process which the command left may be the database.
	CompletedText string
}

// Processes are the processes of a run whose role is known. The machine keeps them up to date, and the stop only reads them.
type Processes struct {
	CommandPID model.PID // the process that candor started; 0 once it has ended
	Group      model.PID // the process group that the command leads or led
	Servers    []Server  // the live servers; there is usually one
	// Wrappers are the processes between candor and the tracked server, from the top down, as of the last snapshot that showed the server.
	Wrappers  []model.Process
	HadServer bool // a server has ended, so a command that still runs is only a wrapper
	Frozen    bool // SIGSTOP has suspended the process that Tracked returns
}

// Server is a process that candor has identified as the database's own.
type Server struct {
	PID, Group model.PID
	Born       time.Time
	Daemon     bool // the server had been reparented to candor when it was found
	Temporary  bool // the entry point has run commands beside this server, so it may stop it and start the real one
	// NoSignalBefore protects a server that a signal can hang while it starts, such as MariaDB. It is zeroed once the server answers.
	NoSignalBefore time.Time
	ShuttingDown   bool // the server has reported, during the stop, that it is shutting down
}

// Server returns the live server with that pid, or nil.
func (p *Processes) Server(pid model.PID) *Server {
	if i := slices.IndexFunc(p.Servers, func(s Server) bool { return s.PID == pid }); i >= 0 {
		return &p.Servers[i]
	}
	return nil
}

// IsServer reports whether pid is a live server.
func (p *Processes) IsServer(pid model.PID) bool { return p.Server(pid) != nil }

// Tracked returns the process whose end ends the run: a server if one is known, else the command. It is 0 if neither lives.
func (p *Processes) Tracked() model.PID {
	if len(p.Servers) > 0 && !p.IsServer(p.CommandPID) {
		return p.Servers[0].PID
	}
	return p.CommandPID
}

// Signal sends sig to the tracked process. With toGroup, the command's process group gets sig
// instead, and the tracked process gets its own only if it has left that group.
func (p *Processes) Signal(host Host, sig syscall.Signal, toGroup bool) {
	toGroup = toGroup && p.CommandPID != 0
	if toGroup {
		host.Send(-p.Group, sig)
	}
	server := p.Server(p.Tracked())
	leftGroup := server != nil && server.Group != p.Group
	if p.Tracked() != 0 && (!toGroup || leftGroup) {
		host.Send(p.Tracked(), sig)
	}
}

// Host is what a stop needs from the state machine that owns it. The methods that act only queue effects.
type Host interface {
	Now() time.Time
	Send(to model.PID, sig syscall.Signal)
	Log(level model.Level, format string, args ...any)
	RunPreStop()
	KillPreStop()
	// IsOtherProgramsGroup reports whether group is the process group of another program that still runs.
	IsOtherProgramsGroup(group model.PID) bool
}
