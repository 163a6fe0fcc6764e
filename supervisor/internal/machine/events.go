package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// RunID names one start of one program, so that late news of an earlier one is ignored.
type RunID struct{ Program, Serial int }

// Event is something that happened outside the machine.
type Event interface{ applyTo(*Machine) }

type (
	// Tick says only that time has passed. It is also the first event.
	Tick struct{}

	// Signal is a signal to candor, with how the orchestrator's last probes went.
	Signal struct {
		Signal                      syscall.Signal
		StartupRefused, LiveRefused bool
		// Failure is what a stop is requested for, if a front end knows of one. The container ends with it.
		Failure *exitcode.Ending
	}

	// Blocked says that a Prepare is waiting, for a hold file or for something else.
	Blocked struct {
		Run    RunID
		Held   bool
		Detail string
	}
	// Prepared answers Prepare: the program may be spawned.
	Prepared struct{ Run RunID }
	// Spawned answers Spawn.
	Spawned struct {
		Run RunID
		PID model.PID
		// EmptyDir names a known server's data directory, if that may still have to be set up.
		EmptyDir string
		// NamesClient means that the command line, or the script that it runs, names one of the database's clients.
		NamesClient bool
	}
	// Refused answers Prepare or Spawn: there will be no process.
	Refused struct {
		Run    RunID
		Reason exitcode.Reason
		Code   int
		Detail string
	}
	// HookDone answers RunHook.
	HookDone struct{ Run RunID }
	// StopRefused says that the server has declined its stop signal.
	StopRefused struct{ Run RunID }

	// Exited is the end of a child of candor, or of a server or its canary, whoever was the parent.
	Exited struct {
		PID, Group model.PID
		Mark       model.Mark
		Status     exitcode.Status
		// Name is what a child last ran as. It is only given where a program has a server to look for.
		Name string
	}
	// Frozen says that a child, or the process in a pid file, was stopped or continued.
	Frozen struct {
		PID    model.PID
		Frozen bool
	}
	// Childless says whether candor is without any child.
	Childless bool
	// OOMKilled says that the cgroup's count of OOM kills rose.
	OOMKilled struct{ Kills uint64 }
	// MemoryRead gives the cgroup's figures, ahead of an ending that may cite them.
	MemoryRead struct {
		Limit, Peak uint64
		Sample      string // how memory stood before it ran out, if that is known
	}
	// Checked is the result of one attempt of one of a program's checks.
	Checked struct {
		Run    RunID
		Check  int
		Result model.CheckResult
	}

	// AdminCommand is an administrator's command, answered by a Reply with its Ticket.
	AdminCommand struct {
		Ticket  Ticket
		Verb    model.Verb
		Program string
		Signal  syscall.Signal
	}
	// Nested says that a candor further down the tree has joined, or has gone.
	Nested struct{ Gone bool }
	// Verdict is the ending that it has reached.
	Verdict struct{ Ending exitcode.Ending }
)

// Ticket pairs an AdminCommand with its Reply.
type Ticket uint64
