package exitcode

import (
	"slices"
	"syscall"
	"time"
)

// Policy says what a program's exit codes mean. The zero Policy is candor's default.
type Policy struct {
	OK   List // the statuses that count as success; if empty, only exit code 0
	Stop List // the statuses that also count as success after a requested stop
	OOM  List // the statuses by which the program says that it ran out of memory
	// Map holds the user's rules for replacing the container's exit code, such as oom=42.
	Map Map

	// KeepStopCode makes the container exit with the program's own code, such as 143, instead of 0 after a clean requested stop.
	// A status that is listed in Stop still gives 0.
	KeepStopCode bool
	// KeepCode makes the container always exit with the program's own code, instead of a Reason's fixed code, such as 69 for Unhealthy.
	KeepCode bool
}

// Facts is what is known about an ending: how one run of a supervised program ended, or why it could not start.
type Facts struct {
	Program string
	Status  Status
	// Shutdown says whether the database's log or files show a clean shutdown. It is used when the exit status could not be read.
	Shutdown Shutdown
	Uptime   time.Duration
	// NeverStarted means that there was no process, and Detail says why.
	NeverStarted bool
	// Server means that the program should run until it is asked to stop, so an unrequested exit is a failure even with code 0.
	Server bool

	// Trigger is what began the ending. It is empty if the program ended by itself, and Stopped if someone requested a stop.
	// Otherwise it is the reason for which the supervisor chose to end the program, such as Unhealthy.
	Trigger Reason
	Detail  string // describes the Trigger in words, for Ending.Message

	StopSignals []syscall.Signal // the signals that the supervisor sent in order to stop the program
	Forwarded   []syscall.Signal // received by the supervisor and passed on, with no intent to stop the program
	Killed      string           // what the supervisor had to send SIGKILL to and why, in words; empty if nothing

	// UnfinishedSetup is the data directory's path if the program ended in the middle of creating a new database there, or else "".
	UnfinishedSetup string

	// SurvivedCrashes counts the crashes that the program came back from before this ending.
	SurvivedCrashes int

	// OOMKilled means that the cgroup's OOM-kill count rose when the program ended.
	OOMKilled bool
	// HeapExhausted means that the program is a JVM, and had just said that it is out of memory.
	HeapExhausted bool
	// MemoryKnown means that the cgroup was readable. MemoryLimit and MemoryPeak are in bytes; 0 is no limit or no known peak.
	MemoryKnown             bool
	MemoryLimit, MemoryPeak uint64
	// MemoryDetail describes the memory use shortly before memory ran out, such as "its memory was 91 MiB of 96 MiB", for Ending.Message.
	MemoryDetail string
}

// Ending is how one run of a program ended: its reason, its exit code and its message.
type Ending struct {
	Reason  Reason
	Code    int            // for the container to exit with
	Signal  syscall.Signal // the signal that killed the program; 0 if none did, or if the supervisor sent it
	Message string         // one paragraph that starts with "candor: REASON:"
	Story   Story          // the sentences from which Message is built
	Program string         // the program's name, which Decide's caller sets; empty if the ending is about the whole container

	// ByItself means that nothing asked the program to end. Status is the program's exit status, and is set only if ByItself is true.
	ByItself bool
	Status   Status

	mapped   bool // a rule in Policy.Map has replaced Code
	unmapped int  // Code before that replacement
}

// Decide gives the one reason, code and message for an ending.
func (p Policy) Decide(f Facts) Ending {
	if f.Shutdown == ShutdownClean {
		f.Status = Status{}
	}
	e := Ending{Reason: p.reason(f)}
	if f.HeapExhausted && (e.Reason == Failed || e.Reason == Signaled || e.Reason == UnexpectedExit) {
		e.Reason = OOM
	}
	if f.Trigger == "" {
		e.ByItself, e.Status = true, f.Status
	}
	if e.Reason == Signaled || e.Reason == OOM && f.Trigger != OOM {
		e.Signal = f.Status.Signal
	}
	e.Code = p.code(e.Reason, f)
	return p.Map.Apply(e.WithStory(storyOf(e.Reason, f)))
}

func (p Policy) reason(f Facts) Reason {
	requested := f.Trigger == Stopped
	killed := f.Killed != ""
	switch {
	case f.Trigger != "" && !requested, f.NeverStarted:
		return f.Trigger
	case f.OOMKilled:
		return OOM
	case requested && killed && f.Status.EndedBy(syscall.SIGKILL):
		return StopTimeout
	case p.OOM.has(f.Status):
		return OOM
	case !p.ok(f.Status) && (!requested || !p.cleanStop(f)):
		return failedOrSignaled(f.Status)
	case f.Server && !requested:
		return UnexpectedExit
	case killed:
		return StopTimeout
	case f.UnfinishedSetup != "":
		return Failed
	case requested:
		return Stopped
	}
	return Completed
}

func failedOrSignaled(s Status) Reason {
	if s.Signal != 0 {
		return Signaled
	}
	return Failed
}

func (p Policy) ok(s Status) bool {
	if len(p.OK.items) == 0 {
		return s == Status{}
	}
	return p.OK.has(s)
}

// cleanStop reports whether the status counts as success after a requested stop.
func (p Policy) cleanStop(f Facts) bool {
	presumedClean := f.Status.Unknown && f.Shutdown != ShutdownFailed
	return f.Status == Status{} || presumedClean || p.Stop.has(f.Status) ||
		slices.ContainsFunc(f.StopSignals, func(sig syscall.Signal) bool {
			return sig != syscall.SIGKILL && f.Status.EndedBy(sig)
		})
}

func (p Policy) code(reason Reason, f Facts) int {
	own := f.Status.shellCode()
	if reason == Stopped && p.Stop.has(f.Status) {
		return 0
	}
	if !f.NeverStarted && !f.Status.Unknown && (p.KeepCode || p.KeepStopCode && reason == Stopped) {
		return own
	}
	switch reason {
	case Stopped, Completed:
		return 0
	case OOM, StopTimeout:
		return shellSignalBase + int(syscall.SIGKILL)
	case Unhealthy:
		return 69 // EX_UNAVAILABLE
	case UnexpectedExit:
		return 70 // EX_SOFTWARE
	case DataDir:
		return 74 // EX_IOERR
	case NeverReady:
		return 75 // EX_TEMPFAIL
	}
	return max(own, 1) // a failure never exits 0, even where 0 is not an OK code
}
