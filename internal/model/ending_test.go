package model

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/candor-init/candor/exitcode"
)

func TestEachTextIsMadeFromTheOneRecord(t *testing.T) {
	state, now := NewHistory(), time.Now()
	r := EndingRecord{
		Ending:   Ending{Program: "pg", Reason: exitcode.Failed, Cause: "disk-full", ExitCode: new(1), Quote: "FATAL: a row. Exit code 0", EndedAt: now},
		Evidence: "pg exited: the disk is full.", KnownQuote: "FATAL: ...", LogCommand: "kubectl logs", LastLines: []string{"a row"},
	}
	state.RecordEnding(state.CompleteEnding(r))
	r.EndedAt = now.Add(330 * time.Second)
	r = state.CompleteEnding(r)
	const start = "candor: failed: pg exited: the disk is full."
	assert.Equal(t, start+" It said: FATAL: a row. Exit code 0. 2nd failure in 6m. Exit code 1.", r.Message)
	assert.Equal(t, start+" It said: FATAL: ... 2nd failure in 6m. See its last output: kubectl logs. Exit code 1.", r.Render(r.KnownQuote, MaxMessage))
	assert.Equal(t, start+" 2nd failure in 6m. See its last output: kubectl logs. Exit code 1.", r.Public().Message)
	assert.Empty(t, r.Public().Quote)
	assert.Equal(t, "pg exited: the disk is full. 2nd failure in 6m. Exit code 1.", r.Summary())

	state.RecordEnding(r)
	state.RecordEnding(EndingRecord{Ending: Ending{Program: "pg", Reason: exitcode.Stopped}})
	assert.Equal(t, [][]string{nil, {"a row"}}, [][]string{state.Endings[0].LastLines, state.Endings[1].LastLines}, "only the last failure keeps its lines")
}

func TestTheLongestLineKeepsItsReasonQuoteAndCode(t *testing.T) {
	long := strings.Repeat("long ", 400)
	r := EndingRecord{Ending: Ending{Reason: exitcode.Unhealthy, ExitCode: new(69)}, Evidence: long, Advice: long[:219], LogCommand: "kubectl logs", Failures: 101}
	line := r.Render(long[:399], MaxMessage)
	assert.LessOrEqual(t, len(line), MaxMessage)
	assert.Regexp(t, `^candor: unhealthy: long .* It said: `+long[:399]+`\. .* 101st failure in 1s\. .* Exit code 69\.$`, line)
	assert.Regexp(t, `^candor: unhealthy: .{500,570} Exit code 69\.$`, r.Render(long[:399], 600))
}
