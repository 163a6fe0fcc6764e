package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// report is what is known.
type report struct {
	Live    *model.Status // nil if no candor is running
	History *model.History
	Now     time.Time
	Colour  bool
	// Kubernetes says which tools the advice should name.
	Kubernetes bool
}

// Status returns the live status or, failing that, the programs that the history knows.
func (s report) Status() *model.Status {
	if s.Live != nil {
		return s.Live
	}
	programs := map[string]model.ProgramStatus{}
	for name := range s.History.Programs {
		programs[name] = model.ProgramStatus{State: model.Exited, NotLive: s.absence()}
	}
	if run := s.History.Container; run != nil {
		for _, open := range run.Programs {
			p := model.ProgramStatus{Main: true, State: model.Running, StartedAt: open.StartedAt}
			if !run.StoppingAt.IsZero() {
				p.State = model.Stopping
			} else if open.NeverReady {
				p.State = model.Starting
			}
			programs[open.Name] = p
		}
	}
	snapshot := &model.Status{Programs: []model.ProgramStatus{}, StatePersistent: true}
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		p := programs[name]
		p.Name, p.Detail, p.NotReady = name, s.absence(), s.absence()
		if last := s.History.Programs[name].Last; last != nil {
			p.LastExit = &last.Ending
		}
		snapshot.Programs = append(snapshot.Programs, p)
	}
	return snapshot
}

// absence says why there is no live status. A saved history with an open container belongs to a candor that holds the lock.
func (s report) absence() string {
	if s.History.Container != nil {
		return "a candor is using this state directory, but cannot be asked from here"
	}
	return "no candor is running on this state directory"
}

// WriteStatus prints a table of programs, and one of checks if there are any.
func (s report) WriteStatus(out io.Writer) {
	var programs, checks []tableRow
	for _, p := range s.Status().Programs {
		pid, uptime, last, tone := "-", "-", "-", unsure
		if p.PID != 0 {
			pid, uptime = strconv.Itoa(p.PID), text.Duration(s.Now.Sub(p.StartedAt))
		}
		if p.LastExit != nil {
			last = fmt.Sprintf("%s, %s", p.LastExit.Reason, s.ago(p.LastExit.EndedAt))
		}
		if p.NotLive != "" || p.State == model.Backoff {
			tone = bad
		} else if p.Ready {
			tone = good
		}
		ready, live, main, restarts := "-", "-", "-", "-"
		if s.Live != nil {
			ready, live, main, restarts = yesNo(p.Ready), yesNo(p.NotLive == ""), yesNo(p.Main), strconv.Itoa(p.Restarts)
		}
		programs = append(programs, tableRow{[]string{
			p.Name, string(p.State), ready, live, main, pid, uptime, restarts, last, cmp.Or(p.Detail, p.NotLive),
		}, tone})
		for _, c := range p.Checks {
			result, tone := "failing", bad
			if c.Up {
				result, tone = "passing", good
			} else if c.Detail == "" || p.PID == 0 {
				result, tone = "waiting", unsure
			}
			checks = append(checks, tableRow{[]string{c.Name, result, string(c.Probe), p.Name, c.Detail}, tone})
		}
	}
	if programs == nil {
		fmt.Fprintln(out, "The history knows no program, and "+s.absence()+".")
		return
	}
	table(out, s.Colour, []string{"PROGRAM", "STATE", "READY", "LIVE", "MAIN", "PID", "UP", "RESTARTS", "LAST ENDING", "DETAIL"}, programs)
	if checks != nil {
		fmt.Fprintln(out)
		table(out, s.Colour, []string{"CHECK", "RESULT", "PROBE", "PROGRAM", "DETAIL"}, checks)
	}
}

// Endings returns the history, oldest first.
func (s report) Endings() []model.Ending {
	endings := []model.Ending{}
	for _, record := range s.History.Endings {
		endings = append(endings, record.Ending)
	}
	return endings
}

// WriteHistory prints a table of endings, oldest first.
func (s report) WriteHistory(out io.Writer) {
	var rows []tableRow
	for _, e := range s.Endings() {
		code, ran, tone := "-", "-", good
		if e.ExitCode != nil {
			code, ran = strconv.Itoa(*e.ExitCode), text.Duration(e.EndedAt.Sub(e.StartedAt))
		}
		if e.Reason.Failure() {
			tone = bad
		}
		rows = append(rows, tableRow{[]string{
			e.EndedAt.UTC().Format(time.RFC3339), string(e.Reason), e.Program, code, cmp.Or(e.Signal, "-"), cmp.Or(string(e.Cause), "-"), ran,
		}, tone})
	}
	if rows == nil {
		fmt.Fprintln(out, s.nothingRecorded())
		return
	}
	table(out, s.Colour, []string{"ENDED", "REASON", "PROGRAM", "CODE", "SIGNAL", "CAUSE", "RAN"}, rows)
}

func (s report) nothingRecorded() string {
	if s.Live != nil && !s.Live.StatePersistent {
		return "No ending is recorded, but the history is not being saved, so earlier containers would not show. Mount a volume for --state-dir."
	}
	return "No ending is recorded."
}

func (s report) ago(t time.Time) string {
	if elapsed := s.Now.Sub(t); elapsed >= time.Second {
		return text.Duration(elapsed.Truncate(time.Second)) + " ago"
	}
	return "just now"
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// OLD PACKAGE COMMENT, to be folded in:
// Package report words the status and the history for the person on call.
