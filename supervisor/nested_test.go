package supervisor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// calls is an nestedRecorder that lists what it was told.
type calls []string

func (c *calls) RecordStart(s model.ProgramStart) {
	*c = append(*c, fmt.Sprintf("started %s first=%t", s.Open.Name, s.First))
}

func (c *calls) RecordReady(name string) { *c = append(*c, "ready "+name) }

func (c *calls) RecordEnding(e model.ProgramEnd) { *c = append(*c, "ended "+e.Record.Program) }

func (c *calls) UnlistAsRunning(name string) { *c = append(*c, "release "+name) }

func (c *calls) RelistAsRunning(name string) { *c = append(*c, "reopen "+name) }

func TestTheOuterCandorRecordsTheNestedOnesPrograms(t *testing.T) {
	var nested nestedCandor
	var recorded calls
	start := control.Report{Started: &model.ProgramStart{Open: model.OpenRun{Name: "db"}, Main: true, First: true}}
	end := control.Report{Ended: &model.ProgramEnd{Record: model.EndingRecord{Ending: model.Ending{Program: "db"}}}}
	for range 2 {
		nested.join(7, "entry")
		for _, report := range []control.Report{start, {Programs: []model.ProgramStatus{{Name: "db", Ready: true}}}, end, {FinalEnding: &exitcode.Ending{}}} {
			nested.applyReport(report, &recorded)
		}
		nested.leave()
	}
	require.Equal(t, calls{
		"release entry", "started db first=true", "ready db", "ended db",
		"release entry", "started db first=false", "ready db", "ended db",
	}, recorded)
}
