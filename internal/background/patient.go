package background

import (
	"sync"
	"time"
)

// Patient does work that may hang, one piece at a time, so that a hung volume costs one thread however often it is asked.
type Patient struct {
	Runner Runner

	mutex sync.Mutex
	idle  chan struct{} // closed when the last piece of work ended; nil before the first
}

// Within returns the result of work, or else false once the time is up.
func Within[T any](p *Patient, timeout time.Duration, work func() T) (result T, ok bool) {
	deadline := time.Now().Add(timeout)
	done := make(chan struct{})
	for {
		p.mutex.Lock()
		idle := p.idle
		free := idle == nil || IsClosed(idle)
		if free {
			p.idle = done
		}
		p.mutex.Unlock()
		if free {
			break
		}
		if !Await(idle, time.Until(deadline)) {
			return result, false
		}
	}
	var late T // the work may write it long after this function has returned
	p.Runner.Go(func() {
		defer close(done)
		late = work()
	})
	if !Await(done, time.Until(deadline)) {
		return result, false
	}
	return late, true
}
