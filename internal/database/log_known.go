package database

import (
	"slices"
	"strings"
	"unicode"

	"github.com/candor-init/candor/internal/text"
)

// Anyone who may list pods can read a termination message, and no list of what to hide is complete.
// So this file works the other way round: it keeps only the parts of a line that are known to be harmless.

// Phrases is text that servers print, written in lower case. Unlike [Patterns] it decides nothing, and has no *. These may stand in it:
//
//	{a|b}      one of some fixed texts
//	{errno}    one of the C library's texts for an error
//	{number}   digits, perhaps with dots between
//	{path}     a file's name, with no space, colon or @
//	{abspath}  one that begins with / or ./, for where a misplaced password could stand as well
//	{name}     a name that the server has accepted as one
//	{variable} a name like DATA_DIR. A shell also takes what follows a $ in a password for a variable
//	{setting}  a word that it has rejected, which is shown only if it is like the name of a setting
//
// A ^ in front ties a phrase to the start of the line.
type Phrases []string

// labels is how lines begin. They help to read a quote, but make none by themselves.
var labels = Phrases{"{fatal|panic|error|log|detail|hint|context|warning}: ", "{fatal|ssl|got} error", "[{error|fatal|warning}]", "[my-{number}] [{server|innodb}]", "innodb: ", "wsrep: ", "caused by: "}

// anyProgramSays is what the C library, shells, common tools, Go and Java print.
var anyProgramSays = Phrases{
	"{errno}", "{connection refused|connection timed out|connection reset by peer|name or service not known|temporary failure in name resolution|no such host}",
	"{cannot allocate memory|out of memory|invalid argument|function not implemented|operation not supported|resource temporarily unavailable|broken pipe}",
	" {abspath}: {errno}", `"{abspath}": {errno}`, "'{abspath}': {errno}", "‘{abspath}’: {errno}", " {abspath} ({errno})",
	"{accessdenied|nosuchfile}exception: {abspath}",
	"^{mkdir|chown|chmod|chgrp|touch|cp|mv|rm|ln|ls|cat|sed|find|bash|sh}: ",
	"{cannot|can't} {create directory|create regular file|create|touch|access|open|remove|stat|move}", "changing {ownership|permissions} of",
	"^{abspath}: line {number}: ", "^{bash|sh}: line {number}: ", "^{abspath}: {number}: ", "bad interpreter", ": {variable}: {unbound variable|parameter not set|parameter null or not set|must be set}",
	"listen tcp", ":{number}: {bind|listen}: ", ":{number}: address already in use", "failed to bind to",
	"flag provided but not defined: -{setting}", " for flag -{name}: ", "invalid value",
	"the {variable} environment variable is empty or not set",
	"{java|javax}.{lang|io|net|nio.file|net.ssl}.{name}{exception|error}", "outofmemoryerror: {java heap space|metaspace|direct buffer memory|gc overhead limit exceeded|unable to create native thread}",
	"there is insufficient memory for the java runtime environment", "unrecognized vm option '{name}'",
	"^error occurred during initialization of vm", "^{multiple garbage collectors selected|too small maximum heap|could not reserve enough space}",
	"runtime error: {invalid memory address or nil pointer dereference|index out of range|slice bounds out of range}", "segmentation {fault|violation}", "(core dumped)", "bus error",
	// These are the clients that an entry point runs for its init scripts.
	"^psql:{path}:{number}: ", "^psql: error: ", "^error {number} ({name}) at line {number}", "^error {number} ({name})",
	"duplicate {entry|key value}", "violates {unique|not-null|foreign key|check} constraint", "syntax error", "you have an error in your sql syntax",
	"access denied for user", "password authentication failed", "{already exists|does not exist|doesn't exist}",
	"{extension|is not available}", "could not translate host name", "invalid integer value", "for connection option",
}

// Known returns the text that candor can vouch for, with ... in place of all else. It is empty if that says nothing.
func (q Quoter) Known(lines string) string {
	// In a client's words, any text can stand where a path would. Only the start of such a line is the client's own.
	echoes := scriptErrors.match(strings.ToLower(lines))
	var parts []string
	patterns, phrases := q.Signs.vouching(), slices.Concat(q.Signs.Phrases, anyProgramSays)
	for text := range strings.Lines(lines) {
		line := newSieve(withoutPrefix(printable(text)))
		for _, pattern := range patterns {
			line.keepPattern(pattern)
		}
		for _, phrase := range phrases {
			line.keepPhrase(phrase, func(placeholder, part string) bool {
				return (!echoes || phrase[0] == '^') && q.Secrets.hide(part) == part && !looksRandom(part) && (placeholder != "setting" || q.isSetting(part))
			})
		}
		if !slices.Contains(line.kept, true) {
			continue
		}
		for _, label := range labels {
			line.keepPhrase(label, func(string, string) bool { return !echoes })
		}
		parts = append(parts, line.String())
	}
	return shorten(strings.ReplaceAll(strings.Join(parts, " "), "... ...", "..."))
}

// vouching lists the patterns whose fixed text tells what has happened.
func (s *Signs) vouching() Patterns {
	list := slices.Concat(s.RefusesStop, crashReports, heapBanners, shellErrors)
	for _, table := range [][]Sign{s.Causes, runtimeErrors, systemErrors} {
		for _, sign := range table {
			list = append(list, sign.Lines...)
		}
	}
	return list
}

// looksRandom tells a key from the name of its file, for which it is often given by mistake, as in `mongod --keyFile $KEY`.
// Hex and base64 go from a letter to a digit, a digit to a letter or a small letter to a capital at almost every other step.
func looksRandom(text string) bool {
	changes, last := 0, ' '
	for _, r := range text {
		if unicode.IsLetter(last) && unicode.IsDigit(r) || unicode.IsDigit(last) && unicode.IsLetter(r) || unicode.IsLower(last) && unicode.IsUpper(r) {
			changes++
		}
		last = r
	}
	return changes >= 6 && changes*4 >= len(text)
}

// isSetting tells the name of a setting, perhaps misspelt, from a password that has slipped onto a line of its own.
func (q Quoter) isSetting(word string) bool {
	isOption := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--"+word
	}
	// In `-c name=value`, Postgres takes the one argument for the other's name.
	command := strings.ReplaceAll(strings.Join(q.Command, " "), " -c ", " --")
	if slices.ContainsFunc(strings.Fields(command), isOption) && !strings.ContainsAny(word, "0123456789") {
		return true
	}
	word, names := strings.ReplaceAll(strings.ToLower(word), "-", "_"), q.Signs.SettingNames()
	for _, prefix := range []string{"", "loose_", "skip_"} { // The last two are MySQL's, and go with any name.
		name := strings.TrimPrefix(word, prefix)
		if nearest, edits := text.Nearest(name, names); nearest != "" && edits <= min(2, len(name)/4) {
			return true
		}
	}
	return false
}

// SettingNames lists the names in Settings.
func (s *Signs) SettingNames() (names []string) {
	for line := range strings.Lines(s.Settings) {
		prefix, endings, _ := strings.Cut(strings.TrimSpace(line), " ")
		for ending := range strings.SplitSeq(endings, " ") {
			names = append(names, prefix+ending)
		}
	}
	return names
}
