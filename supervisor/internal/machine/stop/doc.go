// Package stop ends one run of a program: it decides which process gets which signal,
// and when, from the moment that the run has to end until its last process is gone.
// Like the state machine that owns it, it does no I/O and reads no clock.
//
//  1. Wait for a set-up, and run the pre-stop command (stop.go).
//  2. The topmost wrapper that handles TERM gets TERM (turn.go).
//  3. Its turn lasts while it runs commands that it began after that.
//  4. Signal the server, unless the wrapper may have done so and a repeat could harm it (server.go).
//  5. Once the server has ended, stop what is left (leftovers.go).
//  6. Only a deadline KILLs a server (limits.go, kill.go).
//
// A process gets each signal once, because a second one can abort a database's last save.
// recipients.go keeps that account.
package stop
