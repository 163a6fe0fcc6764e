package supervisor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// calls is an innerRecorder that lists what it was told.
type calls []string

func (c *calls) Started(s model.ProgramStart) {
	*c = append(*c, fmt.Sprintf("started %s first=%t", s.Open.Name, s.First))
}

func (c *calls) Ready(name string) { *c = append(*c, "ready "+name) }

func (c *calls) Ended(e model.ProgramEnd) { *c = append(*c, "ended "+e.Record.Program) }

func (c *calls) CloseRun(name string) { *c = append(*c, "release "+name) }

func (c *calls) ReopenRun(name string) { *c = append(*c, "reopen "+name) }

func TestTheOuterCandorRecordsTheInnerOnesPrograms(t *testing.T) {
	var inner innerCandor
	var recorded calls
	start := control.Report{Started: &model.ProgramStart{Open: model.OpenRun{Name: "db"}, Main: true, First: true}}
	end := control.Report{Ended: &model.ProgramEnd{Record: model.EndingRecord{Ending: model.Ending{Program: "db"}}}}
	for range 2 {
		inner.join(7, "entry")
		for _, report := range []control.Report{start, {Programs: []model.ProgramStatus{{Name: "db", Ready: true}}}, end, {Verdict: &exitcode.Ending{}}} {
			inner.applyReport(report, &recorded)
		}
		inner.leave()
	}
	require.Equal(t, calls{
		"release entry", "started db first=true", "ready db", "ended db",
		"release entry", "started db first=false", "ready db", "ended db",
	}, recorded)
}
