package control

import (
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// overTheLink returns what the outer candor hears.
func overTheLink(verdict exitcode.Ending, before ...Report) (heard []Report) {
	innerEnd, outerEnd := net.Pipe()
	go func() {
		defer outerEnd.Close()
		ReadReports(outerEnd, func(report Report) { heard = append(heard, report) })
	}()
	outer := startLink(innerEnd, 0)
	for _, report := range before {
		outer.Send(report)
	}
	outer.SendFinalEnding(verdict)
	return heard
}

func TestAVerdictMatchesTheSameListsOnBothSidesOfTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, facts := range []exitcode.Facts{
			{Status: exitcode.Status{Code: 3}},
			{Server: true},
			{Status: exitcode.Status{Signal: syscall.SIGSEGV}},
			{Trigger: exitcode.Unhealthy},
		} {
			sent := exitcode.Policy{}.Decide(facts)
			heard := *overTheLink(sent)[0].FinalEnding
			for _, text := range []string{"0", "3", "69", "70", "SEGV", "failed"} {
				list, err := exitcode.ParseList(text)
				require.NoError(t, err)
				require.Equal(t, list.Matches(sent), list.Matches(heard), "%s against %s", sent.Message, text)
			}
		}
	})
}

func TestAnOuterCandorThatDoesNotListenDelaysOnlyTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		innerEnd, outerEnd := net.Pipe()
		defer outerEnd.Close()
		outer, start := startLink(innerEnd, 0), time.Now()
		for range 10000 {
			outer.SendStates([]model.ProgramStatus{{Name: "db"}})
			outer.Send(Report{Started: &model.ProgramStart{}})
		}
		require.Zero(t, time.Since(start))
		outer.SendFinalEnding(exitcode.Ending{})
		require.Equal(t, finalEndingTimeout, time.Since(start))
	})
}

func TestReportsArriveInOrderWithTheVerdictLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := Report{Started: &model.ProgramStart{Open: model.OpenRun{Name: "db"}, Main: true, First: true}}
		ready := Report{Programs: []model.ProgramStatus{{Name: "db", Ready: true}}}
		end := Report{Ended: &model.ProgramEnd{Record: model.EndingRecord{Ending: model.Ending{Program: "db"}}}}
		require.Equal(t, []Report{start, ready, end, {FinalEnding: &exitcode.Ending{}}}, overTheLink(exitcode.Ending{}, start, ready, end))
	})
}
