package model

import (
	"context"
	"time"
)

const (
	// briefWait is for those whose answer one more attempt hardly changes. It is well within a kubelet's default timeout.
	briefWait = 500 * time.Millisecond
	// readyWait outlasts an attempt with the default timeout, and not a client of the local socket.
	readyWait = 4 * time.Second
)

// onDemandCheck is a check whose last result is too old to answer from.
type onDemandCheck struct{ asked, over chan struct{} }

// AwaitDemand returns when somebody wants a check's result, or ctx ends.
// Askers then wait until answered is called, which must be after the Snapshot shows that result.
func (s *SharedStatus) AwaitDemand(ctx context.Context) (answered func()) {
	r := &onDemandCheck{make(chan struct{}, 1), make(chan struct{})}
	s.onDemand.Store(r, nil)
	select {
	case <-r.asked:
	case <-ctx.Done():
	}
	return func() {
		s.onDemand.Delete(r)
		close(r.over)
	}
}

// RunOnDemandChecks has each resting check make an attempt, and gives them a moment to show in the Snapshot.
func (s *SharedStatus) RunOnDemandChecks() { s.runOnDemandChecksWithin(briefWait) }

func (s *SharedStatus) runOnDemandChecksWithin(limit time.Duration) (fresh bool) {
	var awaited []chan struct{}
	s.onDemand.Range(func(key, _ any) bool {
		r := key.(*onDemandCheck)
		select {
		case r.asked <- struct{}{}:
		default:
		}
		awaited = append(awaited, r.over)
		return true
	})
	deadline := time.Now().Add(limit)
	for _, over := range awaited {
		select {
		case <-over:
		case <-time.After(time.Until(deadline)):
			return false
		}
	}
	return true
}
