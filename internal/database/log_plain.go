package database

import (
	"regexp"
	"strings"
	"sync"
)

// logForm is another form of a log's line, and the template that gives the usual one.
type logForm struct {
	line  *regexp.Regexp
	usual string
}

var logForms = sync.OnceValue(func() []logForm {
	const level, escaped = `(DEBUG|INFO|NOTICE|WARNING|ERROR|LOG|FATAL|PANIC)`, `((?:[^"\\]|\\.)*)`
	re := regexp.MustCompile
	return []logForm{
		// These are Postgres's jsonlog, its csvlog and its verbose text.
		{re(`^\{"timestamp":.*?"error_severity":"` + level + `",(?:"state_code":"\w+",)?"message":"` + escaped), "$1:  $2"},
		{re(`^\d{4}-\S+ [\d:.]+ [\w+-]+,.*?,` + level + `,[0-9A-Z]{5},"((?:[^"]|"")*)`), "$1:  $2"},
		{re(`^(?:\S+ )*?\S*?\b` + level + `:  [0-9A-Z]{5}: (.*)`), "$1:  $2"},
		// These are Valkey's json and logfmt, which call its errors warnings.
		{re(`^\{"pid":(\d+),"role":"[^"]*","timestamp":"([^"]*)","level":"warning","message":"` + escaped), "$1:M $2 # $3"},
		{re(`^pid=(\d+) role=\S+ timestamp="([^"]*)" level=warning message="` + escaped), "$1:M $2 # $3"},
	}
})

// plain returns a line without colour and in the usual form of its log, so that one set of patterns reads every form.
// It also leaves out the fields that hold a client's statement.
func plain(line string) string {
	line = withoutColour(line)
	for _, form := range logForms() {
		if match := form.line.FindStringSubmatchIndex(line); match != nil {
			usual := form.line.ExpandString(nil, form.usual, line, match)
			return strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, " ", `\t`, " ", `""`, `"`).Replace(string(usual))
		}
	}
	return line
}
