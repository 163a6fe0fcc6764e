package exitcode

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// maxStoryBytes limits a message, so that with the sentence on the exit code and a newline it fits in 1024 bytes,
// the size that candor allows for a Kubernetes termination message.
const maxStoryBytes = 980

// Story holds the parts of the message that explains why a program ended. A caller can add to the parts,
// and then rebuild the message with [Ending.WithStory].
type Story struct {
	Event string // what happened, as one sentence with no full stop
	Notes string // further sentences, each with a space in front
	// SaysCrash means that Event or Notes already say that the program crashed, so a caller that adds a diagnosis need not repeat that.
	SaysCrash bool
	// StraySignal means that Notes blame a signal that candor only forwarded, although the sender may have meant it to stop the container.
	StraySignal bool
}

// WithStory returns the ending with s as its Story, and its Message rebuilt from s.
func (e Ending) WithStory(s Story) Ending {
	e.Story = s
	e.Message = text.SafeLine("candor: "+string(e.Reason)+": "+s.Event+"."+s.Notes, maxStoryBytes) + text.ExitCodeSentence(e.Code, e.Unmapped())
	return e
}

// Unmapped returns the exit code as it was before a user's rule in a [Map], such as oom=42, replaced it.
func (e Ending) Unmapped() int {
	if e.mapped {
		return e.unmapped
	}
	return e.Code
}

// storyOf words an ending: the event itself, and then whatever else the person on call should know.
func storyOf(reason Reason, f Facts) Story {
	s := eventOf(reason, f)
	if f.MemoryDetail != "" && (f.OOMKilled || f.Trigger == OOM) {
		s.Notes += " Before that, " + f.MemoryDetail + "."
	}
	if f.UnfinishedSetup != "" {
		s.Notes += " The first-time set-up of " + f.UnfinishedSetup + " did not finish, and entry points do not resume one. If that directory holds nothing of value, empty it to have that done again."
	}
	if f.SurvivedCrashes == 1 {
		s.Notes += " It had survived 1 crash."
	} else if f.SurvivedCrashes > 1 {
		s.Notes += fmt.Sprintf(" It had survived %d crashes.", f.SurvivedCrashes)
	}
	if f.Killed != "" && reason != StopTimeout {
		s.Notes += " candor had to KILL " + f.Killed + "."
	}
	return s
}

// eventOf words what happened to the program, without the notes that storyOf adds.
func eventOf(reason Reason, f Facts) Story {
	if f.NeverStarted {
		return Story{Event: f.Program + " was not started: " + f.Detail}
	}
	after := " after " + text.Duration(f.Uptime)
	ended := f.Program + " " + f.Status.Describe(f.Shutdown) + after
	if f.Trigger == Stopped {
		ended += ", during a requested stop"
	}
	switch {
	case f.Trigger != "" && f.Trigger != Stopped:
		if reason == OOM {
			f.Detail += memoryFigures(f)
		}
		// Here candor itself chose to stop the program. It does so with the reason Failed only if one of the program's processes crashed.
		return Story{Event: f.Detail, Notes: " It was stopped, and " + f.Status.Describe(f.Shutdown) + after + ".", SaysCrash: reason == Failed}
	case reason == Stopped:
		return Story{Event: fmt.Sprintf("%s was asked to stop%s (%s), and %s", f.Program, after, f.Detail, f.Status.Describe(f.Shutdown))}
	case reason == StopTimeout:
		return Story{Event: ended + ", but candor had to KILL " + f.Killed, Notes: " Unsaved data may be lost."}
	case reason == Completed:
		return Story{Event: ended}
	case reason == UnexpectedExit && slices.Contains(f.Forwarded, syscall.SIGQUIT):
		return Story{Event: ended + ", but it is a server", Notes: " candor had forwarded SIGQUIT" + notAStopClause(syscall.SIGQUIT), StraySignal: true}
	case reason == UnexpectedExit:
		return Story{Event: ended + ", but it is a server and nobody asked candor to stop it"}
	case reason == Failed && f.Status == Status{} && f.UnfinishedSetup == "":
		return Story{Event: ended + ", which --ok-codes does not list"}
	case reason == OOM && !f.OOMKilled && f.HeapExhausted:
		return Story{Event: ended + ", just after its JVM had run out of memory" + memoryFigures(f)}
	case reason == OOM && !f.OOMKilled:
		return Story{Event: ended + ", which is its way to say out of memory (--oom-codes)" + memoryFigures(f)}
	case reason == OOM && f.Status.Signal == syscall.SIGKILL:
		return Story{Event: f.Program + " was killed by the kernel" + after + ", out of memory" + memoryFigures(f)}
	case reason == OOM:
		return Story{Event: ended + ", just as the kernel killed a process in this container, out of memory" + memoryFigures(f)}
	}
	return withSignalOrigin(Story{Event: ended}, f)
}

// mayBeStopSignal reports whether a signal that candor only forwarded could be the image's STOPSIGNAL, missing from --stop-on by mistake.
// SIGTERM and SIGINT cannot be: they request a stop by default, so they are forwarded only by `candor signal` or a deliberate --stop-on.
func mayBeStopSignal(sig syscall.Signal) bool { return sig != syscall.SIGTERM && sig != syscall.SIGINT }

// notAStopClause ends a sentence on a forwarded signal, with advice in case that signal is the image's STOPSIGNAL.
func notAStopClause(sig syscall.Signal) string {
	if !mayBeStopSignal(sig) {
		return ", which was not a stop request."
	}
	return ", which is not a stop request. If it is the image's STOPSIGNAL, set --stop-on " + signals.Name(sig) + ",TERM,INT."
}

// Describe says how a process ended, in words that follow its name.
func (s Status) Describe(shutdown Shutdown) string {
	switch {
	case shutdown == ShutdownClean:
		return "shut down cleanly, by its own account (its exit status could not be read)"
	case shutdown == ShutdownFailed:
		return "ended with no sign of a clean shutdown (its exit status could not be read)"
	case s.Unknown:
		return "ended (its exit status could not be read)"
	case s.CoreDumped:
		return "was killed by SIG" + signals.Name(s.Signal) + " (core dumped)"
	case s.Signal != 0:
		return "was killed by SIG" + signals.Name(s.Signal)
	}
	return fmt.Sprintf("exited with code %d", s.Code)
}

// memoryFigures describes the container's memory limit and peak use in parentheses, or returns "" if they are unknown.
func memoryFigures(f Facts) string {
	if !f.MemoryKnown {
		return ""
	}
	s := " (no limit on the container"
	if f.MemoryLimit > 0 {
		s = " (limit " + text.Bytes(f.MemoryLimit)
	}
	if f.MemoryPeak > 0 {
		s += ", peak " + text.Bytes(f.MemoryPeak)
	}
	return s + ")"
}

// withSignalOrigin adds a note on who sent the signal, if the program died of one or exited with 128 plus a signal's number.
func withSignalOrigin(s Story, f Facts) Story {
	sig := f.Status.Signal
	if sig == 0 {
		sig = syscall.Signal(f.Status.Code - shellSignalBase)
		if sig < 1 || sig > syscall.SIGSYS {
			return s
		}
		s.Notes = fmt.Sprintf(" %d usually means SIG%s;", f.Status.Code, signals.Name(sig))
	}
	switch {
	case f.Trigger == Stopped && sig != syscall.SIGKILL && slices.Contains(f.StopSignals, sig):
		s.Notes += " candor had sent one for the stop."
	case slices.Contains(f.Forwarded, sig):
		s.Notes, s.StraySignal = s.Notes+" candor had forwarded one"+notAStopClause(sig), mayBeStopSignal(sig)
	case sig == syscall.SIGILL:
		s.Notes += " SIGILL is an instruction that the CPU refused."
	case slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGABRT}, sig):
		s.Notes, s.SaysCrash = s.Notes+" SIG"+signals.Name(sig)+" points to a crash.", true
	case sig == syscall.SIGKILL && f.MemoryKnown:
		s.Notes += " candor did not send one, and the cgroup counted no OOM kill."
	case sig == syscall.SIGKILL:
		s.Notes += " candor did not send one, and has no readable cgroup to tell who did."
	default:
		s.Notes += " candor did not send one."
	}
	return s
}
