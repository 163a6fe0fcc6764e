package model

import "strings"

// Cause is the one word for what lay behind an ending. It is empty when candor does not know.
type Cause string

// The causes that a server's output or its volume can show. The runbook defines each.
const (
	DiskFull      Cause = "disk-full"
	CorruptData   Cause = "corrupt-data"
	WrongVersion  Cause = "wrong-version"
	Permission    Cause = "permission"
	BadConfig     Cause = "bad-config"
	PortInUse     Cause = "port-in-use"
	Locked        Cause = "locked"
	FileLimit     Cause = "file-limit"
	HeapExhausted Cause = "heap-exhausted"
	Crash         Cause = "crash"
	Cluster       Cause = "cluster"
	// SetupInterrupted comes from the state machine, and never from output.
	SetupInterrupted Cause = "setup-interrupted"
)

// Activity is what a server was doing while its checks timed out. Each value completes the sentence "it was ...".
type Activity string

const (
	ActivityStopped   Activity = "stopped by a signal or a debugger"
	ActivityThrottled Activity = "throttled by its CPU limit"
	ActivityBusy      Activity = "busy on the CPU"
	ActivityDiskWait  Activity = "waiting for the disk"
	ActivityRunnable  Activity = "on the CPU, or waiting for one"
	ActivityAsleep    Activity = "asleep"
)

// QuoteSentence is the sentence that gives a quote in a message, with a space in front. It is empty for no quote.
func QuoteSentence(quote string) string {
	if quote == "" {
		return ""
	}
	return " It said: " + strings.TrimSuffix(quote, ".") + "."
}

// LogCommand returns the command with which a user can read a run's output.
func LogCommand(kubernetes, containerEnded bool) string {
	switch {
	case !kubernetes:
		return "docker logs, or wherever stdout goes"
	case containerEnded:
		return "kubectl logs --previous"
	}
	return "kubectl logs"
}
