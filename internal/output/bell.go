package output

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
)

// bell waits for a pipe, and can be muted. A pipe that is in Go's own poller wakes a
// thread at every write, whether or not anyone waits for it. So this one lies in an
// epoll instance of its own, and only that is in the poller.
type bell struct {
	epoll, pipe int
	file        *os.File // of the epoll instance; its deadline cuts a wait short
	raw         syscall.RawConn
	sleeper     background.Sleeper
}

func newBell(pipe int) (*bell, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(epoll, true) // which has NewFile hand it to the poller
	b := &bell{epoll: epoll, pipe: pipe, file: os.NewFile(uintptr(epoll), "bell")}
	b.raw, _ = b.file.SyscallConn() // it fails only for a nil file
	if err := b.listen(unix.EPOLL_CTL_ADD, unix.EPOLLIN); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

// await calls done now and after each write to the pipe, until that is true or the file's deadline passes.
func (b *bell) await(done func(uintptr) bool) error { return b.raw.Read(done) }

// reset lets the instance see that the pipe is empty. One that still takes it for ready need not tell of the next write.
func (b *bell) reset() {
	var events [1]unix.EpollEvent
	_, _ = unix.EpollWait(b.epoll, events[:], 0)
}

// muteFor sleeps, and lets no write wake a thread meanwhile.
func (b *bell) muteFor(delay time.Duration) {
	// A change needs no memory, and so fails only once the pipe has been closed.
	_ = b.listen(unix.EPOLL_CTL_MOD, 0)
	b.sleeper.Sleep(delay)
	_ = b.listen(unix.EPOLL_CTL_MOD, unix.EPOLLIN)
}

func (b *bell) listen(operation int, events uint32) error {
	return unix.EpollCtl(b.epoll, operation, b.pipe, &unix.EpollEvent{Events: events})
}

func (b *bell) close() {
	b.file.Close()
	b.sleeper.Close()
}
