// Package sigaction reads and sets what the kernel does with a signal, without telling Go's runtime.
// It imports nothing that is initialised late, so that inbox can use it.
package sigaction

import (
	"syscall"
	"unsafe"
)

// Action is the kernel's struct sigaction. The zero one is the default action.
type Action struct {
	Handler uintptr
	_       [3]uint64 // how the handler is called: its flags, its way back, and the signals that it blocks
}

// Of returns a signal's present action.
func Of(sig syscall.Signal) Action { return call(sig, nil) }

// Set replaces a signal's action.
func Set(sig syscall.Signal, next Action) (previous Action) { return call(sig, &next) }

func call(sig syscall.Signal, next *Action) (previous Action) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskBytes, 0, 0)
	return previous
}
