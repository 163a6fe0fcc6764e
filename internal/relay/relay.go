// Package relay copies a program's output from a pipe, unchanged and in order.
// It reads no further ahead than about one pipeful, so memory is bounded, and a
// destination that stalls holds the program up as it would with no relay.
package relay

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
)

const (
	// pipeSize is what a pipe holds.
	pipeSize = 64 << 10
	// maxUnsent bounds what CatchUp can pile up behind a stalled destination.
	maxUnsent = 4 * pipeSize
)

// Relay owns a pipe, and the goroutine that empties it.
type Relay struct {
	input, output *os.File // the pipe's write and read ends
	raw           syscall.RawConn
	deliver       func([]byte)
	done          chan struct{}

	// The mutex is held to read the pipe, which never blocks, and not to deliver, which may.
	mutex   sync.Mutex
	watcher io.Writer
	unsent  []byte
	sent    chan struct{} // if anyone waits for what is now unsent
	ended   bool          // every writer has gone
}

// Start makes a pipe, and passes all that is written to it to deliver, which may block but must
// not keep the bytes. A watcher, if there is one, sees them first, and must do neither.
func Start(deliver func([]byte), watcher io.Writer) (*Relay, error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot create a pipe: %w; raise the limit on open files", err)
	}
	// The read end waits in the poller. The write end stays blocking, as programs expect.
	_ = syscall.SetNonblock(fds[0], true)
	// Opening /dev/stdout is opening the pipe anew, which a server does after it has changed user.
	_ = syscall.Fchmod(fds[1], 0o666)
	r := &Relay{
		output: os.NewFile(uintptr(fds[0]), "output pipe"), input: os.NewFile(uintptr(fds[1]), "output pipe"),
		deliver: deliver, watcher: watcher, done: make(chan struct{}),
	}
	r.raw, _ = r.output.SyscallConn() // it fails only for a nil file
	go r.run()
	return r, nil
}

// Input is the pipe's write end. The relay ends once it, and every copy of it, is closed.
func (r *Relay) Input() *os.File { return r.input }

// Done is closed when the relay has ended.
func (r *Relay) Done() <-chan struct{} { return r.done }

// Abandon ends the relay although a writer may be left.
func (r *Relay) Abandon() { r.output.Close() }

// CatchUp shows the watcher all that has been written so far, even if the destination is stalled,
// and does not block. The channel is closed once that has been delivered too. This is
// how to wait for a program's last words: a background process may hold the pipe open for ever.
func (r *Relay) CatchUp() <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	_ = r.raw.Control(r.read)
	_ = r.output.SetReadDeadline(time.Now()) // wakes the goroutine, for which the pipe may now be empty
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
	defer r.output.Close()
	var batch []byte
	for ended := false; !ended; {
		err := r.raw.Read(r.readIfIdle)
		r.mutex.Lock()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = r.output.SetReadDeadline(time.Time{})
		}
		r.ended = r.ended || err != nil
		batch, r.unsent = r.unsent, batch[:0]
		sent := r.sent
		r.sent, ended = nil, r.ended
		r.mutex.Unlock()

		if len(batch) > 0 {
			r.deliver(batch)
		}
		if sent != nil {
			close(sent)
		}
		runtime.Gosched() // candor runs on one processor, and a flood must not keep it from a signal
	}
}

// readIfIdle reports whether there is anything to do but wait for the pipe.
func (r *Relay) readIfIdle(fd uintptr) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.unsent) == 0 {
		r.read(fd)
	}
	return len(r.unsent) > 0 || r.ended
}

// read empties the pipe, so that it stops between two of the program's writes and not inside one.
// The buffer grows only as far as that needs, which keeps a quiet program's relay small.
func (r *Relay) read(fd uintptr) {
	for start := len(r.unsent); len(r.unsent)-start <= pipeSize && len(r.unsent) < maxUnsent; {
		r.unsent = slices.Grow(r.unsent, atomicWrite)
		room := r.unsent[len(r.unsent):cap(r.unsent)]
		n, err := syscall.Read(int(fd), room)
		if n <= 0 {
			r.ended = r.ended || !errors.Is(err, syscall.EAGAIN)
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
