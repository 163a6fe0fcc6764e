package cause

import (
	"regexp"
	"strings"
	"sync"
)

// logForms is Postgres's jsonlog, its csvlog and its verbose text. Each finds a level and a message.
var logForms = sync.OnceValue(func() []*regexp.Regexp {
	const level = `(DEBUG|INFO|NOTICE|WARNING|ERROR|LOG|FATAL|PANIC)`
	return []*regexp.Regexp{
		regexp.MustCompile(`^\{"timestamp":.*?"error_severity":"` + level + `",(?:"state_code":"\w+",)?"message":"((?:[^"\\]|\\.)*)`),
		regexp.MustCompile(`^\d{4}-\S+ [\d:.]+ [\w+-]+,.*?,` + level + `,[0-9A-Z]{5},"((?:[^"]|"")*)`),
		regexp.MustCompile(`^(?:\S+ )*?\S*?\b` + level + `:  [0-9A-Z]{5}: (.*)`),
	}
})

// plain returns a line without colour and in the usual form of its log, so that one set of patterns reads every form.
// It also leaves out the fields that hold a client's statement.
func plain(line string) string {
	line = withoutColour(line)
	for _, form := range logForms() {
		if match := form.FindStringSubmatch(line); match != nil {
			return match[1] + ":  " + strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\n`, " ", `\t`, " ", `""`, `"`).Replace(match[2])
		}
	}
	return line
}
