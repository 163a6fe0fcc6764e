// Package machine is candor's state machine. It decides when each program starts, is ready, is stopped and
// restarts, and which exit code the container ends with. It does no I/O and reads no clock: [Machine.Step]
// takes the time and an [Event], and returns each [Effect] that the event loop in package supervisor is to perform.
//
// The transcripts in testdata are the specification, and the best place to start reading. Then read machine.go.
//
// # Where a stop is decided
//
//   - A stop signal to candor (signals.go) or the end of a main program closes the container,
//     which stops its programs in reverse order (stop_container.go).
//   - `candor hold` and `candor restart` stop one program (admin.go).
//   - candor stops a program that has failed, always through stopForFailure. The callers are in
//     health.go, stall.go, oom.go, datadir.go, server_exit.go and server_reset.go.
//   - A run whose tracked process ends by itself has only its leftovers stopped (server_exit.go).
//
// All four lead to stop_program.go. From there, package stop chooses which process gets which signal, and when.
// stop_setup.go delays a stop while a new database is being set up.
//
// # Where the exit code comes from
//
//  1. Each process's exit is recorded. The run's ending, which is its reason and exit code, is not chosen yet (ending_record.go).
//  2. Once the run's last process is gone, the pure function decide picks the exit that counts, and
//     package exitcode turns it into a reason and a code (ending_decide.go, with ending_servers.go).
//  3. The ending is reported (ending_report.go), and the program restarts or stays down (restart.go).
//  4. The ending of a main program that stays down becomes the container's exit code (exit_code.go).
//
// # States
//
// Each program is in one state. states.go has all transitions; these are the usual ones:
//
//	waiting ─► preparing ─► starting ─► running ─► stopping ─► draining ─► exited
//	   ▲                                   └──── ends by itself ──▲  │
//	   └───────────────────── backoff, or held ◄─────────────────────┘
//
// Each event's applyTo method records what happened, and does what follows from that alone. Then advance
// does whatever has become due, so the code for each deadline or next step is in one place, whichever event led to it.
// Deadlines are not timers: each is computed from the state, and the loop is told the earliest.
//
// # Words
//
// A run is one start of a program. Its command is the process that candor starts, its server is the database's
// own process, and a wrapper is a script or tool between the two. The tracked process is the server if one is
// known, else the command. A leftover is a process of the run that outlives the tracked process.
// A snapshot is one reading of the process tree. A set-up is an entry point's creation of a new database,
// and the start-up lasts from the spawn until the real server is up. A main program is one whose end ends the container.
package machine
