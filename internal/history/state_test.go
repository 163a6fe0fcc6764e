package history

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
)

func ending(reason exitcode.Reason) Record {
	return Record{Ending: Ending{Program: "db", Reason: reason}}
}

func TestOnlyAStartAfterAFailureIsAContainerRestart(t *testing.T) {
	for _, reason := range exitcode.Reasons() {
		state, want := New(), uint64(1)
		if reason == exitcode.Stopped || reason == exitcode.Completed {
			want = 0
		}
		state.Started("db", true)
		state.Ended(ending(reason))
		state.Started("db", true)
		require.Equal(t, want, state.Programs["db"].ContainerRestarts, reason)
		require.Equal(t, want, state.Programs["db"].ConsecutiveFailures, reason)
		require.Zero(t, state.Programs["db"].ProcessRestarts)
	}
}

func TestLaterChangesLeaveACloneAlone(t *testing.T) {
	state, err := decode(fixture(t))
	require.NoError(t, err)
	clone := state.Clone()
	state.CloseContainer(time.Now(), Node{})
	state.Started("postgres", false)
	state.SetData("/data/pg", NoData)
	original, _ := decode(fixture(t))
	require.Equal(t, original, clone)
}

func TestContinueEqualsHavingLoadedInTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	live := func(states ...*State) {
		for range random.IntN(1 << random.IntN(9)) {
			reason := exitcode.Reasons()[random.IntN(12)]
			for _, s := range states {
				s.Ended(ending(reason))
				s.Started("db", false)
				s.SetData("/data", Filled)
				s.OOMKills++
			}
		}
	}
	for range 200 {
		inTime, late, recent := New(), New(), New()
		live(inTime, late)
		live(inTime, recent)
		late.Continue(recent)
		require.Equal(t, inTime, late)
	}
}

func TestNoEvidenceGivesNoCause(t *testing.T) {
	state := New()
	state.Container = &Container{Programs: []Open{{Name: "db"}}}
	require.Equal(t, UnknownCause, state.CloseContainer(time.Now(), Node{"boot", 9})[0].Cause)
	require.Zero(t, state.OOMKills)
	require.Empty(t, state.CloseContainer(time.Now(), Node{}), "a mark is closed once")
}
