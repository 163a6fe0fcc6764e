package main

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ended(reason exitcode.Reason, ago time.Duration) model.EndingRecord {
	return model.EndingRecord{Ending: model.Ending{
		Program: "db", Reason: reason, ExitCode: new(1), StartedAt: now.Add(-ago - time.Minute), EndedAt: now.Add(-ago),
		Message: "candor: " + string(reason) + ": db ended.",
	}}
}

func source(records ...model.EndingRecord) report {
	state := model.NewHistory()
	for _, record := range records {
		state.RecordEnding(record)
	}
	return report{history: state, now: now}
}

func (s report) with(programs ...model.ProgramStatus) report {
	s.live = &model.Status{Programs: programs, StatePersistent: true}
	return s
}

func written(write func(io.Writer)) string {
	var out strings.Builder
	write(&out)
	return out.String()
}

func TestPattern(t *testing.T) {
	unready := ended(exitcode.Failed, 10*time.Minute)
	unready.NeverReady = true
	var many []model.EndingRecord
	for range 150 {
		many = append(many, ended(exitcode.OOM, time.Second))
	}
	for want, records := range map[string][]model.EndingRecord{
		"no failure in the last 24 hours":                                   {ended(exitcode.OOM, 25*time.Hour)},
		"1 failure in the last 24 hours":                                    {ended(exitcode.Stopped, time.Hour), ended(exitcode.OOM, 0)},
		"1 failure in the last 24 hours, before it became ready":            {unready},
		"4 failures in 10 minutes, none became ready":                       {unready, unready, unready, unready},
		"2 failures in 5 hours (1 failed, 1 oom), 1 before it became ready": {ended(exitcode.OOM, 5*time.Hour), unready},
		"at least 100 failures in 1 minute":                                 many,
	} {
		require.Equal(t, want, source(records...).explain().Pattern)
	}
}

func TestEachFailureHasAdviceOfItsOwn(t *testing.T) {
	seen := map[string]exitcode.Reason{}
	for _, reason := range exitcode.Reasons() {
		if next := source(ended(reason, 0)).explain().Next; reason.Failure() && reason != exitcode.Signaled {
			require.NotContains(t, seen, next, reason)
			seen[next] = reason
		}
	}
}

func TestWhyLooksPastBystanders(t *testing.T) {
	helper := ended(exitcode.Stopped, 0)
	helper.Program, helper.Bystander = "exporter", true
	require.Equal(t, exitcode.OOM, source(ended(exitcode.OOM, 0), helper).explain().Ending.Reason)
	require.Equal(t, "exporter", source(helper).explain().Ending.Program)
}

func TestACleanEndingDoesNotHideARecentFailure(t *testing.T) {
	require.Equal(t, "This ending was clean, but one 5m ago was not: oom: db ended.",
		source(ended(exitcode.OOM, 5*time.Minute), ended(exitcode.Stopped, 0)).explain().Next)
	require.Contains(t, source(ended(exitcode.Stopped, 0)).explain().Next, "Nothing")
}

func TestNow(t *testing.T) {
	for want, p := range map[string]model.ProgramStatus{
		"db is ready, and has run for 1h":    {State: model.Running, Ready: true, StartedAt: now.Add(-time.Hour)},
		"db is failing liveness (tcp: gone)": {State: model.Running, Ready: true, NotLive: "tcp: gone"},
		"db is not ready (held)":             {State: model.Held, NotReady: "held"},
	} {
		p.Name = "db"
		require.Equal(t, want, source(ended(exitcode.OOM, 0)).with(model.ProgramStatus{Name: "other"}, p).explain().Now)
	}
}

func TestStatusTable(t *testing.T) {
	s := source().with(model.ProgramStatus{
		Name: "db", Main: true, State: model.Running, Ready: true, NotLive: "tcp: gone", PID: 7, StartedAt: now.Add(-time.Hour),
		Checks: []model.CheckStatus{{Probe: model.LiveProbe, Name: "tcp", Detail: "gone"}, {Probe: model.ReadyProbe, Name: "notify", Up: true}},
	}, model.ProgramStatus{
		Name: "exportér", State: model.Backoff, Restarts: 2, LastExit: new(ended(exitcode.Failed, time.Minute).Ending),
		Checks: []model.CheckStatus{{Probe: model.ReadyProbe, Name: "notify"}},
	})
	plain := written(s.writeStatus)
	require.Equal(t, `PROGRAM   STATE    READY  LIVE  MAIN  PID  UP  RESTARTS  LAST ENDING     DETAIL
db        running  yes    no    yes   7    1h  0         -               tcp: gone
exportér  backoff  no     yes   no    -    -   2         failed, 1m ago

CHECK   RESULT   PROBE  PROGRAM   DETAIL
tcp     failing  live   db        gone
notify  passing  ready  db
notify  waiting  ready  exportér
`, plain)
	s.colour = true
	coloured := written(s.writeStatus)
	require.Contains(t, coloured, "\x1b[31mrunning", "failing liveness outweighs being ready")
	require.Equal(t, plain, regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, ""))
}

func TestSavedTextCannotControlTheTerminal(t *testing.T) {
	record := ended(exitcode.Failed, 0)
	record.Program, record.Message = "d\x1b[2Jb", "one\ntwo\x1b[2J"
	s := source(record)
	require.NotContains(t, written(s.writeWhy)+written(s.writeStatus)+written(s.writeHistory), "\x1b")
}
