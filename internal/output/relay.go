// Package output writes to the container's log. A [Relay] copies a program's output from a pipe,
// a [Logger] queues candor's own lines, and both write through a [Destination].
package output

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// largePipeSize is the capacity that a busy program's pipe is given. A flood of output fills the default 64 KiB in a millisecond.
	largePipeSize = 256 << 10
	// growPipeAt is how many bytes must be read from a pipe in one go for it to be enlarged to largePipeSize. The pipes of quieter
	// programs stay small, because the kernel limits the total capacity of each user's pipes.
	growPipeAt = 16 << 10
	// maxUnsent limits the bytes that wait for delivery. While deliver is blocked, each Flush still reads more, for Relay.watcher to
	// see.
	maxUnsent = 3 * largePipeSize
	// batchDelay is a pause between reads that lets a busy program's lines accumulate in the pipe. Waking candor for each line would
	// cost more CPU time than the program spends on writing that line.
	batchDelay = 500 * time.Microsecond
)

// Relay copies a program's output from a pipe, unchanged and in order. It reads only about one pipeful ahead,
// so its memory is bounded, and a stalled destination blocks the program just as it would with no relay.
type Relay struct {
	writeEnd *os.File
	poller   *pipePoller
	deliver  func([]byte)
	done     chan struct{}

	// The mutex is held while reading the pipe, which never blocks, but not during deliver, which may block.
	mutex     sync.Mutex
	readEnd   int           // closed once ended is set
	watcher   io.Writer     // sees the output before deliver does, to look for the cause of a failure; may be nil
	unsent    []byte        // read from the pipe, and not yet passed to deliver
	sent      chan struct{} // closed once unsent has been delivered; nil if nobody waits for that
	pipeGrown bool
	ended     bool // every writer has closed the pipe, or the relay was stopped
}

// StartRelay creates a pipe, and passes all that is written to it to deliver, which may block.
// A watcher that is not nil gets the bytes first, and must not block. Neither may keep the slice.
func StartRelay(deliver func([]byte), watcher io.Writer) (*Relay, error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot create a pipe: %w; raise the limit on open files", err)
	}
	poller, err := newPipePoller(fds[0])
	if err != nil {
		_, _ = syscall.Close(fds[0]), syscall.Close(fds[1])
		return nil, fmt.Errorf("cannot watch a pipe: %w; raise the limit on open files", err)
	}
	// The write end stays blocking, as programs expect.
	_ = syscall.SetNonblock(fds[0], true)
	// A server may open /dev/stdout after it has switched user, and the kernel then checks the pipe's mode.
	_ = syscall.Fchmod(fds[1], 0o666)
	r := &Relay{
		readEnd: fds[0], writeEnd: os.NewFile(uintptr(fds[1]), "output pipe"), poller: poller,
		deliver: deliver, watcher: watcher, done: make(chan struct{}),
	}
	go r.run()
	return r, nil
}

// WriteEnd returns the pipe's write end. The relay ends once the write end and all its copies are closed.
func (r *Relay) WriteEnd() *os.File { return r.writeEnd }

// Done returns a channel that is closed when the relay has ended.
func (r *Relay) Done() <-chan struct{} { return r.done }

// Stop ends the relay even if a process still has the pipe open for writing.
func (r *Relay) Stop() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.end()
	r.poller.interrupt()
}

func (r *Relay) end() {
	if !r.ended {
		r.ended = true
		_ = syscall.Close(r.readEnd)
	}
}

// Flush passes all that has been written so far to the watcher, even if the destination is stalled. It does not block,
// and returns a channel that is closed once those bytes have been delivered too. Use it to wait for a program's
// last output: the end of the pipe may never come, because a background process can keep the pipe open.
func (r *Relay) Flush() <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.read()
	r.poller.interrupt() // The read has emptied the pipe, so epoll may never wake Relay.run to deliver those bytes.
	if r.ended {
		return r.done
	}
	if r.sent == nil {
		r.sent = make(chan struct{})
	}
	return r.sent
}

func (r *Relay) run() {
	defer close(r.done)
	defer r.poller.close()
	var batch []byte
	readUnlessUnsent := r.readUnlessUnsent // The method value is made once, so that the loop does not allocate.
	for ended := false; !ended; {
		began := time.Now()
		err := r.poller.waitUntil(readUnlessUnsent)
		busy := time.Since(began) < batchDelay
		r.mutex.Lock()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = r.poller.clearInterrupt()
		}
		if err != nil {
			r.end()
		}
		batch, r.unsent = r.unsent, batch[:0]
		if len(batch) >= growPipeAt && !r.pipeGrown && !r.ended {
			r.pipeGrown = true
			_, _ = unix.FcntlInt(uintptr(r.readEnd), unix.F_SETPIPE_SZ, largePipeSize) // If this fails, a flood is only slower.
		}
		sent := r.sent
		r.sent, ended = nil, r.ended
		r.mutex.Unlock()

		if len(batch) > 0 {
			r.deliver(batch)
		}
		if sent != nil {
			close(sent)
		}
		// After a large batch there is no delay, because the pipe could fill up meanwhile and block the program.
		if busy && !ended && len(batch) > 0 && len(batch) < largePipeSize/4 {
			r.poller.ignoreFor(batchDelay)
		}
		runtime.Gosched() // candor sets GOMAXPROCS to 1, so yield: a flood of output must not delay the handling of a signal.
	}
}

// readUnlessUnsent reads the pipe unless bytes are already waiting for delivery. It reports whether run has anything to do.
func (r *Relay) readUnlessUnsent(uintptr) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.unsent) == 0 {
		r.poller.rearm()
		r.read()
	}
	return len(r.unsent) > 0 || r.ended
}

// read empties the pipe into unsent, so that a batch ends between two of the program's writes and not inside one.
// The buffer grows only as needed, which keeps a quiet program's relay small.
func (r *Relay) read() {
	for start := len(r.unsent); !r.ended && len(r.unsent)-start <= largePipeSize && len(r.unsent) < maxUnsent; {
		r.unsent = slices.Grow(r.unsent, maxAtomicWrite)
		room := r.unsent[len(r.unsent):cap(r.unsent)]
		n, err := syscall.Read(r.readEnd, room)
		if n <= 0 {
			if !errors.Is(err, syscall.EAGAIN) {
				r.end()
			}
			return
		}
		r.unsent = r.unsent[:len(r.unsent)+n]
		r.writeToWatcher(room[:n])
		if n < len(room) {
			return
		}
	}
}

// writeToWatcher drops a watcher that panics, because copying the program's output matters more than watching it.
func (r *Relay) writeToWatcher(data []byte) {
	defer func() {
		if recover() != nil {
			r.watcher = nil
		}
	}()
	if r.watcher != nil {
		_, _ = r.watcher.Write(data)
	}
}
