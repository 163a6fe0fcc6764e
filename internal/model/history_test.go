package model

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
)

func ending(reason exitcode.Reason) EndingRecord {
	return EndingRecord{Ending: Ending{Program: "db", Reason: reason}}
}

func TestOnlyAStartAfterAFailureIsAContainerRestart(t *testing.T) {
	for _, reason := range exitcode.Reasons() {
		state, want := NewHistory(), uint64(1)
		if reason == exitcode.Stopped || reason == exitcode.Completed {
			want = 0
		}
		state.CountIfRestart("db", true)
		state.RecordEnding(ending(reason))
		state.CountIfRestart("db", true)
		require.Equal(t, want, state.Programs["db"].ContainerRestarts, reason)
		require.Equal(t, want, state.Programs["db"].ConsecutiveFailures, reason)
		require.Zero(t, state.Programs["db"].ProcessRestarts)
	}
}

func TestContinueEqualsHavingLoadedInTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	live := func(states ...*History) {
		for range random.IntN(1 << random.IntN(9)) {
			reason := exitcode.Reasons()[random.IntN(12)]
			for _, s := range states {
				s.RecordEnding(ending(reason))
				s.CountIfRestart("db", false)
				s.SetData("/data", DataFilled)
				s.OOMKills++
			}
		}
	}
	for range 200 {
		inTime, late, recent := NewHistory(), NewHistory(), NewHistory()
		live(inTime, late)
		live(inTime, recent)
		late.Merge(recent)
		require.Equal(t, inTime, late)
	}
}

func TestNoEvidenceGivesNoCause(t *testing.T) {
	state := NewHistory()
	state.Container = &OpenContainer{Programs: []OpenRun{{Name: "db"}}}
	require.Equal(t, UnknownCause, state.RecordUnreported(time.Now(), NodeEvidence{"boot", 9})[0].Cause)
	require.Zero(t, state.OOMKills)
	require.Empty(t, state.RecordUnreported(time.Now(), NodeEvidence{}), "a mark is closed once")
}
