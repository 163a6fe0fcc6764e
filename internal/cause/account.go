package cause

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
)

// maxMessage leaves room for a newline within the 1024 bytes of a termination message.
const maxMessage = 1023

// Volume is a data directory and its file system, as candor found them.
type Volume struct {
	Dir                string
	Free, Size         uint64
	NoInodes, ReadOnly bool
	Owner, Mode        uint32
}

// Full reports whether next to nothing can be written. A nil Volume is not full.
func (v *Volume) Full() bool {
	return v != nil && v.Size > 0 && !v.ReadOnly && (v.NoInodes || v.Free < min(1<<20, v.Size/100))
}

// Roomy reports whether this cannot be the disk that a server found full. A
// server takes back the file that did not fit, so a full disk may show some room.
func (v *Volume) Roomy() bool {
	return v != nil && !v.NoInodes && (v.Free > 2<<30 || v.Free > 256<<20 && v.Free > v.Size/2)
}

func (v *Volume) name() string { return human.Line(v.Dir, 120) }

func (v *Volume) space() string {
	text := fmt.Sprintf("%s free of %s", human.Bytes(v.Free), human.Bytes(v.Size))
	if v.NoInodes {
		text += ", but no inode"
	}
	return text
}

// Account is all that candor has learnt about an ending, beyond its reason.
type Account struct {
	Cause Cause
	Quote string // fit to be shown
	// Guessed means that the cause rests on the volume alone.
	Guessed bool
	Volume  *Volume
	// User is who the server runs as, if that is known.
	User *uint32

	// RefusedStop means that the server said that it would not stop.
	RefusedStop bool
	StopTook    time.Duration
	// FailingCheck is a check that had been failing, with its result.
	FailingCheck string
	// Failures counts this one and the recent ones, the first of which was Span ago.
	Failures int
	Span     time.Duration
	// LogCommand shows the program's output, where candor runs.
	LogCommand string
}

// Retell returns the ending's message with the account in it.
func (a Account) Retell(ending exitcode.Ending) string {
	split := strings.LastIndex(ending.Message, " Exit code ")
	if split < 0 {
		return ending.Message
	}
	story, code := ending.Message[:split], ending.Message[split:]
	var rest string
	switch clause := a.clause(ending); {
	case clause == "":
	case EndedByItself(ending.Reason):
		first, others, _ := strings.Cut(story+" ", ". ")
		story = strings.TrimSpace(first + ": " + clause + ". " + others)
	default:
		rest = " It seems that " + clause + "."
	}
	rest += a.sentences(ending)
	return human.Line(story, maxMessage-len(rest)-len(code)) + rest + code
}

// Recount adds how often it has failed to a nested candor's message, unless that has counted restarts of its own.
func (a Account) Recount(message string) string {
	split := strings.LastIndex(message, " Exit code ")
	counted := regexp.MustCompile(` \d+(st|nd|rd|th) failure in \d`) // as howOften words it; a server's own words may have the rest
	if split < 0 || counted.MatchString(message) {
		return message
	}
	rest := a.howOften() + message[split:]
	return human.Line(message[:split], maxMessage-len(rest)) + rest
}

func (a Account) howOften() string {
	if a.Failures < 2 {
		return ""
	}
	return fmt.Sprintf(" %s failure in %s.", ordinal(a.Failures), roughly(a.Span))
}

// EndedByItself reports whether a failure of that kind is one whose cause only the server can tell.
func EndedByItself(reason exitcode.Reason) bool {
	return reason == exitcode.Failed || reason == exitcode.Signaled || reason == exitcode.UnexpectedExit
}

func (a Account) clause(ending exitcode.Ending) string {
	switch a.Cause {
	case DiskFull:
		return a.fullDisk()
	case Permission:
		return "its user or its permissions are wrong" + a.ownership()
	case CorruptData:
		return "its data is damaged"
	case WrongVersion:
		return "it has met files of another version"
	case BadConfig:
		return "its settings are wrong"
	case PortInUse:
		return "its port is taken"
	case Locked:
		return "another process holds its lock"
	case Cluster:
		return "its cluster does not count it as a member"
	case FileLimit:
		return "its limit on open files is too low"
	case HeapExhausted:
		if ending.Reason != exitcode.OOM {
			return "its Java heap is exhausted"
		}
	case Crash:
		if !strings.Contains(ending.Message, "a crash") && !strings.Contains(ending.Message, "crashed") {
			return "it crashed"
		}
	}
	return ""
}

// AnotherDisk is how a message says that the full disk is not the data directory's.
const AnotherDisk = "a disk or a quota is full"

func (a Account) fullDisk() string {
	switch v := a.Volume; {
	case v == nil:
		return "the disk is full"
	case v.Roomy():
		return fmt.Sprintf("%s (though %s has %s)", AnotherDisk, v.name(), v.space())
	case a.Guessed:
		return fmt.Sprintf("the disk is full (%s, %s), which is probably why", v.name(), v.space())
	default:
		return fmt.Sprintf("the disk is full (%s, %s)", v.name(), v.space())
	}
}

// AboutAPort reports whether a line is about a bind, which the data directory's owner has no bearing on.
func AboutAPort(line string) bool {
	words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return strings.ContainsRune(" :()", r) })
	return slices.Contains(words, "bind")
}

func (a Account) ownership() string {
	v := a.Volume
	if v == nil || AboutAPort(a.Quote) {
		return ""
	}
	if v.ReadOnly {
		return " (" + v.name() + " is on a read-only file system)"
	}
	text := fmt.Sprintf(" (%s belongs to uid %d, with mode %04o", v.name(), v.Owner, v.Mode)
	if a.User != nil {
		text += fmt.Sprintf(", and it runs as uid %d", *a.User)
	}
	return text + ")"
}

func (a Account) sentences(ending exitcode.Ending) (text string) {
	reason := ending.Reason
	if a.RefusedStop {
		text += " It had refused to stop, because it could not save."
	}
	text += Said(a.Quote)
	switch {
	case a.Cause != DiskFull && a.Volume.Full():
		text += fmt.Sprintf(" %s has %s.", a.Volume.name(), a.Volume.space())
	case a.FailingCheck != "":
		text += " It had been failing its check " + human.Line(a.FailingCheck, 160) + "."
	}
	if a.StopTook > 0 {
		text += " The stop took " + human.Duration(a.StopTook) + "."
	}
	text += a.howOften()
	switch {
	case a.Cause != "" && a.Quote != "" || !EndedByItself(reason):
	case reason == exitcode.UnexpectedExit && !strings.Contains(ending.Message, "--stop-on"):
		text += " Look in its log for a shutdown command (" + a.LogCommand + ")."
	default:
		text += SeeOutput + a.LogCommand + "."
	}
	return text
}

// SeeOutput begins the sentence that points to the log.
const SeeOutput = " See its last output: "

// Said is the sentence that gives a quote in a message, with a space in front. It is empty for no quote.
func Said(quote string) string {
	if quote == "" {
		return ""
	}
	return " It said: " + strings.TrimSuffix(quote, ".") + "."
}

// LogCommand returns how to read the output of a run, which may have ended with its container.
func LogCommand(kubernetes, containerEnded bool) string {
	switch {
	case !kubernetes:
		return "docker logs, or wherever stdout goes"
	case containerEnded:
		return "kubectl logs --previous"
	}
	return "kubectl logs"
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return fmt.Sprint(n, suffix)
}

// roughly rounds up, so that the failures did happen within the time.
func roughly(span time.Duration) string {
	unit := time.Second
	if span > time.Minute {
		unit = time.Minute
	}
	return human.Duration(span.Truncate(unit) + unit)
}
