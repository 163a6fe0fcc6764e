package database

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Finding is what a server's output shows about a failure. Any of its fields may be empty.
type Finding struct {
	Cause model.Cause
	// Line is the line that shows the cause, or else the likeliest error, with any lines that belong to it. It may hold secrets.
	Line string
	// Advice tells the operator what to do about the specific error in Line, and not about Cause in general. It is mostly empty.
	Advice string
}

// causesOfBeingStuck can leave a server waiting, as for disk space or a lock. Any other cause, such as a bad setting, would end it.
var causesOfBeingStuck = []model.Cause{model.DiskFull, model.FileLimit, model.Permission, model.Locked, model.PortInUse}

// FindCause finds the cause of a failure in the log lines that led to it. It takes the CauseRule that best matches those lines, and drops
// that rule if it does not fit how the server ended: a full disk does not explain a SIGKILL. Below, rule.Lines is nil if no rule applies.
func (r *LogRules) FindCause(lines []LogLine, failure Failure) Finding {
	entries := r.lastEntries(lines, failure, true)
	rule, matched := r.rootCause(entries)
	crashed := IsCrash(failure.Signal)
	switch {
	case rule.Cause == model.HeapExhausted:
		// Keep the rule however the server ended, since a start script may have the JVM send itself SIGKILL when the heap runs out.
	case failure.Stuck:
		if !slices.Contains(causesOfBeingStuck, rule.Cause) {
			rule = CauseRule{}
		}
	case failure.ExitedZero && !slices.ContainsFunc(entries, func(e entry) bool { return e.fatal || e.failsStartUp }):
		rule = CauseRule{} // After exit code 0, only a line that announced the server's end can be the cause.
	case failure.Signal != 0 && !crashed:
		rule = CauseRule{} // No error makes a server die of SIGKILL or SIGTERM.
	case failure.Signal == syscall.SIGILL:
		return Finding{Line: r.crashReportLine(entries), Advice: oldCPUAdvice}
	case rule.Advice != "":
		// Keep the rule. A rule with advice is specific enough to explain even a crash signal, as "a full /dev/shm" explains a SIGBUS.
	case failure.Signal == syscall.SIGBUS && rule.Lines == nil:
		// Name no cause. SIGBUS alone mostly means that a mapped file or huge pages were not available, and not that there is a bug.
	case crashed && failure.Signal != syscall.SIGABRT && !matched.fatal:
		return Finding{Cause: model.Crash, Line: r.crashReportLine(entries)} // An earlier error does not explain a fault.
	case crashed && rule.Cause == "" && !slices.ContainsFunc(entries, entry.isFatal):
		rule.Cause = model.Crash
	}
	if rule.Lines == nil {
		return Finding{Cause: rule.Cause, Line: r.likeliestError(entries)}
	}
	return Finding{Cause: rule.Cause, Line: r.withFollowUps(matched), Advice: rule.Advice}
}

// IsCrash reports whether a signal is one that a process brings on itself, by a fault or by aborting.
func IsCrash(sig syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT}, sig)
}

// rank orders the rules that match one failure's lines, and the lowest wins. A root cause ranks before its symptoms: a server
// that has met another version's data or a full disk often goes on to call its files corrupt or its settings bad.
func (rule CauseRule) rank() int {
	switch rule.Cause {
	case model.WrongVersion:
		return 1
	case model.HeapExhausted, model.DiskFull, model.FileLimit, model.Permission:
		return 2
	case model.Locked, model.PortInUse:
		return 3
	case model.CorruptData, model.BadConfig, model.Cluster:
		return 4
	case model.Crash:
		return crashRank
	}
	if rule.Advice != "" {
		return 4
	}
	return crashRank + 1
}

const crashRank = 5 // after every other cause; only a rule with no cause and no advice ranks later

// rootCause returns the best-ranked rule that any entry matches, and the first entry that matches it.
// It reads no further than the first line of a crash report, such as "Segmentation fault", which may overrule the errors above it.
func (r *LogRules) rootCause(entries []entry) (best CauseRule, matched entry) {
	lastError := 0
	for i, e := range slices.Backward(entries) {
		if r.isSpecificError(e) || e.level == noLevel && shellErrors.match(e.lower) || r.bestRule(e, false).rank() < crashRank {
			lastError = i
			break
		}
	}
	for i, e := range entries {
		// A line with no log level, such as INFO or ERROR, comes from a script, which may print "permission denied" and go on.
		// So that text counts as a cause only if no later error, of the server or the shell, shows that the script did go on.
		endedScript := e.level == noLevel && i >= lastError && !wasIgnored(e, entries[i+1:])
		if rule := r.bestRule(e, e.level == errorLevel || endedScript); rule.rank() < best.rank() {
			best, matched = rule, e
		}
		if !r.isCrashReport(e) {
			continue
		}
		switch isSegfault := segfaultReports.match(e.lower); {
		case isSegfault && best.Cause != model.HeapExhausted && best.Advice == "" && !matched.fatal:
			return CauseRule{Cause: model.Crash, Lines: segfaultReports}, e // An earlier error does not explain a segfault.
		case !isSegfault && best.Cause == model.Crash && slices.ContainsFunc(entries[:i], entry.isFatal):
			return CauseRule{}, entry{} // The server has aborted on purpose, for a reason that no rule knows.
		}
		break // The rest of a crash report lists settings, limits and queries, which can say anything.
	}
	return best, matched
}

// wasIgnored reports whether a log entry is a script's failed chmod or chown, after which the script went on. Only a later line
// with no log level is taken as proof of that, because a script that is exiting may still log something like "INFO bye".
func wasIgnored(e entry, later []entry) bool {
	return chmodErrors.match(e.lower) && slices.ContainsFunc(later, func(next entry) bool {
		return next.level == noLevel && strings.TrimSpace(next.Text) != "" && !chmodErrors.match(next.lower)
	})
}

// bestRule returns the rule that fits one entry best: the first with advice, else the best-ranked, else the zero rule.
// withSystemErrors also tries the C library's texts, such as "permission denied".
func (r *LogRules) bestRule(e entry, withSystemErrors bool) (best CauseRule) {
	if e.quoteOnly {
		return CauseRule{}
	}
	if r.JVM && jvmOutOfMemoryErrors.match(e.lower) && !jvmThreadLimit.match(e.lower) {
		return CauseRule{Cause: model.HeapExhausted, Lines: jvmOutOfMemoryErrors}
	}
	var serverRules, systemRules []CauseRule
	if !r.JVM || e.level != belowError { // Java's loggers state levels reliably, so a line below ERROR is not the cause.
		serverRules = r.Causes
	}
	if withSystemErrors {
		systemRules = systemErrors
	}
	for _, rules := range [][]CauseRule{serverRules, runtimeErrors, systemRules} {
		for _, rule := range rules {
			if best.Advice == "" && (rule.Advice != "" || rule.rank() < best.rank()) && rule.Lines.match(e.lower) {
				best = rule
			}
		}
	}
	return best
}

// namesCause reports whether an entry matches one of the server's own Causes.
func (r *LogRules) namesCause(e entry) bool {
	return slices.ContainsFunc(r.Causes, func(rule CauseRule) bool { return rule.Lines.match(e.lower) })
}

func (r *LogRules) isCrashReport(e entry) bool {
	showsCrash := func(rule CauseRule) bool { return rule.Cause == model.Crash && rule.Lines.match(e.lower) }
	return crashReports.match(e.lower) || slices.ContainsFunc(r.Causes, showsCrash)
}

// isSpecificError reports whether an entry is an error that says what went wrong, unlike "Aborting".
func (r *LogRules) isSpecificError(e entry) bool {
	return e.level == errorLevel && !r.VagueErrors.match(e.lower) && !jvmVagueErrors.match(e.lower)
}

// crashReportLine returns the first line of the crash report, or else the likeliest error.
func (r *LogRules) crashReportLine(entries []entry) string {
	if i := slices.IndexFunc(entries, r.isCrashReport); i >= 0 {
		return entries[i].Text
	}
	return r.likeliestError(entries)
}

// likeliestError returns the line to quote when no cause is known. If there is a fatal line, it returns the first error up to
// that line, since later errors follow from the first. Otherwise it returns the last specific error, else the last line that has
// no log level but has a word such as "failed", else the last vague error, such as "Aborting".
func (r *LogRules) likeliestError(entries []entry) string {
	for _, e := range entries[:slices.IndexFunc(entries, entry.isFatal)+1] {
		if !e.quoteOnly && (r.isSpecificError(e) || e.fatal && e.level == noLevel) {
			return r.withFollowUps(e)
		}
	}
	var errorLike, vague string
	for _, e := range slices.Backward(entries) {
		isIndented := strings.HasPrefix(e.lower, "\t") // such as a frame of a stack trace
		switch {
		case r.isSpecificError(e):
			return r.withFollowUps(e)
		case e.level == errorLevel:
			vague = cmp.Or(vague, e.Text)
		case errorLike == "" && e.level == noLevel && !isIndented && (errorWords.match(e.lower) || shellErrors.match(e.lower)):
			errorLike = r.withFollowUps(e)
		}
	}
	return cmp.Or(errorLike, vague)
}

// withFollowUps returns an entry's text with the lines that complete it: the text after a final colon, a hint,
// or the innermost exception of a stack trace.
func (r *LogRules) withFollowUps(e entry) string {
	const maxFollowUps = 3
	if e.quoteOnly {
		return e.Text // The entry may be an error of a client such as psql, whose next lines repeat the user's data.
	}
	text, innermost := e.Text, ""
	for i, line := range e.linesAfter {
		next := normalise(line.Text)
		switch lower := strings.ToLower(next); {
		case javaExceptions.match(lower):
			innermost = "\n" + next
		case r.Details.match(lower) && r.Noise.match(lower):
			return text + innermost // Stop at a detail that repeats a client's SQL, such as "DETAIL: Failed process was running".
		case javaStackFrames.match(strings.TrimSpace(lower)):
		case i < maxFollowUps && innermost == "" && (strings.HasSuffix(strings.TrimSpace(text), ":") || r.FollowUps.match(lower)):
			text += "\n" + next
		default:
			return text + innermost
		}
	}
	return text + innermost
}
