// Package stop ends one run of a program. It decides which process gets which signal, and when,
// from the moment that the run has to end until its last process is gone. Package machine decides
// whether to stop, and what the exit code is. Neither package does I/O or reads a clock.
//
// Start reading at stop.go. A stop takes these steps:
//
//  1. Wait for a set-up, and run the pre-stop command (stop.go).
//  2. Send SIGTERM to the topmost wrapper that handles it (wrapper.go).
//  3. Wait while that wrapper runs commands that it began after the SIGTERM. This is the wrapper's turn.
//  4. Signal the server, unless the wrapper may have done so and a repeat could harm the server (server.go).
//  5. Once the server has ended, stop the leftovers (leftovers.go).
//  6. Send SIGKILL if a deadline passes. A stop with no deadline never kills a server (kill.go).
//
// A process gets each signal once, because a second one can abort a database's last save (send.go).
// All steps go by snapshots of the process tree (snapshot.go).
package stop
