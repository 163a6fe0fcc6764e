package output

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
)

// pipePoller waits for a pipe to become readable, and can ignore the pipe for a while.
//
// A pipe that is registered with Go's own poller wakes a thread at every write, even if no goroutine waits for it.
// So the pipe is registered with a separate epoll instance, and only that instance is registered with Go's poller.
type pipePoller struct {
	epollFD, pipeFD int
	epoll           *os.File // wraps epollFD; its read deadline interrupts a wait
	epollConn       syscall.RawConn
	sleeper         background.PreciseSleeper
}

func newPipePoller(pipeFD int) (*pipePoller, error) {
	epollFD, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(epollFD, true) // NewFile registers only a non-blocking descriptor with Go's poller.
	p := &pipePoller{epollFD: epollFD, pipeFD: pipeFD, epoll: os.NewFile(uintptr(epollFD), "epoll")}
	p.epollConn, _ = p.epoll.SyscallConn() // SyscallConn fails only for a nil file.
	if err := p.epollCtl(unix.EPOLL_CTL_ADD, unix.EPOLLIN); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// waitUntil calls done at once and after each write to the pipe, until done returns true or interrupt is called.
func (p *pipePoller) waitUntil(done func(uintptr) bool) error { return p.epollConn.Read(done) }

// interrupt makes waitUntil return os.ErrDeadlineExceeded, until clearInterrupt is called.
func (p *pipePoller) interrupt() { _ = p.epoll.SetReadDeadline(time.Now()) }

func (p *pipePoller) clearInterrupt() error { return p.epoll.SetReadDeadline(time.Time{}) }

// rearm polls epollFD once, which makes the kernel take the emptied pipe off that instance's ready list. Go's poller is edge-triggered,
// so while epollFD still counts as ready, the next write to the pipe may not wake it.
func (p *pipePoller) rearm() {
	var events [1]unix.EpollEvent
	_, _ = unix.EpollWait(p.epollFD, events[:], 0)
}

// ignoreFor sleeps, and keeps writes to the pipe from waking a thread meanwhile.
func (p *pipePoller) ignoreFor(delay time.Duration) {
	// EPOLL_CTL_MOD needs no memory, and so fails only once the pipe has been closed.
	_ = p.epollCtl(unix.EPOLL_CTL_MOD, 0)
	p.sleeper.Sleep(delay)
	_ = p.epollCtl(unix.EPOLL_CTL_MOD, unix.EPOLLIN)
}

func (p *pipePoller) epollCtl(operation int, events uint32) error {
	return unix.EpollCtl(p.epollFD, operation, p.pipeFD, &unix.EpollEvent{Events: events})
}

func (p *pipePoller) close() {
	p.epoll.Close()
	p.sleeper.Close()
}
