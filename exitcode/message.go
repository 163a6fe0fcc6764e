package exitcode

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/signals"
)

// maxStory leaves room for the longest codeSentence and a newline within 1024 bytes.
const maxStory = 980

func codeSentence(code, unmapped int) string {
	if code != unmapped {
		return fmt.Sprintf(" Exit code %d (mapped from %d).", code, unmapped)
	}
	return fmt.Sprintf(" Exit code %d.", code)
}

func message(e Ending, f Facts) string {
	story := story(e.Reason, f)
	if f.MemoryDetail != "" && (f.OOMKilled || f.Cause == OOM) {
		story += " Before that, " + f.MemoryDetail + "."
	}
	if f.UnfinishedSetup != "" {
		story += " The first-time set-up of " + f.UnfinishedSetup + " did not finish, and entry points do not resume one. If that directory holds nothing of value, empty it to have that done again."
	}
	if f.SurvivedCrashes == 1 {
		story += " It had survived 1 crash."
	} else if f.SurvivedCrashes > 1 {
		story += fmt.Sprintf(" It had survived %d crashes.", f.SurvivedCrashes)
	}
	if f.Killed != "" && e.Reason != StopTimeout {
		story += " candor had to KILL " + f.Killed + "."
	}
	return human.Line("candor: "+string(e.Reason)+": "+story, maxStory) + codeSentence(e.Code, e.Code)
}

func story(reason Reason, f Facts) string {
	if f.NeverStarted {
		return fmt.Sprintf("%s was not started: %s.", f.Program, f.Detail)
	}
	after := " after " + human.Duration(f.Uptime)
	ended := f.Program + " " + f.Status.Describe(f.Shutdown) + after
	if f.Cause == Stopped {
		ended += ", during a requested stop"
	}
	switch {
	case f.Cause != "" && f.Cause != Stopped:
		if reason == OOM {
			f.Detail += memory(f)
		}
		return fmt.Sprintf("%s. It was stopped, and %s.", f.Detail, f.Status.Describe(f.Shutdown)+after)
	case reason == Stopped:
		return fmt.Sprintf("%s was asked to stop%s (%s), and %s.", f.Program, after, f.Detail, f.Status.Describe(f.Shutdown))
	case reason == StopTimeout:
		return ended + ", but candor had to KILL " + f.Killed + ". Unsaved data may be lost."
	case reason == Completed:
		return ended + "."
	case reason == UnexpectedExit && slices.Contains(f.Forwarded, syscall.SIGQUIT):
		return ended + ", but it is a server. candor had forwarded SIGQUIT" + notARequest(syscall.SIGQUIT)
	case reason == UnexpectedExit:
		return ended + ", but it is a server and nobody asked candor to stop it."
	case reason == Failed && f.Status == Status{} && f.UnfinishedSetup == "":
		return ended + ", which --ok-codes does not list."
	case reason == OOM && !f.OOMKilled && f.HeapExhausted:
		return ended + ", just after its JVM had run out of memory" + memory(f) + "."
	case reason == OOM && !f.OOMKilled:
		return ended + ", which is its way to say out of memory (--oom-codes)" + memory(f) + "."
	case reason == OOM && f.Status.Signal == syscall.SIGKILL:
		return f.Program + " was killed by the kernel" + after + ", out of memory" + memory(f) + "."
	case reason == OOM:
		return ended + ", just as the kernel killed a process in this container, out of memory" + memory(f) + "."
	}
	return ended + "." + sender(f)
}

// notARequest is for an image whose STOPSIGNAL candor has not been told of.
func notARequest(sig syscall.Signal) string {
	if sig == syscall.SIGTERM || sig == syscall.SIGINT { // an administrator sent it, or --stop-on leaves it out on purpose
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

func memory(f Facts) string {
	if !f.MemoryKnown {
		return ""
	}
	text := " (no limit on the container"
	if f.MemoryLimit > 0 {
		text = " (limit " + human.Bytes(f.MemoryLimit)
	}
	if f.MemoryPeak > 0 {
		text += ", peak " + human.Bytes(f.MemoryPeak)
	}
	return text + ")"
}

// sender says what is known about the origin of the signal that a status points to.
func sender(f Facts) string {
	sig, text := f.Status.Signal, ""
	if sig == 0 {
		sig = syscall.Signal(f.Status.Code - signalBase)
		if sig < 1 || sig > syscall.SIGSYS {
			return ""
		}
		text = fmt.Sprintf(" %d usually means SIG%s;", f.Status.Code, signals.Name(sig))
	}
	switch {
	case f.Cause == Stopped && sig != syscall.SIGKILL && slices.Contains(f.StopSignals, sig):
		return text + " candor had sent one for the stop."
	case slices.Contains(f.Forwarded, sig):
		return text + " candor had forwarded one" + notARequest(sig)
	case slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT}, sig):
		return text + " SIG" + signals.Name(sig) + " points to a crash."
	case sig == syscall.SIGKILL && f.MemoryKnown:
		return text + " candor did not send one, and the cgroup counted no OOM kill."
	case sig == syscall.SIGKILL:
		return text + " candor did not send one, and has no readable cgroup to tell who did."
	}
	return text + " candor did not send one."
}
