package database

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// LogRules says how to read the output of one kind of server. Every field is optional; begin with Causes, Fatal and Recovered.
// The rules in log_generic.go, such as the one for "no space left on device", apply to every server and need not be repeated.
type LogRules struct {
	// JVM says that the server runs in a JVM, so that an OutOfMemoryError in its output can be its own.
	JVM bool
	// Formats rewrites lines before any pattern sees them. The first that matches counts.
	Formats []Format
	// Causes are the lines with which the server names the cause of a failure.
	Causes []CauseRule
	// Advice says what to do about a cause with this server. It is shown after the advice that holds for any server.
	Advice []Advice

	// Fatal matches lines after which the server does not go on, though it may take a while to end.
	Fatal Patterns
	// ErrorsWithoutLevel matches errors whose line has no word such as ERROR or FATAL to show that it is one.
	ErrorsWithoutLevel Patterns
	// VagueErrors matches errors that only say that there has been an error, such as "Aborting". They are quoted as a last resort.
	VagueErrors Patterns
	// Noise matches lines that never explain a failure: those that repeat a client's words, and errors that the server survives.
	Noise Patterns
	// SessionErrors matches errors, such as a bad setting, that end a server only while it starts. Later they end at most
	// one client's session, and are treated as Noise.
	SessionErrors Patterns

	// Recovered matches lines which show that the server serves, and so has survived all earlier errors.
	Recovered Patterns
	// Resets matches the line with which the server answers the crash of one of its processes, before it recovers by itself.
	Resets Patterns
	// ClearsErrors matches lines which show that earlier errors did not end the server, such as Redis's "Server initialized".
	// candor may show such a line as the likeliest error, but never derives a cause from it.
	ClearsErrors Patterns
	// StoppedServing matches lines after which the server serves no more, so that later lines belong to the next start.
	StoppedServing Patterns
	// RefusesStop matches lines with which the server declines a stop signal, and goes on serving.
	RefusesStop Patterns
	// Milestones are the lines of a start and a shutdown. They tell a clean end from a crash if candor cannot get the exit status.
	Milestones Milestones

	// Continued matches lines whose message goes on in the next line. The lines are joined before they are matched.
	Continued Patterns
	// FollowUps matches lines that are quoted together with the error above them, such as a hint.
	FollowUps Patterns
	// Details matches lines that elaborate on the line above, such as Postgres's DETAIL. They are Noise if that line is.
	Details Patterns

	// SafePhrases are the parts of the server's errors that hold no secret, so that candor may copy them into a Kubernetes pod's status.
	// The text of the patterns in Causes may be copied too, and need not be repeated here.
	SafePhrases Phrases
	// Settings lists the settings that the server knows or once knew, in lower case and with _ for -. A line is a name, or a
	// prefix and its endings, as in "archive_ mode timeout". A server echoes a word that it rejects, which may be a password,
	// so a pod's status quotes the word only if it resembles one of these names.
	Settings string
}

// GenericRules applies to a program with no rules of its own. JVM is set because such a program may be written in Java.
var GenericRules = LogRules{JVM: true}

// Format rewrites the lines of one log format, so that one set of patterns reads all the formats that a server can be switched to.
// Line is a regular expression, and Template uses its groups as $1 and so on. Line is tried on every server's output, so make it specific.
type Format struct{ Line, Template string }

// jsonText is a group that matches the content of a JSON string.
const jsonText = `((?:[^"\\]|\\.)*)`

// CauseRule says that a line which matches Lines shows Cause, as "disk is full" shows a full disk.
type CauseRule struct {
	Cause model.Cause
	Lines Patterns
	// Advice is specific to these lines. A rule that has it beats other rules that match the same line, and may leave Cause empty.
	Advice string
}

// Advice is a sentence or two for the person on call. If it names a step that can lose data, it must say so.
type Advice struct {
	Cause model.Cause
	Text  string
}

func (r *LogRules) AdviceOn(cause model.Cause) string {
	for _, advice := range r.Advice {
		if advice.Cause == cause {
			return advice.Text
		}
	}
	return ""
}

// Patterns matches a line if any one pattern does. A pattern is lower-case text that may stand anywhere in the line,
// in either case. A * stands for any text, and a ^ in front ties the pattern to the start of the line.
type Patterns []string

func (p Patterns) match(lowerLine string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matchPattern(pattern, lowerLine) })
}

func matchPattern(pattern, lowerLine string) bool {
	pattern, anchored := strings.CutPrefix(pattern, "^")
	for part := range strings.SplitSeq(pattern, "*") {
		before, after, found := strings.Cut(lowerLine, part)
		if !found || anchored && before != "" {
			return false
		}
		lowerLine, anchored = after, false
	}
	return true
}

// Phrases lists text that is safe for anyone to read, in lower case. Unlike [Patterns], it decides only what is quoted,
// and has no *. A ^ in front ties a phrase to the start of the line, and these placeholders may stand in it:
//
//	{a|b}      one of some fixed texts
//	{errno}    one of the C library's texts for an error
//	{number}   digits, perhaps with dots between
//	{path}     a file's name, with no space, colon or @
//	{abspath}  a path that begins with / or ./; use it where the server might echo a password, which {path} would match
//	{name}     a name that the server has accepted as valid
//	{variable} an upper-case name like DATA_DIR, so that a shell's "word: unbound variable" does not leak the password pa$word
//	{setting}  a word that the server has rejected, which is shown only if it resembles the name of a setting
type Phrases []string
