package database

import (
	"slices"
	"strings"
	"syscall"
	"time"
)

// This file selects the lines that may explain a failure, and drops those that the server is known to have survived.

const (
	// maxErrorAge is how soon after an error a server must end, or print a fatal line, for that error to be the cause.
	maxErrorAge = 2 * time.Second
	// maxFatalAge is how long a server may take to end after a fatal line. Kafka and Cassandra flush and close for many seconds.
	maxFatalAge = 2 * time.Minute
	// checkLag is how long after a fatal error a health check may still pass, because another thread of the server answers it.
	checkLag = time.Second
)

// Failure is what candor itself saw of a server's failure.
type Failure struct {
	At time.Time
	// Signal is the signal that killed the server, or 0.
	Signal syscall.Signal
	// ExitedZero says that the exit code was 0. The server was then probably shut down, and earlier errors do not explain its end.
	ExitedZero bool
	// Stuck says that the server did not end by itself: it would not start, answer or stop.
	Stuck bool
	// Reset says that one of the server's processes crashed, and that the server recovers from that by itself.
	Reset bool
	// LastHealthy is when a health check last passed.
	LastHealthy time.Time
	// PreviousFailure is when an earlier server that wrote to the same output failed.
	PreviousFailure time.Time
}

// OldestRelevant returns the time of the oldest line that could explain the failure.
func (f Failure) OldestRelevant() time.Time {
	bounds := []time.Time{f.At.Add(-maxFatalAge), f.PreviousFailure}
	if f.LastHealthy.Before(f.At) { // A check after the failure was answered by the next server, and says nothing of this one.
		bounds = append(bounds, f.LastHealthy.Add(-checkLag))
	}
	return slices.MaxFunc(bounds, time.Time.Compare)
}

// entry is one message in the log that may explain a failure.
type entry struct {
	LogLine
	lower        string // Text in lower case, for matching
	level        level
	fatal        bool      // the server does not go on after this message
	failsStartUp bool      // the server was not serving yet and gives up after this message; a script around it may run on
	quoteOnly    bool      // the message may be shown as the likeliest error, but no cause is derived from it
	linesAfter   []LogLine // all the later lines, even those that classify leaves out
}

func (e entry) isFatal() bool { return e.fatal }

// lastEntries returns the messages that may explain a failure: those from maxErrorAge before the server gave up, or all recent ones
// if it is stuck. The server gave up at its first fatal message, or else at failure.At. If the caller knows that the server has failed
// (knownFailed), a failsStartUp message counts as giving up too. Without that knowledge, a script may since have retried the start.
func (r *LogRules) lastEntries(lines []LogLine, failure Failure, knownFailed bool) []entry {
	// Lines just after the failure count, as a pipe may deliver them late. But a script may have restarted the server, so stop at
	// a line that comes much later, or that says after the failure that a server is ready.
	isFromNextServer := func(line LogLine) bool {
		delay := line.At.Sub(failure.At)
		return delay > maxErrorAge || delay > 0 && r.Recovered.match(strings.ToLower(line.Text))
	}
	if i := slices.IndexFunc(lines, isFromNextServer); i >= 0 {
		lines = lines[:i]
	}
	// A reset can be over before candor gets the CPU to notice it. Then only the order of the lines tells the crash from the recovery.
	for i, line := range slices.Backward(lines) {
		if failure.Reset && r.Resets.match(strings.ToLower(line.Text)) {
			lines = lines[:i]
			break
		}
	}
	oldest := failure.OldestRelevant()
	recent := slices.DeleteFunc(slices.Clone(lines), func(line LogLine) bool { return line.At.Before(oldest) })
	entries := r.classify(recent, failure)
	if failure.Stuck {
		return entries
	}
	end := failure.At
	for _, e := range entries {
		if (e.fatal || e.failsStartUp && knownFailed) && e.At.Before(failure.At) {
			end = e.At
		}
		if e.fatal {
			break
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return end.Sub(e.At) > maxErrorAge })
}

// classify turns lines into entries. It leaves out noise (lines that never explain a failure, such as a client's statements),
// and all that came before the last line which shows that the server survived, such as "ready to accept connections".
func (r *LogRules) classify(lines []LogLine, failure Failure) (entries []entry) {
	// If this server has passed a health check, lastEntries has dropped the older lines, so the server was serving when these begin.
	serving := failure.LastHealthy.After(failure.PreviousFailure) && failure.LastHealthy.Before(failure.At)
	lastLevel, isNoise := errorLevel, false
	for len(lines) > 0 {
		// Match the raw line: normalise can rewrite a Postgres server's error to begin with "ERROR:", as the errors of psql do.
		isClientError := clientErrors.match(strings.ToLower(lines[0].Text))
		e := r.nextEntry(lines)
		lines = e.linesAfter
		if r.ClearsErrors.match(e.lower) {
			e.quoteOnly = true
			if !e.At.After(failure.At) { // A line after the failure may come from the next server, and then clears nothing.
				entries = entries[:0]
			}
		}
		isDetailOfNoise := isNoise && r.Details.match(e.lower)
		isNoise = isDetailOfNoise || r.Noise.match(e.lower) || shellTraces.match(e.lower) || serving && r.SessionErrors.match(e.lower)
		switch {
		case isClientError:
			e.level, e.quoteOnly = errorLevel, true
		case isNoise:
			continue
		case r.Recovered.match(e.lower):
			entries, serving = entries[:0], true
			continue
		case r.StoppedServing.match(e.lower):
			serving = false
		case r.ErrorsWithoutLevel.match(e.lower), uncaughtExceptions.match(e.lower), errorHeadings.match(e.lower):
			e.level = errorLevel
		case javaExceptions.match(e.lower):
			e.level = lastLevel
		}
		if e.level != noLevel {
			lastLevel = e.level
		}
		e.fatal = r.Fatal.match(e.lower) || r.JVM && jvmFatal.match(e.lower) || r.isCrashReport(e)
		if !serving && !e.quoteOnly && e.level != belowError {
			e.failsStartUp = fatalWords.match(e.lower) || r.Milestones.Aborted.match(e.lower) || r.namesCause(e)
		}
		entries = append(entries, e)
	}
	return entries
}

// nextEntry makes an entry of the first line, joined with any lines in which its message continues.
func (r *LogRules) nextEntry(lines []LogLine) entry {
	const maxLines = 4
	message := normalise(lines[0].Text)
	lastLine, used := strings.ToLower(message), 1
	for ; used < min(len(lines), maxLines) && (r.Continued.match(lastLine) || errorHeadings.match(lastLine)); used++ {
		next := normalise(lines[used].Text)
		message, lastLine = message+"\n"+next, strings.ToLower(next)
	}
	return entry{LogLine: LogLine{message, lines[0].At}, lower: strings.ToLower(message), level: levelOf(message), linesAfter: lines[used:]}
}
