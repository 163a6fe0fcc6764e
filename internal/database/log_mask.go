package database

import (
	"regexp"
	"slices"
	"strings"
)

// maskedLine is a line of a server's output that may hold secrets. All of it starts hidden, and only the parts that match harmless
// text are revealed: a pattern, in which * is a wildcard ("bind*denied"), or a phrase, which has placeholders ("got signal {number}").
type maskedLine struct {
	text, lower string
	visible     []bool // for each byte of text
}

func newMaskedLine(text string) maskedLine {
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' { // strings.ToLower could change the length of other letters, and so shift the offsets.
			lower[i] += 'a' - 'A'
		}
	}
	return maskedLine{text, string(lower), make([]bool, len(text))}
}

func (m maskedLine) reveal(start, end int) {
	for i := start; i < end; i++ {
		m.visible[i] = true
	}
}

// revealPattern reveals the fixed text of a pattern, but not what its * stands for, if the pattern matches the line.
func (m maskedLine) revealPattern(pattern string) {
	pattern = strings.ReplaceAll(pattern, "  ", " ") // The caller of newMaskedLine has cut each run of spaces in m.text to one.
	if !matchPattern(pattern, m.lower) {
		return
	}
	end := 0
	for part := range strings.SplitSeq(strings.TrimPrefix(pattern, "^"), "*") {
		start := end + strings.Index(m.lower[end:], part)
		end = start + len(part)
		m.reveal(start, end)
	}
}

// revealPhrase reveals a phrase wherever it stands in the line. What a placeholder such as {path} matched stays hidden if allow says no.
func (m maskedLine) revealPhrase(phrase string, allow func(placeholder, value string) bool) {
	pattern, expression := translatePhrase(phrase)
	if !matchPattern(pattern, m.lower) {
		return // Most phrases fail this cheap test, which saves compiling their regular expressions.
	}
	re := regexp.MustCompile(expression)
	for _, match := range re.FindAllStringSubmatchIndex(m.text, -1) {
		from := match[0]
		for i, placeholder := range re.SubexpNames()[1:] {
			if start, end := match[2*i+2], match[2*i+3]; !allow(placeholder, m.text[start:end]) {
				m.reveal(from, start)
				from = end
			}
		}
		m.reveal(from, match[1])
	}
}

const errnoTexts = "no such file or directory|permission denied|operation not permitted|read-only file system|no space left on device|" +
	"disk quota exceeded|too many open files|input/output error|i/o error|not a directory|is a directory|file exists|" +
	"exec format error|stale file handle|file too large"

// placeholders has the regular expression for each placeholder of [Phrases]. A capturing group holds text that could be a secret.
var placeholders = map[string]string{
	"errno":    "(?:" + errnoTexts + ")",
	"number":   `([0-9]+(?:\.[0-9]+)*)`,
	"path":     `([\w./+#-]*[\w/])`,
	"abspath":  `(\.?/[\w./+#-]*)`,
	"name":     `([a-z0-9](?:[\w.$-]*\w)?)`,
	"variable": `((?-i:[A-Z]{2,}_[A-Z0-9_]{2,}|PG[A-Z]+))`,
	"setting":  `(?P<setting>[^\s'"=]+)`,
}

// translatePhrase returns a phrase as a regular expression, and as a cheap pattern that matches at least wherever the phrase does.
func translatePhrase(phrase string) (pattern, expression string) {
	expression = "(?i)"
	rest, anchored := strings.CutPrefix(phrase, "^")
	if anchored {
		expression += "^"
	}
	for rest != "" {
		var fixed, inBraces string
		fixed, rest, _ = strings.Cut(rest, "{")
		inBraces, rest, _ = strings.Cut(rest, "}")
		variable, isPlaceholder := placeholders[inBraces]
		if !isPlaceholder {
			variable = "(?:" + strings.ReplaceAll(regexp.QuoteMeta(inBraces), `\|`, "|") + ")"
		}
		pattern += "*" + fixed
		expression += regexp.QuoteMeta(fixed) + variable
	}
	return pattern, expression
}

// String returns the line with ... for each stretch that is still masked, unless the stretch is only a little punctuation.
func (m maskedLine) String() (text string) {
	for start := 0; start < len(m.text); {
		end := len(m.text)
		if i := slices.Index(m.visible[start:], !m.visible[start]); i >= 0 {
			end = start + i
		}
		part := m.text[start:end]
		isPunctuation := len(part) <= 3 && strings.Trim(part, ` :,.'"()-`) == ""
		if !m.visible[start] && !isPunctuation {
			spaceBefore, spaceAfter := part[:len(part)-len(strings.TrimLeft(part, " "))], part[len(strings.TrimRight(part, " ")):]
			part = spaceBefore + "..." + spaceAfter
		}
		text += part
		start = end
	}
	return strings.TrimSpace(text)
}
