// Package stop ends one run of a program: it decides which process gets which signal,
// and when, from the moment that the run has to end until its last process is gone.
// Like the state machine that owns it, it does no I/O and reads no clock.
//
// A stop goes through these stages:
//
//	AwaitingSetup ──► PreStop ──► Signalling ──► Killing ──► Abandoned
//	                                   │            │
//	                                   └────────────┴──────► Finished
//
// AwaitingSetup is only for a first boot, and the only stage that a stop can go back to (setup.go).
// PreStop is skipped where there is no pre-stop command. Signalling has two halves.
// While the program's main process lives, only that process is signalled (main.go),
// after any wrapper that handles TERM has had its turn (wrappers.go).
// Once it is gone, the processes that it left are (leftovers.go), and the commands that hold up
// a shell among them (shells.go). Killing (kill.go) begins from any earlier stage at a deadline,
// and else only at a KILL step or when all that is left ignores TERM.
// Without a view of /proc, the process group has to stand for the tree (blind.go).
//
// The rule behind all of it is that a process gets each signal once, because a second one
// can abort a database's last save. It is sent again only where it cannot have arrived, or
// when the user repeats the request. recipients.go keeps that account, and blame.go says
// whose exit status counts where no server is known.
package stop
