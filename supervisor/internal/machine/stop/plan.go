package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// Initiator says who wanted the run to end. A run is one execution of a program, from its start until its last process is gone.
type Initiator uint8

const (
	// ByItself means that the database's server or the command (the process that candor started) ended without being asked to,
	// so only the processes that it left are stopped.
	ByItself Initiator = iota
	// ByRequest means that the container is ending: candor got a stop signal, or a program that is configured as main has ended.
	ByRequest
	// ByAdministrator means `candor hold` or `candor restart`.
	ByAdministrator
	// ByCandor means that candor found a failure, such as a failing liveness check. No kubelet or Docker follows such a stop with SIGKILL.
	ByCandor
)

// Plan is the settings of one stop.
type Plan struct {
	model.Stop         // must have at least one step: a signal and the wait after it, as in TERM,30s,INT
	Program     string // the program's name, for messages
	Initiator   Initiator
	AwaitSetup  bool // the entry point may be creating a new database, so do nothing until Stop.EndSetupWait is called
	SignalGroup bool // send each step's signal to the command's whole process group
	SeeksServer bool // candor looks for a server among the processes, as the command may be only a script that starts one
	NeverResend bool // behave like tini: do not resend a signal that may have been lost, as when a shell got it and then called exec
	// CompletedText, such as "db completed after 2s", is set if the command exited 0 with no known server.
	// It begins the warning that a process which the command left may be the database.
	CompletedText string
}

// Processes are the processes of a run whose role is known. The state machine (see Host) keeps them up to date; the stop only reads them.
type Processes struct {
	CommandPID model.PID // the process that candor started; 0 once it has ended
	Group      model.PID // the process group that the command leads or led
	Servers    []Server  // the live servers; there is usually one
	// Wrappers are the scripts and tools between candor and the server that Tracked returns, from the top down, as last seen in /proc.
	Wrappers  []model.Process
	HadServer bool // a server has ended, so a command that still runs is a script or tool that ran it, and not the database
	Frozen    bool // SIGSTOP has suspended the process that Tracked returns
}

// Server is a process that candor has identified as the database's own.
type Server struct {
	PID, Group model.PID
	Born       time.Time
	Daemon     bool // the server had been reparented to candor when it was found
	Temporary  bool // the entry point may be using this server only to prepare the database, and may stop it and start the real one
	// NoSignalBefore holds back the stop signal from a server that hangs if signalled while it starts, as MariaDB does.
	// It is zeroed once the server shows that it has started, as by answering a health check.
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

// Host is what a stop needs from the state machine that owns it. Send, Log, RunPreStop and KillPreStop only queue their work for later.
type Host interface {
	Now() time.Time
	Send(to model.PID, sig syscall.Signal)
	Log(level model.Level, format string, args ...any)
	RunPreStop()
	KillPreStop()
	// IsOtherProgramsGroup reports whether group is the process group of another program that still runs.
	IsOtherProgramsGroup(group model.PID) bool
}
