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

// event is a notification for event listeners, the processes of [eventlistener:x] sections.
type event struct {
	eventType conf.EventType
	payload   string
	failure   *exitcode.Ending // Set if the event reports a program's failure.
	// serial and poolSerial are set by publish. serial counts the events queued for any pool, and poolSerial those of one pool.
	serial, poolSerial int
}

// eventHub queues each event for the pools (one per listener section) that subscribe to it. It may be used from any goroutine.
// Publishing only touches memory: each listener has a goroutine for its pipes, so a slow or dead listener holds up nothing else.
type eventHub struct {
	identifier string      // The value of identifier= in [supervisord], which is sent with each event.
	warn       func(error) // Logs a warning. It is called with mutex held, so it must not block.
	runner     background.Runner

	mutex      sync.Mutex // Guards the fields below, and those of the pools and their listeners.
	pools      []*eventPool
	nextSerial int
	ticking    bool // The timer for TICK events has been started.
}

// eventPool is the queue of one [eventlistener:x] section. Each event goes to one of the section's processes.
type eventPool struct {
	hub  *eventHub
	name string
	conf.Subscription

	listeners   []*eventListener
	queue       []event
	nextSerial  int
	overflowing bool       // Events have been dropped since the queue was last empty.
	changed     *sync.Cond // Broadcast when the queue grows or a listener's state changes.
}

// addPool begins to queue events for a section.
func (h *eventHub) addPool(name string, subscription conf.Subscription) *eventPool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	pool := &eventPool{hub: h, name: name, Subscription: subscription, changed: sync.NewCond(&h.mutex)}
	h.pools = append(h.pools, pool)
	if !h.ticking {
		h.ticking = true
		h.scheduleTicks(time.Now().Unix())
	}
	return pool
}

// remove drops the pool and its queue, and disconnects its listeners.
func (p *eventPool) remove() {
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	p.hub.pools = slices.DeleteFunc(p.hub.pools, func(other *eventPool) bool { return other == p })
	for _, l := range p.listeners {
		l.disconnect()
	}
}

// publish queues an event for each pool that subscribes to it.
func (h *eventHub) publish(e event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	queued := false
	for _, p := range h.pools {
		if p.Includes(e.eventType) {
			e.serial, e.poolSerial = h.nextSerial, p.nextSerial
			p.insert(len(p.queue), e)
			p.nextSerial++
			queued = true
		}
	}
	if queued {
		h.nextSerial++
	}
}

// insert queues an event, and drops the oldest if the queue then exceeds buffer_size. The caller holds the hub's mutex.
func (p *eventPool) insert(at int, e event) {
	p.queue = slices.Insert(p.queue, at, e)
	if len(p.queue) > p.BufferSize {
		p.queue = p.queue[1:]
		if !p.overflowing {
			p.hub.warn(fmt.Errorf("the event listener %s is more than %s behind, so the oldest are dropped; "+
				"see if it runs, or raise its buffer_size", p.name, text.Count(p.BufferSize, "event")))
		}
		p.overflowing = true
	}
	p.changed.Broadcast()
}

// scheduleTicks publishes the event TICK_n (n is 5, 60 or 3600) each time the Unix time passes a multiple of n seconds. last is the
// Unix time up to which ticks have been dealt with.
func (h *eventHub) scheduleTicks(last int64) {
	const shortest = 5
	time.AfterFunc(time.Until(time.Unix(last-last%shortest+shortest, 0)), func() {
		now := time.Now().Unix()
		for _, period := range []int64{shortest, 60, 3600} {
			if now/period != last/period {
				h.publish(event{eventType: conf.EventType(fmt.Sprint("TICK_", period)), payload: fmt.Sprint("when:", now-now%period)})
			}
		}
		h.scheduleTicks(now)
	})
}
