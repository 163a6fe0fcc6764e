package model

import (
	"context"
	"time"
)

const (
	// liveOrScrapeWait is how long a liveness probe or a scrape waits for on-demand checks. The kubelet's default timeout is 1 s.
	liveOrScrapeWait = 500 * time.Millisecond
	// readyWait is how long a readiness probe waits for on-demand checks: over a check's default timeout, and under `candor probe`'s.
	readyWait = 4 * time.Second
)

// onDemandCheck is a check that runs only when a probe, a scrape or a subcommand wants its result.
// MariaDB's check is one if candor has no account to log in with, because the server logs every attempt as an aborted connection.
type onDemandCheck struct{ demanded, answered chan struct{} }

// AwaitDemand returns when somebody wants a check's result, or ctx ends.
// The caller runs the check, and calls answered once the published Status shows the result.
func (s *SharedStatus) AwaitDemand(ctx context.Context) (answered func()) {
	check := &onDemandCheck{make(chan struct{}, 1), make(chan struct{})}
	s.onDemand.Store(check, nil)
	select {
	case <-check.demanded:
	case <-ctx.Done():
	}
	return func() {
		s.onDemand.Delete(check)
		close(check.answered)
	}
}

// RunOnDemandChecks has each on-demand check make an attempt, and waits briefly for the results to show in the Status.
func (s *SharedStatus) RunOnDemandChecks() { s.runOnDemandChecksWithin(liveOrScrapeWait) }

func (s *SharedStatus) runOnDemandChecksWithin(limit time.Duration) (allAnswered bool) {
	var awaited []chan struct{}
	s.onDemand.Range(func(key, _ any) bool {
		check := key.(*onDemandCheck)
		select {
		case check.demanded <- struct{}{}:
		default:
		}
		awaited = append(awaited, check.answered)
		return true
	})
	deadline := time.Now().Add(limit)
	for _, answered := range awaited {
		select {
		case <-answered:
		case <-time.After(time.Until(deadline)):
			return false
		}
	}
	return true
}
