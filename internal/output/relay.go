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
	// pipeSize is what the pipe of a busy program holds. A new pipe has a quarter of that, which a flood fills in a millisecond.
	pipeSize = 256 << 10
	// floodBatch is the least that marks a program as so busy. Pipes count against a quota of their user, so no other gets more.
	floodBatch = 16 << 10
	// maxUnsent bounds what CatchUp can pile up behind a stalled destination.
	maxUnsent = 3 * pipeSize
	// gatherTime lets the lines of a busy program gather, since waking up for each costs more than writing it did.
	gatherTime = 500 * time.Microsecond
)

// Relay owns a pipe, and the goroutine that empties it.
type Relay struct {
	input   *os.File // the pipe's write end
	bell    *bell
	deliver func([]byte)
	done    chan struct{}

	// The mutex is held to read the pipe, which never blocks, and not to deliver, which may.
	mutex   sync.Mutex
	output  int // the read end, which is closed when the relay has ended
	watcher io.Writer
	unsent  []byte
	sent    chan struct{} // if anyone waits for what is now unsent
	roomy   bool          // the pipe has been asked to hold pipeSize
	ended   bool          // every writer has gone, or the relay was abandoned
}

// StartRelay makes a pipe, and passes all that is written to it to deliver, which may block but must
// not keep the bytes. A watcher, if there is one, sees them first, and must do neither.
func StartRelay(deliver func([]byte), watcher io.Writer) (*Relay, error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot create a pipe: %w; raise the limit on open files", err)
	}
	bell, err := newBell(fds[0])
	if err != nil {
		_, _ = syscall.Close(fds[0]), syscall.Close(fds[1])
		return nil, fmt.Errorf("cannot watch a pipe: %w; raise the limit on open files", err)
	}
	// The write end stays blocking, as programs expect.
	_ = syscall.SetNonblock(fds[0], true)
	// Opening /dev/stdout is opening the pipe anew, which a server does after it has changed user.
	_ = syscall.Fchmod(fds[1], 0o666)
	r := &Relay{
		output: fds[0], input: os.NewFile(uintptr(fds[1]), "output pipe"), bell: bell,
		deliver: deliver, watcher: watcher, done: make(chan struct{}),
	}
	go r.run()
	return r, nil
}

// Input is the pipe's write end. The relay ends once it, and every copy of it, is closed.
func (r *Relay) Input() *os.File { return r.input }

// Done is closed when the relay has ended.
func (r *Relay) Done() <-chan struct{} { return r.done }

// Abandon ends the relay although a writer may be left.
func (r *Relay) Abandon() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.end()
	r.wake()
}

func (r *Relay) end() {
	if !r.ended {
		r.ended = true
		_ = syscall.Close(r.output)
	}
}

func (r *Relay) wake() { _ = r.bell.file.SetReadDeadline(time.Now()) }

// CatchUp shows the watcher all that has been written so far, even if the destination is stalled,
// and does not block. The channel is closed once that has been delivered too. This is
// how to wait for a program's last words: a background process may hold the pipe open for ever.
func (r *Relay) CatchUp() <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.read()
	r.wake() // For the goroutine, the pipe may now be empty.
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
	defer r.bell.close()
	var batch []byte
	readIfIdle := r.readIfIdle // made once, so that a flood leaves no garbage
	for ended := false; !ended; {
		began := time.Now()
		err := r.bell.await(readIfIdle)
		busy := time.Since(began) < gatherTime
		r.mutex.Lock()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = r.bell.file.SetReadDeadline(time.Time{})
		}
		if err != nil {
			r.end()
		}
		batch, r.unsent = r.unsent, batch[:0]
		if len(batch) >= floodBatch && !r.roomy && !r.ended {
			r.roomy = true
			_, _ = unix.FcntlInt(uintptr(r.output), unix.F_SETPIPE_SZ, pipeSize) // If that is refused, a flood is only slower.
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
		// A large batch means that the pipe could fill during a pause, which would hold the program up.
		if busy && !ended && len(batch) > 0 && len(batch) < pipeSize/4 {
			r.bell.muteFor(gatherTime)
		}
		runtime.Gosched() // candor runs on one processor, and a flood must not keep it from a signal
	}
}

// readIfIdle reports whether there is anything to do but wait for the pipe.
func (r *Relay) readIfIdle(uintptr) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.unsent) == 0 {
		r.bell.reset()
		r.read()
	}
	return len(r.unsent) > 0 || r.ended
}

// read empties the pipe, so that it stops between two of the program's writes and not inside one.
// The buffer grows only as far as that needs, which keeps a quiet program's relay small.
func (r *Relay) read() {
	for start := len(r.unsent); !r.ended && len(r.unsent)-start <= pipeSize && len(r.unsent) < maxUnsent; {
		r.unsent = slices.Grow(r.unsent, atomicWrite)
		room := r.unsent[len(r.unsent):cap(r.unsent)]
		n, err := syscall.Read(r.output, room)
		if n <= 0 {
			if !errors.Is(err, syscall.EAGAIN) {
				r.end()
			}
			return
		}
		r.unsent = r.unsent[:len(r.unsent)+n]
		r.show(room[:n])
		if n < len(room) {
			return
		}
	}
}

// show outlives a watcher that panics, because the program's output matters more than the watching of it.
func (r *Relay) show(data []byte) {
	defer func() {
		if recover() != nil {
			r.watcher = nil
		}
	}()
	if r.watcher != nil {
		_, _ = r.watcher.Write(data)
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package relay copies a program's output from a pipe, unchanged and in order.
// It reads no further ahead than about one pipeful, so memory is bounded, and a
// destination that stalls holds the program up as it would with no relay.
