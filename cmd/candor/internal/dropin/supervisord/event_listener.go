package supervisord

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// retryPause keeps a listener that rejects every event from using a whole processor.
	retryPause = 100 * time.Millisecond
	// lastWords is how long a listener's answer is awaited once it has ended, since a child of its own may hold the pipe.
	lastWords = time.Second
)

// eventListener is one process of a pool, across its starts.
type eventListener struct {
	pool *eventPool
	name string

	running    bool
	connection *connection // of the latest start
	failure    *delivery   // the latest failure that it was sent
}

// connection is the two pipes of one start.
type connection struct {
	events, answers *os.File // candor's ends
	stdin, stdout   *os.File // the listener's ends
}

// AddListener adds a process to the pool.
func (p *eventPool) AddListener(name string) *eventListener {
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	l := &eventListener{pool: p, name: name}
	p.listeners = append(p.listeners, l)
	return l
}

// Connect returns the standard input and output for the listener's next start.
func (l *eventListener) Connect() (stdin, stdout *os.File, err error) {
	c := &connection{}
	c.stdin, c.events, err = os.Pipe()
	if err == nil {
		c.answers, c.stdout, err = os.Pipe()
	}
	if err != nil {
		closeAll(c.stdin, c.events)
		return nil, nil, fmt.Errorf("cannot create the pipes of an event listener: %w; raise the limit on open files", err)
	}
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.disconnect()
	l.connection = c
	l.pool.hub.runner.Go(func() { l.serve(c) })
	return c.stdin, c.stdout, nil
}

// Spawned closes candor's copies of the listener's ends, so that its exit shows on the pipes.
func (l *eventListener) Spawned() {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	if c := l.connection; c != nil {
		closeAll(c.stdin, c.stdout)
	}
}

// SetRunning says whether the listener is RUNNING, which is the only state in which it is sent events.
func (l *eventListener) SetRunning(running bool) {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.running = running
	l.pool.changed.Broadcast()
}

// disconnect lets the goroutine of the latest start end. The caller holds the hub's mutex.
func (l *eventListener) disconnect() {
	if c := l.connection; c != nil {
		closeAll(c.stdin, c.stdout, c.events)
		_ = c.answers.SetReadDeadline(time.Now().Add(lastWords)) // it fails if the goroutine has ended already
	}
	l.connection, l.running = nil, false
	l.pool.changed.Broadcast()
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // some are nil or closed already
	}
}

func (l *eventListener) serve(c *connection) {
	defer closeAll(c.events, c.answers)
	answers := bufio.NewReaderSize(c.answers, maxLine)
	var err error
	for err == nil {
		err = l.sendOne(c, answers)
	}
	if errors.Is(err, errNotReady) || errors.Is(err, errNotResult) {
		l.pool.hub.warn(fmt.Errorf("the event listener %s gets no more events until it is restarted: %w; have it write its own messages to stderr", l.name, err))
	}
	_, _ = io.Copy(io.Discard, answers) // or a full pipe would block it
}

// sendOne is one round of the protocol. An event that is not accepted goes back to the head of the queue.
func (l *eventListener) sendOne(c *connection, answers *bufio.Reader) error {
	err := readReady(answers)
	l.finishDelivery()
	if err != nil {
		return err
	}
	event, connected := l.take(c)
	if !connected {
		return os.ErrClosed
	}
	message := encode(l.pool.hub.server, l.pool.name, event)
	l.beginDelivery(event.Failure, c.events, len(message))
	accepted := false
	_, err = c.events.Write(message)
	if err == nil {
		accepted, err = readResult(answers)
	}
	if err == nil && (accepted || l.pool.AnyResult) {
		return nil
	}
	l.putBack(event)
	if err == nil {
		time.Sleep(retryPause)
	}
	return err
}

// take waits for an event, or until the connection has been replaced.
func (l *eventListener) take(c *connection) (event queued, connected bool) {
	p := l.pool
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	for l.connection == c && (!l.running || len(p.queue) == 0) {
		p.changed.Wait()
	}
	if l.connection != c {
		return queued{}, false
	}
	event, p.queue = p.queue[0], p.queue[1:]
	if len(p.queue) == 0 {
		p.overflowing = false
	}
	return event, true
}

func (l *eventListener) putBack(event queued) {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.pool.insert(0, event)
}
