package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// explanation is what `candor why --json` prints. An ending is the record of how one run of a program ended.
type explanation struct {
	Ending  *model.Ending `json:"ending"`  // null if no ending is recorded
	Pattern string        `json:"pattern"` // how often the program has failed lately
	Now     string        `json:"now"`     // the program's current state
	Next    string        `json:"next"`    // what the user should try
	// LastLines is the end of the output of the program's last failure.
	LastLines []string `json:"last_lines,omitempty"`

	evidence string // candor's summary of the ending, for the "Evidence:" line of `candor why`; not in the JSON
}

// explain describes the ending that lastRelevantEnding picks. If that ending was no failure, but the same program has failed in the
// last 24 hours, the field Next describes the latest such failure instead of giving advice.
func (r report) explain() explanation {
	record, ok := r.lastRelevantEnding()
	if !ok {
		return explanation{Pattern: r.noEndingText(), Now: r.describeProgram("")}
	}
	failures := r.history.RecentFailures(record.Program, r.now)
	x := explanation{
		Ending: &record.Ending, Pattern: r.describeFailures(failures), Now: r.describeProgram(record.Program),
		Next: r.advice(record), LastLines: record.LastLines, evidence: record.Summary(),
	}
	if n := len(failures); n > 0 && !record.Reason.Failure() {
		last := failures[n-1]
		x.Next = fmt.Sprintf("This ending was clean, but one %s was not: %s: %s%s",
			r.ago(last.EndedAt), last.Reason, last.Summary(), model.QuoteSentence(last.Quote))
		x.LastLines = last.LastLines
	}
	return x
}

// writeWhy prints the text form of `candor why`.
func (r report) writeWhy(out io.Writer) {
	x := r.explain()
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(out, "%-10s%s\n", label+":", text.SafeLine(value, 2048))
		}
	}
	if x.Ending == nil {
		line("Ending", x.Pattern)
		line("Now", x.Now)
		return
	}
	e, reason := *x.Ending, string(x.Ending.Reason)
	if e.Cause != "" {
		reason += " (" + string(e.Cause) + ")"
	}
	reason += ","
	if e.Reason == exitcode.Unreported {
		reason += " noticed"
	}
	line("Ending", fmt.Sprintf("%s: %s %s (%s)", e.Program, reason, r.ago(e.EndedAt), e.EndedAt.UTC().Format(time.RFC3339)))
	line("Evidence", x.evidence)
	line("It said", e.Quote)
	line("Pattern", x.Pattern)
	line("Now", x.Now)
	line("Next", x.Next)
	if len(x.LastLines) > 0 {
		fmt.Fprintln(out, "\nThe last lines of that failure:")
	}
	for _, output := range x.LastLines {
		fmt.Fprintln(out, "  "+text.SafeLine(output, 4096))
	}
}

// lastRelevantEnding returns the last ending, but skips those of programs that were stopped only because another had ended.
func (r report) lastRelevantEnding() (model.EndingRecord, bool) {
	endings := r.history.Endings
	if len(endings) == 0 {
		return model.EndingRecord{}, false
	}
	for _, record := range slices.Backward(endings) {
		if !record.Bystander {
			return record, true
		}
	}
	return endings[len(endings)-1], true
}

// describeFailures summarises recent failures, as in "4 failures in 10 minutes, none became ready".
func (r report) describeFailures(failures []model.EndingRecord) string {
	neverReady, byReason := 0, map[exitcode.Reason]int{}
	for _, record := range failures {
		byReason[record.Reason]++
		if record.NeverReady {
			neverReady++
		}
	}
	switch {
	case len(failures) == 0:
		return "no failure in the last 24 hours"
	case len(failures) == 1 && neverReady == 1:
		return "1 failure in the last 24 hours, before it became ready"
	case len(failures) == 1:
		return "1 failure in the last 24 hours"
	}
	span := r.now.Sub(failures[0].EndedAt)
	period := text.Count(max(1, int(math.Ceil(span.Minutes()))), "minute")
	if span > 2*time.Hour {
		period = text.Count(int(math.Ceil(span.Hours())), "hour")
	}
	summary := fmt.Sprintf("%d failures in %s", len(failures), period)
	if len(failures) == model.MaxEndings {
		summary = "at least " + summary
	}
	var counts []string
	for _, reason := range exitcode.Reasons() {
		if n := byReason[reason]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, reason))
		}
	}
	if len(counts) > 1 {
		summary += " (" + strings.Join(counts, ", ") + ")"
	}
	if neverReady == len(failures) {
		summary += ", none became ready"
	} else if neverReady > 0 {
		summary += fmt.Sprintf(", %d before it became ready", neverReady)
	}
	return summary
}

// liveProgram returns the running candor's status of the named program, or of its first program if none has that name.
func (r report) liveProgram(name string) (p model.ProgramStatus, ok bool) {
	if r.live == nil || len(r.live.Programs) == 0 {
		return p, false
	}
	i := slices.IndexFunc(r.live.Programs, func(p model.ProgramStatus) bool { return p.Name == name })
	return r.live.Programs[max(0, i)], true
}

// describeProgram says in a few words how a program is doing now.
func (r report) describeProgram(program string) string {
	switch p, ok := r.liveProgram(program); {
	case !ok:
		return r.whyNoLiveStatus()
	case p.State == model.Running && p.NotLive != "":
		return fmt.Sprintf("%s is failing liveness (%s)", p.Name, p.NotLive)
	case p.Ready:
		return fmt.Sprintf("%s is ready, and has run for %s", p.Name, text.Duration(r.now.Sub(p.StartedAt)))
	default:
		return fmt.Sprintf("%s is not ready (%s)", p.Name, p.NotReady)
	}
}
