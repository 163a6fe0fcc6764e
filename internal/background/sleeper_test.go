package background

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASleeperNeverWakesEarly(t *testing.T) {
	var s PreciseSleeper
	sleep := func() {
		for _, delay := range []time.Duration{5 * time.Millisecond, 0, -time.Second, time.Nanosecond, 10 * time.Millisecond} {
			began := time.Now()
			s.Sleep(delay)
			require.GreaterOrEqual(t, time.Since(began), delay)
		}
	}
	sleep()
	require.NoError(t, s.wait(time.Nanosecond), "it has not fallen back")
	s.Close()
	sleep()
}
