package database

import (
	"regexp"
	"slices"
	"strings"
)

// sieve is a line, of which nothing is shown until a pattern or a phrase has kept it.
type sieve struct {
	text, lower string
	kept        []bool // by byte
}

func newSieve(text string) sieve {
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' { // Other letters may change their length with their case.
			lower[i] += 'a' - 'A'
		}
	}
	return sieve{text, string(lower), make([]bool, len(text))}
}

func (s sieve) keep(start, end int) {
	for i := start; i < end; i++ {
		s.kept[i] = true
	}
}

// keepPattern keeps the fixed text of one of [Patterns], if that fits the line.
func (s sieve) keepPattern(pattern string) {
	pattern = strings.ReplaceAll(pattern, "  ", " ") // as in the line
	if !fits(pattern, s.lower) {
		return
	}
	end := 0
	for part := range strings.SplitSeq(strings.TrimPrefix(pattern, "^"), "*") {
		start := end + strings.Index(s.lower[end:], part)
		end = start + len(part)
		s.keep(start, end)
	}
}

// keepPhrase keeps one of [Phrases] wherever it stands in the line, but for the variable parts that are not allowed.
func (s sieve) keepPhrase(phrase string, allow func(placeholder, part string) bool) {
	pattern, expression := translate(phrase)
	if !fits(pattern, s.lower) {
		return // as most do not, and so need not be compiled
	}
	re := regexp.MustCompile(expression)
	for _, match := range re.FindAllStringSubmatchIndex(s.text, -1) {
		from := match[0]
		for i, placeholder := range re.SubexpNames()[1:] {
			if start, end := match[2*i+2], match[2*i+3]; !allow(placeholder, s.text[start:end]) {
				s.keep(from, start)
				from = end
			}
		}
		s.keep(from, match[1])
	}
}

const fileErrors = "no such file or directory|permission denied|operation not permitted|read-only file system|no space left on device|disk quota exceeded|" +
	"too many open files|input/output error|i/o error|not a directory|is a directory|file exists|exec format error|stale file handle|file too large"

var placeholders = map[string]string{
	"errno":    "(?:" + fileErrors + ")",
	"number":   `([0-9]+(?:\.[0-9]+)*)`,
	"path":     `([\w./+#-]*[\w/])`,
	"abspath":  `(\.?/[\w./+#-]*)`,
	"name":     `([a-z0-9](?:[\w.$-]*\w)?)`,
	"variable": `((?-i:[A-Z]{2,}_[A-Z0-9_]{2,}|PG[A-Z]+))`,
	"setting":  `(?P<setting>[^\s'"=]+)`,
}

// translate returns a pattern that fits wherever a phrase does, and the phrase as a regular expression.
func translate(phrase string) (pattern, expression string) {
	rest, anchored := strings.CutPrefix(phrase, "^")
	if expression = "(?i)"; anchored {
		expression += "^"
	}
	for rest != "" {
		var fixed, inBraces string
		fixed, rest, _ = strings.Cut(rest, "{")
		inBraces, rest, _ = strings.Cut(rest, "}")
		part, isPlaceholder := placeholders[inBraces]
		if !isPlaceholder {
			part = "(?:" + strings.ReplaceAll(regexp.QuoteMeta(inBraces), `\|`, "|") + ")"
		}
		pattern, expression = pattern+"*"+fixed, expression+regexp.QuoteMeta(fixed)+part
	}
	return pattern, expression
}

// String writes ... for each stretch that is not kept, unless that is only a little punctuation.
func (s sieve) String() (text string) {
	for start := 0; start < len(s.text); {
		end := len(s.text)
		if i := slices.Index(s.kept[start:], !s.kept[start]); i >= 0 {
			end = start + i
		}
		if part := s.text[start:end]; s.kept[start] || len(part) <= 3 && strings.Trim(part, ` :,.'"()-`) == "" {
			text += part
		} else {
			text += part[:len(part)-len(strings.TrimLeft(part, " "))] + "..." + part[len(strings.TrimRight(part, " ")):]
		}
		start = end
	}
	return strings.TrimSpace(text)
}
