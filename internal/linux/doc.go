// Package linux is candor's interface to the kernel. It starts, signals and reaps processes and reads /proc,
// and leaves the decisions to its callers.
//
// To follow a child through its life, read find.go, spawn.go, kill.go and wait.go. snapshot.go reads the
// process tree, and pidfd.go waits for a server that is not candor's own child.
//
// In this package's comments, "the loop" is the one goroutine of package supervisor that forks and reaps children.
// That goroutine must not call a function that can block on a hung volume, such as [Command.Find].
package linux
