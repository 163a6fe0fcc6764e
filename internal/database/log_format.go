package database

import (
	"regexp"
	"strings"
	"sync"

	"github.com/candor-init/candor/internal/text"
)

// This file parses the format of one log line: its level, its prefix, its colour, and structured forms such as JSON.

// level is the severity that a line states for itself.
type level uint8

const (
	noLevel    level = iota // as in the output of a script or a tool
	belowError              // from TRACE to WARNING
	errorLevel              // ERROR or worse
)

// levelOf returns the first level near the start of a line. The word must be in capitals or be set off as a level,
// as in INFO, [Warning], error:, level=warn or "level":"info".
func levelOf(line string) level {
	const searchedBytes = 120
	line = line[:min(len(line), searchedBytes)]
	if strings.Contains(line, `"s":"I"`) || strings.Contains(line, `"s":"W"`) {
		return belowError // MongoDB abbreviates its levels, and the line's attributes may hold the word error.
	}
	isLetter := func(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' }
	for start := 0; start < len(line); start++ {
		end := start
		for end < len(line) && isLetter(line[end]) {
			end++
		}
		before, word, after := line[:start], line[start:end], line[end:]
		if found := parseLevel(word); found != noLevel && (word == strings.ToUpper(word) || isLevelPosition(before, after)) {
			return found
		}
		start = end
	}
	return noLevel
}

// isLevelPosition reports whether a word stands where log formats put a level, given the text before it and the text after it.
func isLevelPosition(before, after string) bool {
	return before == "" || strings.HasPrefix(after, ":") || strings.HasPrefix(after, "]") ||
		strings.HasSuffix(before, "level=") || strings.HasSuffix(before, `"level":"`)
}

func parseLevel(word string) level {
	switch strings.ToLower(word) {
	case "trace", "debug", "info", "information", "note", "notice", "system", "log", "warn", "warning":
		return belowError
	case "error", "severe", "crit", "critical", "fatal", "panic":
		return errorLevel
	}
	return noLevel
}

type compiledFormat struct {
	line     *regexp.Regexp
	template string
}

type formatRegexps struct {
	colour  *regexp.Regexp // a terminal's escape sequence
	prefix  *regexp.Regexp // the time and the pid in front of a message
	formats []compiledFormat
}

// lineRegexps compiles its expressions at first use, so that they do not slow candor's start.
var lineRegexps = sync.OnceValue(func() (r formatRegexps) {
	const (
		redisPrefix = `\d+:\w+ (?:\d+ \w+ \d{4} )?[\d:.T+-]+ [#*] `
		otherPrefix = `\[?(?:\d{4}-\d\d-\d\d|\d{6})[ T_]+\d+:[\d:.,]+(?:Z|[+-][\d:]+| [A-Z]{3,4} \[\d+\])?\]? (?:\d+ |UTC - )?`
	)
	re := regexp.MustCompile
	r.colour = re(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\))`)
	r.prefix = re(`^(?:` + redisPrefix + `|` + otherPrefix + `)`)
	for _, db := range All {
		for _, format := range db.LogRules().Formats {
			r.formats = append(r.formats, compiledFormat{re(format.Line), format.Template})
		}
	}
	return r
})

// normalise returns a line without colour and in its server's default format, so that one set of patterns reads every format.
// Of a JSON or CSV line it keeps the message, and drops other fields such as the client's SQL statement.
func normalise(line string) string {
	line = withoutColour(line)
	for _, format := range lineRegexps().formats {
		if match := format.line.FindStringSubmatchIndex(line); match != nil {
			converted := format.line.ExpandString(nil, format.template, line, match)
			return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, " ", `\t`, " ", `""`, `"`).Replace(string(converted))
		}
	}
	return line
}

func withoutColour(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return lineRegexps().colour.ReplaceAllString(line, "")
}

// printable removes colour and control characters from a line, and squeezes its white space.
func printable(line string) string {
	line = withoutColour(line)
	return text.SafeLine(line, len(line))
}

// withoutPrefix removes a line's time and pid. Of a line in JSON it keeps only the message and the fields after it.
func withoutPrefix(line string) string {
	line = lineRegexps().prefix.ReplaceAllString(line, "")
	if message := strings.LastIndex(line, `"msg":`); message > 0 && line[0] == '{' {
		line, _, _ = strings.Cut(line[message+len(`"msg":`):], `,"stacktrace":`)
		line = strings.TrimRight(line, "}")
	}
	return line
}
