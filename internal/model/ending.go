package model

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/text"
)

// Ending is how one run of a program ended, as `candor history --json` prints it.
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

// EndingRecord is an ending with all that is known of it. The log line, the termination
// message, `candor why` and the JSON are all rendered from it.
type EndingRecord struct {
	Ending
	// Evidence says what happened, in candor's own words. It is empty in a record that an older release saved.
	Evidence string `json:"evidence,omitempty"`
	// KnownQuote is the part of Quote that matches one of candor's patterns. It holds no user data, so a pod's status may show it.
	KnownQuote string `json:"known_quote,omitempty"`
	// LastLines is the end of the output, with secrets removed. Only a program's latest failure keeps it.
	LastLines []string `json:"last_lines,omitempty"`
	// LogCommand is how to read the server's output. It is set for a failure that only the output can explain.
	LogCommand string `json:"log_command,omitempty"`
	// MappedFrom is the exit code that --exit-map has replaced.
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

	// Advice is shown instead of the standard advice for the Cause, where that would mislead.
	Advice string `json:"advice,omitempty"`
	// Database, such as "postgres", selects the advice that is specific to one database.
	Database string `json:"database,omitempty"`
	// RefusedStop is set when the server had said that it would not stop.
	RefusedStop bool `json:"refused_stop,omitempty"`
	// AnotherDisk is set when the server said "disk full" although the data directory's volume has room.
	AnotherDisk bool `json:"another_disk,omitempty"`
	// StraySignal is set when the program ended on a forwarded signal that may have been meant as a stop request.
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

// Render returns the ending as one line of at most limit bytes. quote is Quote, KnownQuote or "", by what the reader may see.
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

// Summary is the ending without its reason, quote and advice, for a page that shows those apart.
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

// Public returns the ending with none of the server's words, for a port that the whole cluster can read. It may be called on nil.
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

// whereToLook returns a sentence that points to the server's log, unless a cause or advice and the whole Quote explain the ending.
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
