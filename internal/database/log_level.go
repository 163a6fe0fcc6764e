package database

import "strings"

// level is how a line marks itself.
type level uint8

const (
	unmarked level = iota // as a script's or a tool's lines are
	harmless
	erroneous
)

// levelOf finds the first word near the start of a line that is a level and
// is set off as one: INFO, [Warning], error:, level=warn or "level":"info".
func levelOf(line string) level {
	const prefix = 120
	line = line[:min(len(line), prefix)]
	if strings.Contains(line, `"s":"I"`) || strings.Contains(line, `"s":"W"`) {
		return harmless // the short form of structured logs, whose attributes may hold the word error
	}
	isLetter := func(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' }
	for start := 0; start < len(line); start++ {
		end := start
		for end < len(line) && isLetter(line[end]) {
			end++
		}
		before, word, after := line[:start], line[start:end], line[end:]
		if found := levelNamed(word); found != unmarked && (word == strings.ToUpper(word) || isSetOff(before, after)) {
			return found
		}
		start = end
	}
	return unmarked
}

func isSetOff(before, after string) bool {
	return before == "" || strings.HasPrefix(after, ":") || strings.HasPrefix(after, "]") ||
		strings.HasSuffix(before, "level=") || strings.HasSuffix(before, `"level":"`)
}

func levelNamed(word string) level {
	switch strings.ToLower(word) {
	case "trace", "debug", "info", "note", "notice", "system", "log", "warn", "warning":
		return harmless
	case "error", "severe", "crit", "critical", "fatal", "panic":
		return erroneous
	}
	return unmarked
}

// stackTrace is the lines in which Java names an exception. They belong to the marked line above them, if there is one.
var stackTrace = Patterns{"^java.", "^javax.", "^org.", "^com.", "^io.", "^kafka.", "^caused by: "}

// stackFrames is the rest of a stack trace, without its indent.
var stackFrames = Patterns{"^at ", "^... ", "^suppressed: "}

// uncaught is an exception that no logger has marked.
var uncaught = Patterns{"^exception in thread ", "^exception (*) encountered"}

// headings is errors of C++ and the JVM that have their message on the next line.
var headings = Patterns{"^terminate called after throwing", "^error occurred during initialization of vm"}

// shellErrors is how a shell says that it could not run a line of its script.
var shellErrors = Patterns{": command not found", ": not found", ": unbound variable", ": parameter not set", ": syntax error", ": line *: no such file or directory"}

// scriptErrors is a client's report of an init script's failed statement or login. The server survives it, but the script does not.
var scriptErrors = Patterns{"^psql:*: error:  ", "^error:  ", "^error 104*): access denied", "^error *: duplicate entry ", "^error *: you have an error in your sql"}

// traces is the commands that a shell repeats under `set -x`.
var traces = Patterns{"^+ ", "^++ ", "^+++ "}

// fatalMarks is the level with which a program says that it cannot go on.
var fatalMarks = Patterns{"fatal: ", "fatal error", "[fatal]", " fatal ", "^fatal ", "^boot failed"}

// optionalSteps is the complaints of tools whose failure scripts often ignore, as the official images do when they do not run as root.
var optionalSteps = Patterns{"^chmod: ", "^chown: ", "^chgrp: "}

// soundsBad is unmarked lines that are worth quoting when nothing better is known.
var soundsBad = Patterns{
	"error", "exception", "fail", "cannot ", "can't ", "could not ", "unable to ", "not found", "no such ", "invalid ", "denied", "not permitted", "refus",
	"must be set", "is not set", "null or not set", "is required",
}
