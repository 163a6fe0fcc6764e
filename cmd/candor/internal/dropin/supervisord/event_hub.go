package supervisord

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/text"
)

// event is something that listeners may be told.
type event struct {
	Type    conf.EventType
	Payload string
	// Failure is set if the event tells of a program's failure.
	Failure *exitcode.Ending
}

// queued is an event with its numbers: among all events that any pool took, and within its pool.
type queued struct {
	event
	serial, poolSerial int
}

// eventHub may be used from any goroutine, and none of its methods waits for a listener.
type eventHub struct {
	server string
	warn   func(error)
	runner background.Runner

	mutex   sync.Mutex // guards the pools and their listeners too
	pools   []*eventPool
	serial  int
	ticking bool
}

// newEventHub returns a hub that gives server as its identifier. warn must not block.
func newEventHub(server string, warn func(error), runner background.Runner) *eventHub {
	return &eventHub{server: server, warn: warn, runner: runner}
}

// eventPool is the queue of one [eventlistener:x] section.
type eventPool struct {
	hub  *eventHub
	name string
	conf.Subscription

	listeners   []*eventListener
	queue       []queued
	serial      int
	overflowing bool       // it has dropped events since it was last empty
	changed     *sync.Cond // when a listener may have something to take
}

// AddPool begins to queue events for a section.
func (h *eventHub) AddPool(name string, subscription conf.Subscription) *eventPool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	pool := &eventPool{hub: h, name: name, Subscription: subscription, changed: sync.NewCond(&h.mutex)}
	h.pools = append(h.pools, pool)
	if !h.ticking {
		h.ticking = true
		h.tickAfter(time.Now().Unix())
	}
	return pool
}

// Remove drops the pool with its queue.
func (p *eventPool) Remove() {
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	p.hub.pools = slices.DeleteFunc(p.hub.pools, func(other *eventPool) bool { return other == p })
	for _, l := range p.listeners {
		l.disconnect()
	}
}

// Publish queues an event for each pool that subscribes to it.
func (h *eventHub) Publish(event event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	taken := false
	for _, p := range h.pools {
		if p.Includes(event.Type) {
			p.insert(len(p.queue), queued{event, h.serial, p.serial})
			p.serial++
			taken = true
		}
	}
	if taken {
		h.serial++
	}
}

// insert keeps the queue within buffer_size, by dropping the oldest event.
func (p *eventPool) insert(at int, event queued) {
	p.queue = slices.Insert(p.queue, at, event)
	if len(p.queue) > p.BufferSize {
		p.queue = p.queue[1:]
		if !p.overflowing {
			p.hub.warn(fmt.Errorf("the event listener %s is more than %s behind, so the oldest are dropped; see if it runs, or raise its buffer_size", p.name, text.Count(p.BufferSize, "event")))
		}
		p.overflowing = true
	}
	p.changed.Broadcast()
}

// tickAfter sends the ticks that follow a Unix time. Each falls on a multiple of its period.
func (h *eventHub) tickAfter(last int64) {
	const shortest = 5
	time.AfterFunc(time.Until(time.Unix(last-last%shortest+shortest, 0)), func() {
		now := time.Now().Unix()
		for _, period := range []int64{shortest, 60, 3600} {
			if now/period != last/period {
				h.Publish(event{Type: conf.EventType(fmt.Sprint("TICK_", period)), Payload: fmt.Sprint("when:", now-now%period)})
			}
		}
		h.tickAfter(now)
	})
}
