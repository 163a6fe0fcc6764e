package inbox

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/candor-init/candor/internal/sigaction"
)

// os/signal starts three threads, and switches between two of them twice for each signal that it subscribes to.
// For candor's sixty that is a third of the whole start. So the command has a handler of its own, which
// marks the signal as pending and rings a bell. It is in assembly, as Go code cannot run without its runtime.

// A signal's place in pending is 0 until it first comes.
const marked, delivered = 1, 2

// The handler shares these. Only pending changes once it is installed.
var (
	// handler is its address, which the assembly file fills in.
	handler uintptr
	pending [LastRealTime + 1]atomic.Uint32
	// bell is an eventfd.
	bell uintptr
	// faultHandlers are Go's own. A signal that has one goes there if the kernel raised it, and not a process.
	faultHandlers [LastRealTime + 1]uintptr
)

// faults are the signals by which the kernel tells of a bug in candor. Go's runtime makes a panic or a trace of them.
var faults = [...]syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGSYS}

// TakeOver subscribes at once, and leaves no signal to os/signal. It must be called by an init function, because
// those run on the main thread. On a processor that has no handler it does nothing, and Signals subscribes later.
func TakeOver() {
	if handler == 0 {
		return
	}
	fd, _, errno := syscall.RawSyscall(syscall.SYS_EVENTFD2, 0, syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if errno != 0 {
		return
	}
	opened.Do(func() {
		bell = fd
		install()
		unblockAll()
		// Go's poller takes its descriptors here. Later they might have run out, which the runtime does not survive.
		go deliver(os.NewFile(bell, "signals"))
	})
}

func install() {
	for _, sig := range faults {
		faultHandlers[sig] = sigaction.Of(sig).Handler
	}
	// The handler is called as Go's is: on the thread's signal stack, and with every signal blocked.
	action := sigaction.Of(syscall.SIGTERM)
	action.Handler = handler
	// Unless it has been told this, the runtime ends the process when a log line meets a closed pipe.
	signal.Ignore(syscall.SIGPIPE) //nolint:forbidigo // The handler replaces that below, so no child inherits it.
	for sig := LastRealTime; sig > 0; sig-- {
		if Receivable(sig) || sig == syscall.SIGCHLD || sig == syscall.SIGPIPE {
			sigaction.Set(sig, action)
		}
	}
}

// unblockAll lets in the signals that candor's parent left blocked. One thread is enough, and the main one never ends.
func unblockAll() {
	const setMask = 2
	var none uint64
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, setMask, uintptr(unsafe.Pointer(&none)), 0, unsafe.Sizeof(none), 0, 0)
}

// deliver passes on each pending signal in turn, so that repeats of one never take the place of another.
func deliver(rings *os.File) {
	count := make([]byte, 8)
	for {
		// The handler marks before it rings, so whatever is marked after this read leads to another round.
		if _, err := rings.Read(count); err != nil {
			time.Sleep(10 * time.Millisecond) // The kernel had no room for the bell in Go's poller, so reading does not wait.
		}
		for sig := range LastRealTime + 1 {
			switch {
			case !pending[sig].CompareAndSwap(marked, delivered), sig == syscall.SIGPIPE:
			case sig == syscall.SIGCHLD:
				select {
				case childNews <- sig:
				default:
				}
			default:
				received <- sig
			}
		}
	}
}

// Untouched reports whether no receivable signal has come since TakeOver.
func Untouched() bool {
	for sig := range LastRealTime + 1 {
		if Receivable(sig) && pending[sig].Load() != 0 {
			return false
		}
	}
	return true
}
