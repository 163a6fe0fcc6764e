package supervisord

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// retryDelay keeps a listener that rejects every event from using a whole processor.
	retryDelay = 100 * time.Millisecond
	// lastResultTimeout limits how long candor goes on reading, for a last RESULT, from a listener that has exited. EOF may never
	// come, since a child of the listener may keep the pipe open.
	lastResultTimeout = time.Second
	// maxResultLine is the size of the buffer for a listener's output, and so the limit on a RESULT line.
	maxResultLine = 256
)

var (
	errNotReady  = errors.New("it wrote something else where READY was due")
	errNotResult = errors.New("it wrote something else where RESULT and a length were due")
)

// eventListener is candor's side of one process of an [eventlistener:x] section, for all of its runs. Its pool is that section's
// queue of events. The process writes READY to stdout, reads one event from stdin, writes a RESULT, and begins again.
type eventListener struct {
	pool *eventPool
	name string

	running     bool             // The process is RUNNING, which is the only state in which it is sent events.
	pipes       *listenerPipes   // The pipes of the latest run.
	lastFailure *failureDelivery // The last event sent to this listener that reported a program's failure, or nil.
}

// listenerPipes are the two pipes of one run.
type listenerPipes struct {
	events, replies *os.File // candor's ends: it writes events, and reads READY and RESULT from replies.
	stdin, stdout   *os.File // The listener's ends.
}

func (p *eventPool) addListener(name string) *eventListener {
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	l := &eventListener{pool: p, name: name}
	p.listeners = append(p.listeners, l)
	return l
}

// connect returns the stdin and stdout for the listener's next run, and starts the goroutine that serves that run.
func (l *eventListener) connect() (stdin, stdout *os.File, err error) {
	pipes := &listenerPipes{}
	pipes.stdin, pipes.events, err = os.Pipe()
	if err == nil {
		pipes.replies, pipes.stdout, err = os.Pipe()
	}
	if err != nil {
		closeAll(pipes.stdin, pipes.events)
		return nil, nil, fmt.Errorf("cannot create the pipes of an event listener: %w; raise the limit on open files", err)
	}
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.disconnect()
	l.pipes = pipes
	l.pool.hub.runner.Go(func() { l.serve(pipes) })
	return pipes.stdin, pipes.stdout, nil
}

// closeChildEnds closes candor's copies of pipes.stdin and pipes.stdout after the spawn, so that the listener's exit gives candor EOF.
func (l *eventListener) closeChildEnds() {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	if l.pipes != nil {
		closeAll(l.pipes.stdin, l.pipes.stdout)
	}
}

func (l *eventListener) setRunning(running bool) {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.running = running
	l.pool.changed.Broadcast()
}

// disconnect closes the latest run's pipes, so that its serve goroutine ends. The caller holds the hub's mutex.
func (l *eventListener) disconnect() {
	if pipes := l.pipes; pipes != nil {
		closeAll(pipes.stdin, pipes.stdout, pipes.events)
		_ = pipes.replies.SetReadDeadline(time.Now().Add(lastResultTimeout)) // This fails only if serve has already closed replies.
	}
	l.pipes, l.running = nil, false
	l.pool.changed.Broadcast()
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // A file may be nil or closed already.
	}
}

// serve sends events until the listener exits, is disconnected or violates the protocol.
func (l *eventListener) serve(pipes *listenerPipes) {
	defer closeAll(pipes.events, pipes.replies)
	replies := bufio.NewReaderSize(pipes.replies, maxResultLine)
	var err error
	for err == nil {
		err = l.sendOne(pipes, replies)
	}
	if errors.Is(err, errNotReady) || errors.Is(err, errNotResult) {
		l.pool.hub.warn(fmt.Errorf("the event listener %s gets no more events until it is restarted: %w; "+
			"have it write its own messages to stderr", l.name, err))
	}
	_, _ = io.Copy(io.Discard, replies) // A full pipe would block the listener.
}

// sendOne reads READY, sends one event and reads its RESULT. An event that is not accepted goes back to the head of the queue.
func (l *eventListener) sendOne(pipes *listenerPipes, replies *bufio.Reader) error {
	err := readReady(replies)
	l.finishDelivery()
	if err != nil {
		return err
	}
	e, connected := l.nextEvent(pipes)
	if !connected {
		return os.ErrClosed
	}
	message := encodeEvent(l.pool.hub.identifier, l.pool.name, e)
	l.beginDelivery(e.failure, pipes.events, len(message))
	accepted := false
	_, err = pipes.events.Write(message)
	if err == nil {
		accepted, err = readResult(replies)
	}
	if err == nil && (accepted || l.pool.AcceptAnyResult) {
		return nil
	}
	l.requeue(e)
	if err == nil {
		time.Sleep(retryDelay)
	}
	return err
}

// nextEvent waits for an event and takes it from the queue. It gives up once the given pipes have been disconnected.
func (l *eventListener) nextEvent(pipes *listenerPipes) (e event, connected bool) {
	p := l.pool
	p.hub.mutex.Lock()
	defer p.hub.mutex.Unlock()
	for l.pipes == pipes && (!l.running || len(p.queue) == 0) {
		p.changed.Wait()
	}
	if l.pipes != pipes {
		return event{}, false
	}
	e, p.queue = p.queue[0], p.queue[1:]
	if len(p.queue) == 0 {
		p.overflowing = false
	}
	return e, true
}

func (l *eventListener) requeue(e event) {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	l.pool.insert(0, e)
}

// encodeEvent returns the header and the payload that a listener receives. supervisord counts len in characters, not bytes.
func encodeEvent(identifier, pool string, e event) []byte {
	return fmt.Appendf(nil, "ver:3.0 server:%s serial:%d pool:%s poolserial:%d eventname:%s len:%d\n%s",
		identifier, e.serial, pool, e.poolSerial, e.eventType, utf8.RuneCountInString(e.payload), e.payload)
}

func readReady(r *bufio.Reader) error {
	const ready = "READY\n"
	var word [len(ready)]byte
	if _, err := io.ReadFull(r, word[:]); err != nil {
		return err
	}
	if string(word[:]) != ready {
		return errNotReady
	}
	return nil
}

// readResult reads "RESULT n\n" and discards the n bytes that follow. It reports whether those were "OK".
func readResult(r *bufio.Reader) (ok bool, err error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return false, errNotResult
	}
	if err != nil {
		return false, err
	}
	number, found := strings.CutPrefix(string(line), "RESULT ")
	length, err := strconv.Atoi(strings.TrimSpace(number))
	if !found || err != nil || length < 0 {
		return false, errNotResult
	}
	if length == len("OK") {
		body, _ := r.Peek(length) // If Peek fails, so does Discard below.
		ok = string(body) == "OK"
	}
	_, err = r.Discard(length)
	return ok, err
}
