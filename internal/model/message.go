package model

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/text"
)

// MaxMessage leaves room for a newline within the 1024 bytes of a termination message.
const MaxMessage = 1023

const (
	leastEvidence = 200 // is kept, however long the rest
	seeOutput     = " See its last output: "
)

// Render is the whole ending in at most limit bytes, with as much of the server's words as its reader may have.
func (r EndingRecord) Render(quote string, limit int) string {
	start, rest := "candor: "+string(r.Reason)+": ", QuoteSentence(quote)
	if r.Evidence == "" {
		return start + text.Line(r.olderSummary(), max(leastEvidence, limit-len(start+rest))) + rest
	}
	if r.Advice != "" {
		rest += " " + r.Advice
	}
	rest += r.howOften() + r.whereToLook(quote)
	limit -= len(start) + len(r.code())
	return start + text.Line(text.Line(r.Evidence, max(leastEvidence, limit-len(rest)))+rest, limit) + r.code()
}

// Summary is the ending without its reason, quote and advice, for a page that shows those apart.
func (r EndingRecord) Summary() string {
	if r.Evidence == "" {
		return r.olderSummary()
	}
	return r.Evidence + r.howOften() + r.code()
}

// olderSummary takes apart the message of a release that stored nothing else.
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

// SetCode takes an ending's exit code.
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
		return text.ExitCode(*r.ExitCode, *r.MappedFrom)
	}
	return text.ExitCode(*r.ExitCode, *r.ExitCode)
}

// whereToLook points to the log, unless the line has told its reader all that candor found there.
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

// roughly rounds up, so that the failures did happen within the time.
func roughly(span time.Duration) string {
	unit := time.Second
	if span > time.Minute {
		unit = time.Minute
	}
	return text.Duration(span.Truncate(unit) + unit)
}
