// Package stop ends one run of a program. It decides which process gets which signal, and when,
// from the moment that the run has to end until its last process is gone. Package machine decides
// whether to stop, and what the exit code is. Neither package does I/O or reads a clock.
//
// Start reading at stop.go. A stop goes as follows, numbered as under "A stop" in docs/reference/stopping.md:
//
//  1. Wait for a set-up, an entry point's creation of a new database (stop.go; ../stop_setup.go decides how long).
//  2. Run the user's --pre-stop command (stop.go).
//  3. Send SIGTERM to the topmost wrapper (a script or tool above the database's server) that handles it, and let it work (wrapper.go).
//  4. Send the stop signal to the server or, if none is known, to the process that candor started. Hold it back if the wrapper may have
//     signalled the server and a repeat could do harm (server.go; stop.go times a series such as TERM,30s,INT).
//  5. Stop the leftovers, the processes that outlive the server (leftovers.go).
//  6. Finish when no process is left that candor may signal (snapshot.go, and Advance in stop.go).
//
// At any point, a deadline that passes brings SIGKILL. A stop with no deadline never kills a server (kill.go).
// A process gets each signal once, because a second one can abort a database's last save (send.go).
// The stop learns which processes there are from snapshots of the process tree (snapshot.go).
package stop
