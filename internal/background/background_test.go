package background

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheLatestWriteWaitsBehindOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var latest LatestWriter
		var written []int
		thaw := make(chan struct{})
		latest.Submit(func() { <-thaw })
		synctest.Wait()
		for n := range 100 {
			latest.Submit(func() { written = append(written, n) })
		}
		require.False(t, WaitClosed(latest.Idle(), time.Hour))
		close(thaw)
		synctest.Wait()
		require.True(t, WaitClosed(latest.Idle(), time.Hour))
		require.Equal(t, []int{99}, written)
	})
}

func TestAPanicIsReportedAndTheNextWriteIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []any
		latest := LatestWriter{Runner: Runner{OnPanic: func(fault any) { seen = append(seen, fault) }}}
		latest.Submit(func() { panic("bug") })
		synctest.Wait()
		latest.Submit(func() { seen = append(seen, "written") })
		synctest.Wait()
		require.Equal(t, []any{"bug", "written"}, seen)
	})
}
