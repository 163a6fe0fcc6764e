package database

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

const (
	// promptly is how soon after an error a server must end, or say that it is dying, for the error to be the cause.
	promptly = 2 * time.Second
	// slowestDeath is how long a server that has said so may take to end: it may write a crash report, or close its files.
	slowestDeath = 2 * time.Minute
	// checkLag allows for a check that was answered just before an error, or by a thread that had not yet heard of it.
	checkLag = time.Second
)

// LogLine is one line of output, and when it passed.
type LogLine struct {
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
	Cause model.Cause
	// Line shows the cause, or else looks like the error. It comes with any lines that it needs, and may hold secrets.
	Line string
	// Advice is that of the Sign, if it has any.
	Advice string
}

// entry is a line that may explain an ending.
type entry struct {
	LogLine
	lower string
	level level
	dying bool
	// quoteOnly means that it may be quoted, but names no cause.
	quoteOnly bool
	// givesUp means that it ends a start, whose wrapper may yet take its time.
	givesUp bool
	below   []LogLine
}

// Read finds the cause of a death in the lines that led to it.
func (s *Signs) Read(lines []LogLine, death Death) Finding {
	entries := s.lastWords(lines, death, true)
	found, blamed := s.blame(entries)
	faulted := IsCrash(death.Signal) && death.Signal != syscall.SIGABRT
	switch {
	case found.Cause == model.HeapExhausted: // the JVM's launcher has it kill itself
	case death.Stuck:
		if !slices.Contains([]model.Cause{model.DiskFull, model.FileLimit, model.Permission, model.Locked, model.PortInUse}, found.Cause) {
			found = Sign{} // a server waits only for what the system may yet give it
		}
	case death.ExitedZero && !slices.ContainsFunc(entries, func(e entry) bool { return e.dying || e.givesUp }):
		found = Sign{}
	case death.Signal != 0 && !IsCrash(death.Signal):
		found = Sign{} // no error makes a server die of KILL or TERM
	case death.Signal == syscall.SIGILL:
		return Finding{Line: s.crashReport(entries), Advice: oldCPU}
	case found.Advice != "":
	case death.Signal == syscall.SIGBUS && blamed.Text == "":
		// A file or huge pages that it had mapped could not be had, which is seldom a bug.
	case faulted && !blamed.dying:
		return Finding{Cause: model.Crash, Line: s.crashReport(entries)}
	case found.Cause == "" && IsCrash(death.Signal) && !slices.ContainsFunc(entries, func(e entry) bool { return e.dying }):
		found.Cause = model.Crash
	}
	if found.Lines == nil || blamed.Text == "" {
		return Finding{Cause: found.Cause, Line: s.lastError(entries)}
	}
	return Finding{Cause: found.Cause, Line: s.withSequel(blamed), Advice: found.Advice}
}

// withSequel returns a line along with those that it needs: the answer after a colon, a hint, or the innermost exception of its stack trace.
func (s *Signs) withSequel(e entry) string {
	const most = 3
	if e.quoteOnly {
		return e.Text // What follows a client's error is its row.
	}
	text, root := e.Text, ""
	for i, line := range e.below {
		next := plain(line.Text)
		switch lower := strings.ToLower(next); {
		case stackTrace.match(lower):
			root = "\n" + next
		case s.Details.match(lower) && s.Noise.match(lower):
			return text + root // It repeats a client's statement.
		case stackFrames.match(strings.TrimSpace(lower)):
		case i < most && root == "" && (strings.HasSuffix(strings.TrimSpace(text), ":") || s.Sequels.match(lower)):
			text += "\n" + next
		default:
			return text + root
		}
	}
	return text + root
}

// IsCrash reports whether a process raises that signal by a fault of its own.
func IsCrash(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT}, sig)
}

// Refusal returns the line in which the server declined to stop, if there is one.
func (s *Signs) Refusal(lines []LogLine) string {
	for _, line := range slices.Backward(lines) {
		if s.RefusesStop.match(strings.ToLower(line.Text)) {
			return line.Text
		}
	}
	return ""
}

// lastWords returns the lines that the server is not known to have survived. If it is known to have failed, a fatal line may be old.
func (s *Signs) lastWords(lines []LogLine, death Death, failed bool) []entry {
	// A wrapper may pass the last lines on late, or may have started another server by now.
	ofSuccessor := func(line LogLine) bool {
		late := line.At.Sub(death.At)
		return late > promptly || late > 0 && s.Recovered.match(strings.ToLower(line.Text))
	}
	if i := slices.IndexFunc(lines, ofSuccessor); i >= 0 {
		lines = lines[:i]
	}
	horizon := death.Horizon()
	recent := slices.DeleteFunc(slices.Clone(lines), func(line LogLine) bool { return line.At.Before(horizon) })
	entries := s.classify(recent, death)
	if death.Stuck {
		return entries
	}
	end := death.At
	for _, e := range entries {
		if (e.dying || e.givesUp && failed) && e.At.Before(death.At) {
			end = e.At
		}
		if e.dying {
			break
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return end.Sub(e.At) > promptly })
}

// classify gives each line its level. It leaves out noise, and all that came before a recovery.
func (s *Signs) classify(lines []LogLine, death Death) []entry {
	// A check that passed shows that the server was taking clients when the lines begin.
	serving := death.LastHealthy.After(death.Previous) && death.LastHealthy.Before(death.At)
	var entries []entry
	above := erroneous // the level of the last marked line
	belowNoise := false
	for i := 0; i < len(lines); i++ {
		e := entry{LogLine: lines[i]}
		ofScript := scriptErrors.match(strings.ToLower(e.Text)) // In its plain form, a server's own line may look the same.
		e.Text = plain(e.Text)
		e.lower = strings.ToLower(e.Text)
		for last, first := e.lower, i; (s.Continued.match(last) || headings.match(last)) && i+1 < min(len(lines), first+4); {
			i++
			next := withoutColour(lines[i].Text)
			last = strings.ToLower(next)
			e.Text, e.lower = e.Text+"\n"+next, e.lower+"\n"+last
		}
		e.level, e.quoteOnly, e.below = levelOf(e.Text), s.Outlived.match(e.lower), lines[i+1:]
		if e.quoteOnly && !e.At.After(death.At) { // a later one may be a successor's
			entries = entries[:0]
		}
		noise := s.Noise.match(e.lower) || traces.match(e.lower) || serving && s.SessionErrors.match(e.lower) || belowNoise && s.Details.match(e.lower)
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
		e.givesUp = !serving && !e.quoteOnly && e.level != harmless && (fatalMarks.match(e.lower) || s.Milestones.Aborted.match(e.lower) || s.isOwnSign(e))
		entries = append(entries, e)
	}
	return entries
}

// blame returns the deepest sign that is found, and the first line to show it: later errors are mostly results of the first.
func (s *Signs) blame(entries []entry) (found Sign, blamed entry) {
	lastError := 0
	for i, e := range slices.Backward(entries) {
		if s.isTelling(e) || e.level == unmarked && shellErrors.match(e.lower) || s.named(e, false).depth() < depth(model.Crash) {
			lastError = i
			break
		}
	}
	for i, e := range entries {
		// A script complains and goes on, so its line counts only if no error of the server's or the shell's follows.
		named := s.named(e, e.level == erroneous || e.level == unmarked && i >= lastError && !wasIgnored(e, entries[i+1:]))
		if named.depth() < found.depth() {
			found, blamed = named, e
		}
		if !s.isCrashReport(e) {
			continue
		}
		// The rest of a crash report lists settings, limits and queries, which can say anything.
		switch faulted := memoryFaults.match(e.lower); {
		case faulted && found.Cause != model.HeapExhausted && found.Advice == "" && !blamed.dying:
			return Sign{Cause: model.Crash, Lines: memoryFaults}, e // an error that happened to precede a segfault does not explain it
		case !faulted && found.Cause == model.Crash && slices.ContainsFunc(entries[:i], func(e entry) bool { return e.dying }):
			return Sign{}, entry{} // It has aborted on purpose, for a reason that candor does not know.
		}
		break
	}
	return found, blamed
}

// wasIgnored reports whether a script went on after a step that it may do without. A line marked as harmless can be its farewell.
func wasIgnored(step entry, later []entry) bool {
	return optionalSteps.match(step.lower) && slices.ContainsFunc(later, func(e entry) bool {
		return e.level == unmarked && strings.TrimSpace(e.Text) != "" && !optionalSteps.match(e.lower)
	})
}

// named returns the deepest sign that one line shows.
func (s *Signs) named(e entry, mayBeSystemError bool) (found Sign) {
	if e.quoteOnly {
		return Sign{}
	}
	if s.JVM && heapBanners.match(e.lower) && !notTheHeap.match(e.lower) {
		return Sign{Cause: model.HeapExhausted, Lines: heapBanners}
	}
	tables := [][]Sign{s.Causes, runtimeErrors, nil}
	if s.JVM && e.level == harmless {
		tables[0] = nil // Its loggers mark every line, so this is a warning or part of one.
	}
	if mayBeSystemError {
		tables[2] = systemErrors
	}
	for _, table := range tables {
		for _, sign := range table {
			if found.Advice == "" && (sign.Advice != "" || sign.depth() < found.depth()) && sign.Lines.match(e.lower) {
				found = sign
			}
		}
	}
	return found
}

func (s *Signs) isCrashReport(e entry) bool {
	return crashReports.match(e.lower) || slices.ContainsFunc(s.Causes, func(sign Sign) bool { return sign.Cause == model.Crash && sign.Lines.match(e.lower) })
}

// isOwnSign reports whether a line is one of the server's own ways to name a cause.
func (s *Signs) isOwnSign(e entry) bool {
	return slices.ContainsFunc(s.Causes, func(sign Sign) bool { return sign.Lines.match(e.lower) })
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

// lastError returns the line to quote where no cause is known. Of a server that has said that it is dying, that is
// the first error, since the others follow from it. Otherwise it is the last error, or else the last line that sounds like one.
// A line that only says that there has been an error is the last resort.
func (s *Signs) lastError(entries []entry) string {
	if dying := slices.IndexFunc(entries, func(e entry) bool { return e.dying }); dying >= 0 {
		if i := slices.IndexFunc(entries[:dying+1], func(e entry) bool { return (s.isTelling(e) || e.dying && e.level == unmarked) && !e.quoteOnly }); i >= 0 {
			return s.withSequel(entries[i])
		}
	}
	var line, afterword string
	for _, e := range slices.Backward(entries) {
		switch {
		case s.isTelling(e):
			return s.withSequel(e)
		case e.level == erroneous:
			afterword = cmp.Or(afterword, e.Text)
		case line == "" && e.level != harmless && !strings.HasPrefix(e.lower, "\t") && (soundsBad.match(e.lower) || shellErrors.match(e.lower)):
			line = s.withSequel(e)
		}
	}
	return cmp.Or(line, afterword)
}

// depth ranks the causes that one failure's lines name, and the lowest wins. A
// server that the system has refused something goes on to call its files
// corrupt or its settings bad, and so does one that meets another version's data.
func depth(c model.Cause) int {
	switch c {
	case model.WrongVersion:
		return 1
	case model.HeapExhausted, model.DiskFull, model.FileLimit, model.Permission:
		return 2
	case model.Locked, model.PortInUse:
		return 3
	case model.CorruptData, model.BadConfig, model.Cluster:
		return 4
	case model.Crash:
		return 5
	}
	return 6
}
