package model

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/text"
)

// Ending is how one run of a supervised program, from one start to its exit, ended. `candor history --json` prints it.
type Ending struct {
	Program   string          `json:"program"`
	Reason    exitcode.Reason `json:"reason"`
	ExitCode  *int            `json:"exit_code"` // nil if candor itself was killed, and so saw none
	Signal    string          `json:"signal"`
	Cause     Cause           `json:"cause"`
	StartedAt time.Time       `json:"started_at"`
	EndedAt   time.Time       `json:"ended_at"`
	Message   string          `json:"message"`
	// Quote is the line of the server's output that explains the ending. Message holds it too.
	Quote string `json:"quote,omitempty"`
}

// EndingRecord is an ending with all that is known of it. candor's log line, the Kubernetes termination message (which a pod's status
// shows), and the output of `candor why` and `candor history` are all rendered from it.
type EndingRecord struct {
	Ending
	// Evidence says what happened, in candor's own words. It is empty in a record that an older release saved.
	Evidence string `json:"evidence,omitempty"`
	// KnownQuote is the part of Quote that matches one of candor's built-in patterns for database errors. Unlike Quote, it cannot hold
	// user data, so the termination message, which anyone who may list pods can read, may include it.
	KnownQuote string `json:"known_quote,omitempty"`
	// LastLines is the end of the output, with secrets removed. Only a program's latest failure keeps it.
	LastLines []string `json:"last_lines,omitempty"`
	// LogCommand is the shell command that shows the server's output, such as `kubectl logs --previous`. It is set if the program failed
	// by itself, so that its output is the place to look for the cause.
	LogCommand string `json:"log_command,omitempty"`
	// MappedFrom is the original exit code, if the user's --exit-map option has replaced it with ExitCode.
	MappedFrom *int `json:"mapped_from,omitempty"`
	// Failures counts the program's failures of the last 24 hours, this one included, and FailingSince is when the first ended.
	// Both are zero unless there were at least two.
	Failures     int       `json:"failures,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`

	// NeverReady is set when the program had ready checks and never passed them.
	NeverReady bool `json:"never_ready,omitempty"`
	// Bystander is set when the program was stopped cleanly because another program had ended.
	Bystander bool `json:"bystander,omitempty"`
	// StopSeconds is how long the program took to stop, or 0 if it was not being stopped.
	StopSeconds float64 `json:"stop_seconds,omitempty"`

	// The remaining fields choose the advice that `candor why` gives.

	// Advice is what to do about the particular error in Quote. It replaces the standard advice for the Cause, as when Postgres's "No
	// space left on device" is about the kernel's semaphores and not a disk.
	Advice string `json:"advice,omitempty"`
	// Database, such as "postgres", selects the advice that is specific to one database.
	Database string `json:"database,omitempty"`
	// RefusedStop is set when the server had answered a stop signal by logging that it would not stop, as Redis does if it cannot save.
	RefusedStop bool `json:"refused_stop,omitempty"`
	// AnotherDisk is set when the server said "disk full" although the data directory's volume has room.
	AnotherDisk bool `json:"another_disk,omitempty"`
	// StraySignal is set when the program ended on a signal, such as SIGQUIT, that candor only forwarded because --stop-on does not list
	// it. The sender may have meant it as a request to stop, as when it is the image's STOPSIGNAL.
	StraySignal bool `json:"stray_signal,omitempty"`
	// Activity is what the server was doing when a check last timed out.
	Activity Activity `json:"activity,omitempty"`
}

// MaxMessage leaves room for a newline within the 1024 bytes of a termination message.
const MaxMessage = 1023

const (
	minEvidenceBytes = 200 // Render keeps this much of Evidence, however long the quote and the advice are
	seeOutput        = " See its last output: "
)

// Render returns the ending as one line of at most limit bytes. quote is the server output to include: r.Quote if the reader may see
// user data, and otherwise r.KnownQuote or "".
func (r EndingRecord) Render(quote string, limit int) string {
	start, rest := "candor: "+string(r.Reason)+": ", QuoteSentence(quote)
	if r.Evidence == "" {
		return start + text.SafeLine(r.summaryFromMessage(), max(minEvidenceBytes, limit-len(start+rest))) + rest
	}
	if r.Advice != "" {
		rest += " " + r.Advice
	}
	rest += r.failureCountSentence() + r.whereToLook(quote)
	limit -= len(start) + len(r.exitCodeSentence())
	return start + text.SafeLine(text.SafeLine(r.Evidence, max(minEvidenceBytes, limit-len(rest)))+rest, limit) + r.exitCodeSentence()
}

// Summary is the ending's message without its reason, quote and advice, which `candor why` prints separately.
func (r EndingRecord) Summary() string {
	if r.Evidence == "" {
		return r.summaryFromMessage()
	}
	return r.Evidence + r.failureCountSentence() + r.exitCodeSentence()
}

// summaryFromMessage extracts the summary from the Message, for a record that an older release saved with no Evidence.
func (r EndingRecord) summaryFromMessage() string {
	text := strings.Replace(r.Message, QuoteSentence(r.Quote), "", 1)
	if before, rest, found := strings.Cut(text, seeOutput); found {
		_, after, _ := strings.Cut(rest, ".")
		text = before + after
	}
	return strings.TrimPrefix(text, "candor: "+string(r.Reason)+": ")
}

// Public returns the ending without the quote of the server's output, which may hold user data. It is for candor's HTTP port, which any
// pod in the cluster may reach. It may be called on nil.
func (r *EndingRecord) Public() *Ending {
	if r == nil {
		return nil
	}
	public := r.Ending
	if r.Quote != "" {
		public.Message, public.Quote = r.Render("", MaxMessage), ""
	}
	return &public
}

// SetCode records an ending's exit code, and the one that --exit-map replaced, if any.
func (r *EndingRecord) SetCode(e exitcode.Ending) {
	r.ExitCode, r.MappedFrom = &e.Code, nil
	if e.Unmapped() != e.Code {
		r.MappedFrom = new(e.Unmapped())
	}
}

func (r EndingRecord) exitCodeSentence() string {
	switch {
	case r.ExitCode == nil:
		return ""
	case r.MappedFrom != nil:
		return text.ExitCodeSentence(*r.ExitCode, *r.MappedFrom)
	}
	return text.ExitCodeSentence(*r.ExitCode, *r.ExitCode)
}

// whereToLook returns a sentence that tells the user how to read the server's log. It returns "" if the message explains enough: there
// is a Cause or Advice, and quote, the output that the message includes, is the whole of r.Quote.
func (r EndingRecord) whereToLook(quote string) string {
	explained := r.Cause != "" || r.Advice != ""
	switch {
	case r.LogCommand == "", explained && quote != "" && quote == r.Quote:
		return ""
	case r.Reason == exitcode.UnexpectedExit && !explained && !r.StraySignal:
		return " Look in its log for a shutdown command (" + r.LogCommand + ")."
	}
	return seeOutput + r.LogCommand + "."
}

// failureCountSentence returns a sentence such as " 4th failure in 48s.", or "" for a first failure.
func (r EndingRecord) failureCountSentence() string {
	if r.Failures < 2 {
		return ""
	}
	return fmt.Sprintf(" %s failure in %s.", ordinal(r.Failures), formatRoundedUp(max(0, r.EndedAt.Sub(r.FailingSince))))
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return fmt.Sprint(n, suffix)
}

// formatRoundedUp formats a span, rounded up to a second or a minute, so that all the failures in "4th failure in 48s" lie within it.
func formatRoundedUp(span time.Duration) string {
	unit := time.Second
	if span > time.Minute {
		unit = time.Minute
	}
	return text.Duration(span.Truncate(unit) + unit)
}
