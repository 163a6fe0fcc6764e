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

// explanation is what `candor why --json` prints.
type explanation struct {
	Ending  *model.Ending `json:"ending"` // null if there is none
	Pattern string        `json:"pattern"`
	Now     string        `json:"now"`
	Next    string        `json:"next"`
	// LastLines is the end of the output of that program's last failure.
	LastLines []string `json:"last_lines,omitempty"`

	summary string
}

// Explanation explains the last ending.
func (s report) Explanation() explanation {
	record, ok := s.lastThatMatters()
	if !ok {
		return explanation{Pattern: s.nothingRecorded(), Now: s.present("")}
	}
	failures := s.History.RecentFailures(record.Program, s.Now)
	x := explanation{Ending: &record.Ending, Pattern: s.pattern(failures), Now: s.present(record.Program), Next: s.advice(record), LastLines: record.LastLines, summary: record.Summary()}
	if n := len(failures); n > 0 && !record.Reason.Failure() {
		last := failures[n-1]
		x.Next = fmt.Sprintf("This ending was clean, but one %s was not: %s: %s%s", s.ago(last.EndedAt), last.Reason, last.Summary(), model.QuoteSentence(last.Quote))
		x.LastLines = last.LastLines
	}
	return x
}

// WriteWhy prints the explanation as a few lines.
func (s report) WriteWhy(out io.Writer) {
	x := s.Explanation()
	line := func(label, s string) {
		if s != "" {
			fmt.Fprintf(out, "%-10s%s\n", label+":", text.Line(s, 2048))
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
	line("Ending", fmt.Sprintf("%s: %s %s (%s)", e.Program, reason, s.ago(e.EndedAt), e.EndedAt.UTC().Format(time.RFC3339)))
	line("Evidence", x.summary)
	line("It said", e.Quote)
	line("Pattern", x.Pattern)
	line("Now", x.Now)
	line("Next", x.Next)
	if len(x.LastLines) > 0 {
		fmt.Fprintln(out, "\nThe last lines of that failure:")
	}
	for _, s := range x.LastLines {
		fmt.Fprintln(out, "  "+text.Line(s, 4096))
	}
}

// lastThatMatters looks past the programs that were stopped only because another had ended.
func (s report) lastThatMatters() (model.EndingRecord, bool) {
	endings := s.History.Endings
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

func (s report) pattern(failures []model.EndingRecord) string {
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
	span := s.Now.Sub(failures[0].EndedAt)
	period := text.Count(max(1, int(math.Ceil(span.Minutes()))), "minute")
	if span > 2*time.Hour {
		period = text.Count(int(math.Ceil(span.Hours())), "hour")
	}
	text := fmt.Sprintf("%d failures in %s", len(failures), period)
	if len(failures) == model.MaxEndings {
		text = "at least " + text
	}
	var counts []string
	for _, reason := range exitcode.Reasons() {
		if n := byReason[reason]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, reason))
		}
	}
	if len(counts) > 1 {
		text += " (" + strings.Join(counts, ", ") + ")"
	}
	if neverReady == len(failures) {
		text += ", none became ready"
	} else if neverReady > 0 {
		text += fmt.Sprintf(", %d before it became ready", neverReady)
	}
	return text
}

// program returns the named program of the live status, or else the first.
func (s report) program(name string) (p model.ProgramStatus, ok bool) {
	if s.Live == nil || len(s.Live.Programs) == 0 {
		return p, false
	}
	return s.Live.Programs[max(0, slices.IndexFunc(s.Live.Programs, func(p model.ProgramStatus) bool { return p.Name == name }))], true
}

func (s report) present(program string) string {
	switch p, ok := s.program(program); {
	case !ok:
		return s.absence()
	case p.State == model.Running && p.NotLive != "":
		return fmt.Sprintf("%s is failing liveness (%s)", p.Name, p.NotLive)
	case p.Ready:
		return fmt.Sprintf("%s is ready, and has run for %s", p.Name, text.Duration(s.Now.Sub(p.StartedAt)))
	default:
		return fmt.Sprintf("%s is not ready (%s)", p.Name, p.NotReady)
	}
}
