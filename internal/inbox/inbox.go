// Package inbox is the process's one subscription to signals. It imports
// nothing that is initialised after os/signal (no fmt, no strings), so that
// the command can open it ahead of the libraries' slow initialisers.
package inbox

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Real-time signals as the C library numbers them; it keeps 32 and 33 for itself.
const (
	FirstRealTime syscall.Signal = 34
	LastRealTime  syscall.Signal = 64
)

var (
	received  = make(chan syscall.Signal)
	childNews = make(chan os.Signal, 1)
	opened    sync.Once
)

// Receivable reports whether sig can be subscribed to.
func Receivable(sig syscall.Signal) bool {
	switch sig {
	case syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGPROF, 32, 33, FirstRealTime,
		syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG:
		return false
	}
	return sig >= 1 && sig <= LastRealTime
}

// Signals returns the receivable signals. Unless TakeOver came first, it subscribes through os/signal,
// which a program that has candor as a library may be using too.
func Signals() <-chan syscall.Signal {
	opened.Do(subscribe)
	return received
}

// ChildNews returns a channel that holds a value after any number of CHLDs.
func ChildNews() <-chan os.Signal {
	opened.Do(subscribe)
	return childNews
}

func subscribe() {
	// TERM is first, as it is the likeliest to come early.
	relay(syscall.SIGTERM)
	for sig := range LastRealTime + 1 {
		if Receivable(sig) && sig != syscall.SIGTERM {
			relay(sig)
		}
	}
	signal.Notify(childNews, syscall.SIGCHLD)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // or a log line could end the process
}

// relay gives a signal a channel of its own, because os/signal drops what does not fit.
func relay(sig syscall.Signal) {
	own := make(chan os.Signal, 2)
	signal.Notify(own, sig)
	go func() {
		for range own {
			received <- sig
		}
	}()
}
