package model

import "strings"

// Cause is one word for what lay behind the end of a program. It refines the reason (exitcode.Reason), which says only how the program
// ended: the reason "failed" may have the cause "disk-full". It is empty when candor does not know.
type Cause string

// The causes that a server's output or its volume can show. The runbook in docs/ says what to do about each.
const (
	DiskFull      Cause = "disk-full"
	CorruptData   Cause = "corrupt-data"
	WrongVersion  Cause = "wrong-version"
	Permission    Cause = "permission"
	BadConfig     Cause = "bad-config"
	PortInUse     Cause = "port-in-use"
	Locked        Cause = "locked"         // another server has the data directory
	FileLimit     Cause = "file-limit"     // too many open files
	HeapExhausted Cause = "heap-exhausted" // a JVM ran out of memory
	Crash         Cause = "crash"
	Cluster       Cause = "cluster" // the server cannot reach its peers, or disagrees with them on who is a member
	// SetupInterrupted means that the image's entry point script did not finish creating a new database. Unlike the causes above, it is
	// never inferred from the server's output.
	SetupInterrupted Cause = "setup-interrupted"
)

// Activity is what a database server was doing while its health checks timed out. Each value completes the sentence "it was ...".
type Activity string

const (
	ActivityStopped   Activity = "stopped by a signal or a debugger"
	ActivityThrottled Activity = "throttled by its CPU limit"
	ActivityBusy      Activity = "busy on the CPU"
	ActivityDiskWait  Activity = "waiting for the disk"
	ActivityRunnable  Activity = "on the CPU, or waiting for one"
	ActivityAsleep    Activity = "asleep"
)

// QuoteSentence words a line of the server's output for a message, as " It said: LINE.". It returns "" for an empty line.
func QuoteSentence(quote string) string {
	if quote == "" {
		return ""
	}
	return " It said: " + strings.TrimSuffix(quote, ".") + "."
}

// LogCommand returns the shell command, such as `kubectl logs`, with which a user can read the output of a program that has ended.
func LogCommand(kubernetes, containerEnded bool) string {
	switch {
	case !kubernetes:
		return "docker logs, or wherever stdout goes"
	case containerEnded:
		return "kubectl logs --previous"
	}
	return "kubectl logs"
}
