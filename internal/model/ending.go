package model

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/text"
)

// Ending is one ending as `candor history --json` prints it.
type Ending struct {
	Program   string          `json:"program"`
	Reason    exitcode.Reason `json:"reason"`
	ExitCode  *int            `json:"exit_code"` // none when unreported
	Signal    string          `json:"signal"`
	Cause     Cause           `json:"cause"`
	StartedAt time.Time       `json:"started_at"`
	EndedAt   time.Time       `json:"ended_at"`
	Message   string          `json:"message"`
	// Quote is the server's own line. Message holds it too.
	Quote string `json:"quote,omitempty"`
}

// EndingRecord is an ending with all that is known of it. The log line, the termination
// message, `candor why` and the JSON are all rendered from it.
type EndingRecord struct {
	Ending
	// Evidence is what happened, in candor's own words and with none of the server's. An older state file has only the Message.
	Evidence string `json:"evidence,omitempty"`
	// KnownQuote is the part of the Quote that matches a pattern of ours, and so is safe for a pod's status.
	KnownQuote string `json:"known_quote,omitempty"`
	// LastLines is the end of the output, with secrets removed. Only a program's latest failure keeps it.
	LastLines []string `json:"last_lines,omitempty"`
	// LogCommand is how to read the server's output. It is set for a failure that only the output can explain.
	LogCommand string `json:"log_command,omitempty"`
	// MappedFrom is the exit code that --exit-map has replaced.
	MappedFrom *int `json:"mapped_from,omitempty"`
	// Failures counts the program's failures of the last day, this one included, and FailingSince is the first one's time. Both are zero if there was no other.
	Failures     int       `json:"failures,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`

	// NeverReady is set when the program had ready checks and never passed them.
	NeverReady bool `json:"never_ready,omitempty"`
	// Bystander is set when the program was stopped cleanly because another program had ended.
	Bystander bool `json:"bystander,omitempty"`
	// StopSeconds is how long its stop took, if it had one.
	StopSeconds float64 `json:"stop_seconds,omitempty"`

	// The remaining fields choose the advice that `candor why` gives.

	// Advice replaces the cause's usual advice, where that would mislead.
	Advice string `json:"advice,omitempty"`
	// Database names the preset whose advice fits.
	Database string `json:"database,omitempty"`
	// RefusedStop is set when the server had said that it would not stop.
	RefusedStop bool `json:"refused_stop,omitempty"`
	// AnotherDisk is set when the disk that is full cannot be the data directory's.
	AnotherDisk bool `json:"another_disk,omitempty"`
	// StraySignal is set when the program ended on a forwarded signal that may have been meant as a stop request.
	StraySignal bool `json:"stray_signal,omitempty"`
	// Activity is what the server was doing when a check last timed out.
	Activity Activity `json:"activity,omitempty"`
}

// MaxMessage leaves room for a newline within the 1024 bytes of a termination message.
const MaxMessage = 1023

const (
	leastEvidence = 200 // bytes of the evidence are kept, however long the quote and the advice
	seeOutput     = " See its last output: "
)

// Render returns the ending as one line of at most limit bytes. The caller chooses the quote, by what the line's reader may see.
func (r EndingRecord) Render(quote string, limit int) string {
	start, rest := "candor: "+string(r.Reason)+": ", QuoteSentence(quote)
	if r.Evidence == "" {
		return start + text.SafeLine(r.olderSummary(), max(leastEvidence, limit-len(start+rest))) + rest
	}
	if r.Advice != "" {
		rest += " " + r.Advice
	}
	rest += r.howOften() + r.whereToLook(quote)
	limit -= len(start) + len(r.code())
	return start + text.SafeLine(text.SafeLine(r.Evidence, max(leastEvidence, limit-len(rest)))+rest, limit) + r.code()
}

// Summary is the ending without its reason, quote and advice, for a page that shows those apart.
func (r EndingRecord) Summary() string {
	if r.Evidence == "" {
		return r.olderSummary()
	}
	return r.Evidence + r.howOften() + r.code()
}

// olderSummary extracts the summary from the Message, for an older state file that has no Evidence.
func (r EndingRecord) olderSummary() string {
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

func (r EndingRecord) code() string {
	switch {
	case r.ExitCode == nil:
		return ""
	case r.MappedFrom != nil:
		return text.ExitCodeSentence(*r.ExitCode, *r.MappedFrom)
	}
	return text.ExitCodeSentence(*r.ExitCode, *r.ExitCode)
}

// whereToLook returns a sentence that points to the server's log, unless the line already has the cause and the whole quote.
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

func (r EndingRecord) howOften() string {
	if r.Failures < 2 {
		return ""
	}
	return fmt.Sprintf(" %s failure in %s.", ordinal(r.Failures), roughly(max(0, r.EndedAt.Sub(r.FailingSince))))
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return fmt.Sprint(n, suffix)
}

// roughly rounds a time up to seconds or minutes, so that "4th failure in 48s" stays true.
func roughly(span time.Duration) string {
	unit := time.Second
	if span > time.Minute {
		unit = time.Minute
	}
	return text.Duration(span.Truncate(unit) + unit)
}
