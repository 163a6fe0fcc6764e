package nesting

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/status"
)

// calls is a Recorder that lists what it was told.
type calls []string

func (c *calls) Started(s history.Start) {
	*c = append(*c, fmt.Sprintf("started %s first=%t", s.Open.Name, s.First))
}
func (c *calls) Ready(name string)   { *c = append(*c, "ready "+name) }
func (c *calls) Ended(e history.End) { *c = append(*c, "ended "+e.Record.Program) }
func (c *calls) Release(name string) { *c = append(*c, "release "+name) }
func (c *calls) Reopen(name string)  { *c = append(*c, "reopen "+name) }

// overTheLink returns what the outer candor hears.
func overTheLink(verdict exitcode.Ending, before ...Report) (heard []Report) {
	innerEnd, outerEnd := net.Pipe()
	go func() {
		defer outerEnd.Close()
		Listen(outerEnd, func(report Report) { heard = append(heard, report) })
	}()
	outer := reportTo(innerEnd)
	for _, report := range before {
		outer.Report(report)
	}
	outer.Finish(verdict)
	return heard
}

func TestTheOuterCandorRecordsTheInnerOnesPrograms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inner Inner
		var recorded calls
		start := Report{Started: &history.Start{Open: history.Open{Name: "db"}, Main: true, First: true}}
		end := Report{Ended: &history.End{Record: history.Record{Ending: history.Ending{Program: "db"}}}}
		for range 2 {
			inner.Join(7, "entry")
			for _, report := range overTheLink(exitcode.Ending{}, start, Report{Programs: []status.Program{{Name: "db", Ready: true}}}, end) {
				inner.Hear(report, &recorded)
			}
			inner.Leave()
		}
		require.Equal(t, calls{
			"release entry", "started db first=true", "ready db", "ended db",
			"release entry", "started db first=false", "ready db", "ended db",
		}, recorded)
	})
}

func TestAVerdictMatchesTheSameListsOnBothSidesOfTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, facts := range []exitcode.Facts{
			{Status: exitcode.Status{Code: 3}},
			{Server: true},
			{Status: exitcode.Status{Signal: syscall.SIGSEGV}},
			{Cause: exitcode.Unhealthy},
		} {
			sent := exitcode.Policy{}.Decide(facts)
			heard := *overTheLink(sent)[0].Verdict
			for _, text := range []string{"0", "3", "69", "70", "SEGV", "failed"} {
				list, err := exitcode.ParseList(text)
				require.NoError(t, err)
				require.Equal(t, list.Matches(sent), list.Matches(heard), "%s against %s", sent.Message, text)
			}
		}
	})
}

func TestTheFirstReleasesVerdictIsUnderstood(t *testing.T) {
	var heard []Report
	Listen(strings.NewReader(`{"verdict":{"Reason":"failed","Code":3,"Signal":0,"Message":"candor: failed: db"}}`), func(r Report) { heard = append(heard, r) })
	require.Equal(t, []Report{{Verdict: &exitcode.Ending{Reason: exitcode.Failed, Code: 3, Message: "candor: failed: db"}}}, heard)
}

func TestAnOuterCandorThatDoesNotListenDelaysOnlyTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		innerEnd, outerEnd := net.Pipe()
		defer outerEnd.Close()
		outer, start := reportTo(innerEnd), time.Now()
		for range 10000 {
			outer.Publish([]status.Program{{Name: "db"}})
			outer.Report(Report{Started: &history.Start{}})
		}
		require.Zero(t, time.Since(start))
		outer.Finish(exitcode.Ending{})
		require.Equal(t, finishTimeout, time.Since(start))
	})
}
