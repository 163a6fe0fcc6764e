package database

import (
	"slices"
	"strings"
	"unicode"

	"github.com/candor-init/candor/internal/text"
)

const maxQuoteBytes = 400

// Quote is an error from a server's log, in the two forms in which candor shows it. Each is one short printable line with no timestamp.
type Quote struct {
	// Redacted is the whole error, with *** for the secrets that candor can recognise. It is for whoever may read the container's log.
	Redacted string
	// Known has only the parts that are on a list of harmless texts, with ... for the rest. It is for Kubernetes's
	// termination message, which anyone who may list pods can read.
	Known string
}

// Quoter makes a [Quote] from lines that a supervised program has printed.
type Quoter struct {
	Rules   *LogRules
	Command []string // the program's command line; the names of its options may be quoted
	Secrets Secrets
}

func (q Quoter) Quote(lines string) Quote {
	var redacted []string
	for line := range strings.Lines(lines) {
		redacted = append(redacted, hideByPlace(withoutPrefix(q.Secrets.hideByValue(printable(line)))))
	}
	return Quote{Redacted: shorten(printable(strings.Join(redacted, " "))), Known: q.knownText(lines)}
}

// knownText returns [Quote.Known]: the parts of the lines that match a known error text, with ... in place of all else, or "".
// It works from lists of what may be shown, because no list of what to hide is complete.
func (q Quoter) knownText(lines string) string {
	// A phrase is a harmless text with placeholders, such as "in file {path}". An error of psql or mysql echoes the user's data, which
	// can look like a path. So in such an error, a placeholder's value is shown only if ^ ties its phrase to the start of the line.
	isClientError := clientErrors.match(strings.ToLower(lines))
	patterns, phrases := q.Rules.quotablePatterns(), slices.Concat(q.Rules.SafePhrases, genericPhrases)
	var parts []string
	for line := range strings.Lines(lines) {
		masked := newMaskedLine(withoutPrefix(printable(line)))
		for _, pattern := range patterns {
			masked.revealPattern(pattern)
		}
		for _, phrase := range phrases {
			masked.revealPhrase(phrase, func(placeholder, value string) bool {
				return (!isClientError || phrase[0] == '^') && q.isSafe(placeholder, value)
			})
		}
		if !slices.Contains(masked.visible, true) {
			continue
		}
		for _, label := range labelPhrases {
			masked.revealPhrase(label, func(string, string) bool { return !isClientError })
		}
		parts = append(parts, masked.String())
	}
	return shorten(strings.ReplaceAll(strings.Join(parts, " "), "... ...", "..."))
}

// quotablePatterns returns the patterns for errors, such as "bind*permission denied", whose text outside the * is safe and useful to show.
func (r *LogRules) quotablePatterns() Patterns {
	patterns := slices.Concat(r.RefusesStop, crashReports, jvmOutOfMemoryErrors, shellErrors)
	for _, rule := range slices.Concat(r.Causes, runtimeErrors, systemErrors) {
		patterns = append(patterns, rule.Lines...)
	}
	return patterns
}

// isSafe reports whether the text that has matched a placeholder of a phrase may be shown.
func (q Quoter) isSafe(placeholder, value string) bool {
	return q.Secrets.hideByValue(value) == value && !looksRandom(value) && (placeholder != "setting" || q.isSetting(value))
}

// looksRandom reports whether a word looks like a key, which people give by mistake in place of a path: `mongod --keyFile $KEY`.
// Hex and base64 change between letters and digits, or from lower to upper case, at almost every other character.
func looksRandom(word string) bool {
	changes, last := 0, ' '
	for _, r := range word {
		letterAndDigit := unicode.IsLetter(last) && unicode.IsDigit(r) || unicode.IsDigit(last) && unicode.IsLetter(r)
		if letterAndDigit || unicode.IsLower(last) && unicode.IsUpper(r) {
			changes++
		}
		last = r
	}
	return changes >= 6 && changes*4 >= len(word)
}

// isSetting reports whether a word that the server rejected is an option on its command line, or close to a known setting's name.
// Any other word may be a password that has slipped onto a line of its own in a configuration file.
func (q Quoter) isSetting(word string) bool {
	isOption := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--"+word
	}
	command := strings.ReplaceAll(strings.Join(q.Command, " "), " -c ", " --") // To Postgres, `-c name=value` is --name=value.
	if slices.ContainsFunc(strings.Fields(command), isOption) && !strings.ContainsAny(word, "0123456789") {
		return true
	}
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	names := q.Rules.SettingNames()
	for _, prefix := range []string{"", "loose_", "skip_"} { // MySQL allows these two prefixes before any name.
		name := strings.TrimPrefix(word, prefix)
		if nearest, edits := text.Nearest(name, names); nearest != "" && edits <= min(2, len(name)/4) {
			return true
		}
	}
	return false
}

// SettingNames expands r.Settings, in which the line "archive_ mode timeout" stands for archive_mode and archive_timeout.
func (r *LogRules) SettingNames() (names []string) {
	for line := range strings.Lines(r.Settings) {
		prefix, endings, _ := strings.Cut(strings.TrimSpace(line), " ")
		for ending := range strings.SplitSeq(endings, " ") {
			names = append(names, prefix+ending)
		}
	}
	return names
}

// LastLines returns the end of the output with secrets hidden: as many lines as Kubernetes would show under terminationMessagePolicy
// FallbackToLogsOnError. In front of those it puts a few earlier error lines, which a long stack trace would otherwise push out.
func (s Secrets) LastLines(lines []LogLine) (last []string) {
	const kubeletLines, kubeletBytes, maxErrors = 80, 2048, 5
	lines = slices.DeleteFunc(slices.Clone(lines), func(line LogLine) bool { return strings.TrimSpace(line.Text) == "" })
	start := len(lines)
	for size := 0; start > 0 && len(last) < kubeletLines && size < kubeletBytes; {
		start--
		line := printable(lines[start].Text)
		last = append(last, text.SafeLine(hideByPlace(s.hideByValue(line)), maxLineBytes))
		size += len(line)
	}
	errorsAdded, lastShown := 0, start
	for i := start - 1; i >= 0 && errorsAdded < maxErrors && lines[start].At.Sub(lines[i].At) <= maxErrorAge; i-- {
		line := printable(lines[i].Text)
		if levelOf(line) != errorLevel && !javaExceptions.match(strings.ToLower(line)) {
			continue
		}
		if i < lastShown-1 {
			last = append(last, "...")
		}
		last = append(last, shorten(hideByPlace(s.hideByValue(line))))
		errorsAdded, lastShown = errorsAdded+1, i
	}
	slices.Reverse(last)
	return last
}

// shorten cuts the middle out of a long quote, and not the end, where the reason stands, as in "...: Permission denied".
func shorten(quote string) string {
	const gap = " ... "
	if len(quote) <= maxQuoteBytes {
		return quote
	}
	half := (maxQuoteBytes - len(gap)) / 2
	return strings.ToValidUTF8(quote[:half]+gap+quote[len(quote)-half:], "")
}
