// Package text makes what containers and other clients of the cluster wrote safe to show.
package text

import (
	"strings"
	"unicode"
)

// MaxLine is the most bytes that Line returns. It is also the limit of candor's own line in a termination message.
const MaxLine = 1024

// Line returns s as one line of printable UTF-8, which cannot move a terminal's cursor, reverse the text around it or add a row to a table.
func Line(s string) string {
	s = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsPrint(r):
			return r
		}
		return unicode.ReplacementChar
	}, strings.TrimRightFunc(s, unicode.IsSpace))
	if len(s) <= MaxLine {
		return s
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(s[:MaxLine-len(ellipsis)], "") + ellipsis
}

// Lines applies Line to each line of s that is not blank.
func Lines(s string) (lines []string) {
	for line := range strings.Lines(s) {
		if line = Line(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
