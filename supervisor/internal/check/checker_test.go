package check

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

// report is a result, and how long after the start it came.
type report struct {
	at     time.Duration
	result model.CheckResult
}

// runFor runs a program's one check, and returns its reports.
func runFor(t *testing.T, d time.Duration, c *Checker, kind model.CheckKind) (reports []report) {
	c.Program = &model.Program{
		Checks: []model.Check{{Kind: kind}}, CheckInterval: 5 * time.Second, CheckTimeout: 3 * time.Second,
		Data: model.DataGuard{Dir: "/data", DiskTimeout: time.Second},
	}
	start := time.Now()
	c.Report = func(_ int, result model.CheckResult) { reports = append(reports, report{time.Since(start), result}) }
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	c.Start(ctx)
	<-ctx.Done()
	synctest.Wait()
	return reports
}

func TestAttemptsComeQuicklyUntilTheProgramIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := make(chan struct{})
		time.AfterFunc(3*time.Second, func() { close(ready) })
		c := &Checker{Ready: ready, Exec: func(context.Context, []string) error { return nil }}
		var times []int64
		for _, r := range runFor(t, 14*time.Second, c, model.ExecCheck) {
			times = append(times, r.at.Milliseconds())
			require.Equal(t, model.Serving, r.result.State)
		}
		require.Equal(t, []int64{50, 150, 350, 750, 1550, 2550, 3000, 8000, 13000}, times)
	})
}

func TestAnAttemptGivesItsOwnAccountOfATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Checker{Exec: func(ctx context.Context, _ []string) error {
			<-ctx.Done()
			return errors.New("too slow")
		}}
		require.Equal(t, []report{{firstDelay + 3*time.Second, model.CheckResult{Detail: "too slow", TimedOut: true}}}, runFor(t, 4*time.Second, c, model.ExecCheck))
	})
}

func TestAStuckAttemptFailsAgainAndAgainAndHoldsBackTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts, thaw := 0, make(chan struct{})
		defer close(thaw)
		c := &Checker{TryWrite: func() model.CheckResult {
			attempts++
			<-thaw
			return model.CheckResult{State: model.Serving}
		}}
		reports := runFor(t, time.Minute, c, model.DiskCheck)
		require.Equal(t, 1, attempts)
		require.Greater(t, len(reports), 20)
		for _, r := range reports {
			require.Equal(t, model.NoAnswer, r.result.State)
			require.Contains(t, r.result.Detail, "fsync in /data has not finished in 1s")
		}
	})
}
