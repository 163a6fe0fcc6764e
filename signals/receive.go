package signals

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
)

var (
	received   = make(chan syscall.Signal)
	anyArrived atomic.Bool
	subscribed sync.Once
)

// Receive subscribes the process, for the rest of its life, to every [Receivable] signal.
// Repeats of one signal may merge, as they do in the kernel, but a storm of one never
// crowds out another standard signal. A write to a closed pipe fails with EPIPE from then on, instead of
// ending the process. Every call returns the same channel, and other users of os/signal still get their signals.
func Receive() <-chan syscall.Signal {
	subscribed.Do(subscribe)
	return received
}

// Receivable reports whether [Receive] can deliver sig. SIGKILL and SIGSTOP cannot be caught, and Go's runtime keeps SIGPROF and 32 to 34.
// SIGCHLD, SIGPIPE and SIGURG (with which the runtime preempts goroutines) concern only this process, so an init has no reason to forward
// them to its children.
func Receivable(sig syscall.Signal) bool {
	switch sig {
	case syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGPROF, 32, 33, firstRealTime, syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG:
		return false
	}
	return sig >= 1 && sig <= lastRealTime
}

// AnyArrived reports whether a signal has come since the subscription, whether or not it has been read.
func AnyArrived() bool { return anyArrived.Load() }

func subscribe() {
	var realTime []os.Signal
	// Subscribing costs two thread switches per signal, which is milliseconds in all. SIGTERM and SIGINT go first, so that a request to stop
	// during that time is caught.
	subscribeTo(syscall.SIGTERM)
	subscribeTo(syscall.SIGINT)
	for sig := range lastRealTime + 1 {
		switch {
		case !Receivable(sig), sig == syscall.SIGTERM, sig == syscall.SIGINT:
		case sig > firstRealTime:
			realTime = append(realTime, sig)
		default:
			subscribeTo(sig)
		}
	}
	subscribeTo(realTime...)
	// Unless SIGPIPE has a subscriber, Go's runtime ends the process when a log line meets a closed pipe.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
}

// subscribeTo gives some signals a channel of their own. os/signal drops what does not fit
// into a channel, so on a shared one a storm of SIGHUPs could cost the one SIGTERM.
func subscribeTo(sigs ...os.Signal) {
	own := make(chan os.Signal, 2*len(sigs))
	signal.Notify(own, sigs...)
	go func() {
		for sig := range own {
			anyArrived.Store(true)
			received <- sig.(syscall.Signal)
		}
	}()
}
