// Package linux is candor's interface to the kernel. It starts, signals and reaps processes and reads /proc,
// and leaves the decisions to its callers.
//
// To follow a child through its life, read find.go, spawn.go, kill.go and wait.go. snapshot.go reads the
// process tree, and pidfd.go waits for a server that is not candor's own child.
//
// "The loop" is the supervisor's one goroutine that forks and reaps. It must not call a function that can block on a hung volume.
package linux
