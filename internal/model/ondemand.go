package model

import (
	"context"
	"time"
)

const (
	// liveOrScrapeWait is how long a liveness probe or a Prometheus scrape waits for the results of on-demand checks (see
	// onDemandCheck). It stays under 1 s, the kubelet's default timeout for a probe.
	liveOrScrapeWait = 500 * time.Millisecond
	// readyWait is how long a readiness probe waits for on-demand checks. It is longer than the default timeout of one check, so that
	// the check can finish, and shorter than the time for which the command `candor probe` waits for the answer.
	readyWait = 4 * time.Second
)

// onDemandCheck is a health check that runs not on a timer, but only when a Kubernetes probe, a Prometheus scrape or a candor subcommand
// wants its result. MariaDB's check runs this way if candor has no account to log in with, because the server then logs every attempt as
// an aborted connection.
type onDemandCheck struct{ demanded, answered chan struct{} }

// AwaitDemand registers an on-demand check, and blocks until its result is wanted or ctx ends. The caller then runs the check, and calls
// answered once s.Latest, the Status that probes read, shows the result.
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
