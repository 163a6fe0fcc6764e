package cause

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// promptly is how soon after an error a server must end, or say that it is dying, for the error to be the cause.
	promptly = 2 * time.Second
	// slowestDeath is how long a server that has said so may take to end: it may write a crash report, or close its files.
	slowestDeath = 2 * time.Minute
	// checkLag allows for a check that was answered just before an error, or by a thread that had not yet heard of it.
	checkLag = time.Second
)

// Line is one line of output, and when it passed.
type Line struct {
	Text string
	At   time.Time
}

// Death is what candor itself saw of a failure.
type Death struct {
	At time.Time
	// Signal killed the server, if one did.
	Signal syscall.Signal
	// ExitedZero is how a server ends when it is told to, whatever has gone wrong before.
	ExitedZero bool
	// Stuck means that it did not end by itself: it would not start, answer or stop.
	Stuck bool
	// LastHealthy is when a check last passed, and Previous is the last death in the same output.
	LastHealthy, Previous time.Time
}

// Horizon is the time before which no line can explain the death.
func (d Death) Horizon() time.Time {
	bounds := []time.Time{d.At.Add(-slowestDeath), d.Previous}
	if d.LastHealthy.Before(d.At) { // a later check was answered by a successor
		bounds = append(bounds, d.LastHealthy.Add(-checkLag))
	}
	return slices.MaxFunc(bounds, time.Time.Compare)
}

// Finding is what the output shows.
type Finding struct {
	Cause Cause
	// Line shows the cause, or else is the last that looks like an error. It may hold secrets.
	Line string
}

// entry is a line that may explain an ending.
type entry struct {
	Line
	lower string
	level level
	dying bool
	// quoteOnly means that it may be quoted, but names no cause.
	quoteOnly bool
}

// Read finds the cause of a death in the lines that led to it.
func (s *Signs) Read(lines []Line, death Death) Finding {
	entries := s.lastWords(lines, death)
	found, blamed := s.blame(entries)
	faulted := IsCrash(death.Signal) && death.Signal != syscall.SIGABRT
	switch {
	case found == HeapExhausted: // the JVM's launcher has it kill itself
	case death.Stuck:
		if !slices.Contains([]Cause{DiskFull, FileLimit, Permission, Locked, PortInUse}, found) {
			found = "" // a server waits only for what the system may yet give it
		}
	case death.ExitedZero && !slices.ContainsFunc(entries, func(e entry) bool { return e.dying }):
		found = ""
	case death.Signal != 0 && !IsCrash(death.Signal):
		found = "" // no error makes a server die of KILL or TERM
	case faulted && !blamed.dying:
		return Finding{Cause: Crash, Line: s.crashReport(entries)}
	case found == "" && IsCrash(death.Signal):
		found = Crash
	}
	if found == "" || blamed.Text == "" {
		return Finding{Cause: found, Line: s.lastError(entries)}
	}
	return Finding{Cause: found, Line: blamed.Text}
}

// IsCrash reports whether a process raises that signal by a fault of its own.
func IsCrash(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT}, sig)
}

// Refusal returns the line in which the server declined to stop, if there is one.
func (s *Signs) Refusal(lines []Line) string {
	for _, line := range slices.Backward(lines) {
		if s.RefusesStop.match(strings.ToLower(line.Text)) {
			return line.Text
		}
	}
	return ""
}

// lastWords returns the lines that the server is not known to have survived.
func (s *Signs) lastWords(lines []Line, death Death) []entry {
	// A wrapper may pass the last lines on late, or may have started another server by now.
	ofSuccessor := func(line Line) bool {
		late := line.At.Sub(death.At)
		return late > promptly || late > 0 && s.Recovered.match(strings.ToLower(line.Text))
	}
	if i := slices.IndexFunc(lines, ofSuccessor); i >= 0 {
		lines = lines[:i]
	}
	horizon := death.Horizon()
	recent := slices.DeleteFunc(slices.Clone(lines), func(line Line) bool { return line.At.Before(horizon) })
	entries := s.classify(recent, death)
	if death.Stuck {
		return entries
	}
	end := death.At
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.dying }); i >= 0 && entries[i].At.Before(end) {
		end = entries[i].At
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return end.Sub(e.At) > promptly })
}

// classify gives each line its level. It leaves out noise, and all that came before a recovery.
func (s *Signs) classify(lines []Line, death Death) []entry {
	// A check that passed shows that the server was taking clients when the lines begin.
	serving := death.LastHealthy.After(death.Previous) && death.LastHealthy.Before(death.At)
	var entries []entry
	above := erroneous // the level of the last marked line
	belowNoise := false
	for i := 0; i < len(lines); i++ {
		e := entry{Line: lines[i]}
		ofScript := scriptErrors.match(strings.ToLower(e.Text)) // In its plain form, a server's own line may look the same.
		e.Text = plain(e.Text)
		e.lower = strings.ToLower(e.Text)
		if (s.Continued.match(e.lower) || headings.match(e.lower)) && i+1 < len(lines) {
			i++
			e.Text += "\n" + withoutColour(lines[i].Text)
			e.lower = strings.ToLower(e.Text)
		}
		e.level, e.quoteOnly = levelOf(e.Text), s.isSignOf("", e)
		if e.quoteOnly && !e.At.After(death.At) { // a later one may be a successor's
			entries = entries[:0]
		}
		noise := s.Noise.match(e.lower) || serving && s.SessionErrors.match(e.lower) || belowNoise && s.Details.match(e.lower)
		belowNoise = noise
		switch {
		case ofScript:
			e.level, e.quoteOnly = erroneous, true
		case noise:
			continue
		case s.Recovered.match(e.lower):
			entries, serving = entries[:0], true
			continue
		case s.ShutDown.match(e.lower):
			serving = false
		case s.Errors.match(e.lower), uncaught.match(e.lower), headings.match(e.lower):
			e.level = erroneous
		case stackTrace.match(e.lower):
			e.level = above
		}
		if e.level != unmarked {
			above = e.level
		}
		e.dying = s.Dying.match(e.lower) || s.JVM && jvmGivesUp.match(e.lower) || s.isCrashReport(e)
		entries = append(entries, e)
	}
	return entries
}

// blame returns the deepest cause that is named, and the first line to name it: later errors are mostly results of the first.
func (s *Signs) blame(entries []entry) (found Cause, blamed entry) {
	lastError := 0
	for i, e := range slices.Backward(entries) {
		if s.isTelling(e) || e.level == unmarked && shellErrors.match(e.lower) || s.named(e, false).depth() < Crash.depth() {
			lastError = i
			break
		}
	}
	for i, e := range entries {
		// A script complains and goes on, so its line counts only if no error of the server's or the shell's follows.
		named := s.named(e, e.level == erroneous || e.level == unmarked && i >= lastError && !wasIgnored(e, entries[i+1:]))
		if named.depth() < found.depth() {
			found, blamed = named, e
			blamed.Text += rootCause(entries[i+1:])
		}
		if s.isCrashReport(e) {
			if memoryFaults.match(e.lower) && found != HeapExhausted && !blamed.dying {
				return Crash, e // an error that happened to precede a segfault does not explain it
			}
			if first := slices.IndexFunc(entries, func(e entry) bool { return e.dying }); found == Crash && !memoryFaults.match(e.lower) {
				blamed = entries[first] // a server that aborts on purpose says why before its crash report
			}
			break // the rest of a crash report lists settings, limits and queries, which can say anything
		}
	}
	return found, blamed
}

// wasIgnored reports whether a script went on after a step that it may do without. A line marked as harmless can be its farewell.
func wasIgnored(step entry, later []entry) bool {
	return optionalSteps.match(step.lower) && slices.ContainsFunc(later, func(e entry) bool {
		return e.level == unmarked && strings.TrimSpace(e.Text) != "" && !optionalSteps.match(e.lower)
	})
}

// rootCause returns, as a further line, the innermost exception of a stack trace that begins here.
func rootCause(entries []entry) (line string) {
	for _, e := range entries {
		if stackTrace.match(e.lower) {
			line = "\n" + e.Text
		} else if !strings.HasPrefix(e.lower, "\t") {
			break
		}
	}
	return line
}

// named returns the deepest cause that one line names.
func (s *Signs) named(e entry, mayBeSystemError bool) (found Cause) {
	if e.quoteOnly {
		return ""
	}
	if s.JVM && heapBanners.match(e.lower) && !notTheHeap.match(e.lower) {
		return HeapExhausted
	}
	tables := [][]Sign{s.Causes, runtimeErrors, nil}
	if mayBeSystemError {
		tables[2] = systemErrors
	}
	for _, table := range tables {
		for _, sign := range table {
			if sign.Cause.depth() < found.depth() && sign.Lines.match(e.lower) {
				found = sign.Cause
			}
		}
	}
	return found
}

func (s *Signs) isCrashReport(e entry) bool {
	return crashReports.match(e.lower) || s.isSignOf(Crash, e)
}

func (s *Signs) isSignOf(c Cause, e entry) bool {
	return slices.ContainsFunc(s.Causes, func(sign Sign) bool { return sign.Cause == c && sign.Lines.match(e.lower) })
}

func (s *Signs) crashReport(entries []entry) string {
	if i := slices.IndexFunc(entries, s.isCrashReport); i >= 0 {
		return entries[i].Text
	}
	return s.lastError(entries)
}

// isTelling reports whether a line is an error that says more than that there has been one.
func (s *Signs) isTelling(e entry) bool {
	return e.level == erroneous && !s.Afterwords.match(e.lower) && !jvmAfterwords.match(e.lower)
}

// lastError returns the last line that is marked as an error, or else the last that sounds like one.
// A line that only says that there has been an error is the last resort.
func (s *Signs) lastError(entries []entry) string {
	var line, afterword string
	for _, e := range slices.Backward(entries) {
		switch {
		case s.isTelling(e):
			return e.Text
		case e.level == erroneous:
			afterword = cmp.Or(afterword, e.Text)
		case line == "" && e.level != harmless && !strings.HasPrefix(e.lower, "\t") && (soundsBad.match(e.lower) || shellErrors.match(e.lower)):
			line = e.Text
		}
	}
	return cmp.Or(line, afterword)
}
