package linux

import (
	"syscall"
	"unsafe"
)

// sigaction is the kernel's struct sigaction. The zero one is the default action.
type sigaction struct {
	Handler uintptr
	_       [3]uint64 // how the handler is called: its flags, its way back, and the signals that it blocks
}

// actionOf returns a signal's present action.
func actionOf(sig syscall.Signal) sigaction { return rtSigaction(sig, nil) }

// setAction replaces a signal's action.
func setAction(sig syscall.Signal, next sigaction) (previous sigaction) {
	return rtSigaction(sig, &next)
}

func rtSigaction(sig syscall.Signal, next *sigaction) (previous sigaction) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), maskBytes, 0, 0)
	return previous
}

// OLD PACKAGE COMMENT, to be folded in:
// Package sigaction reads and sets what the kernel does with a signal, without telling Go's runtime.
// It imports nothing that is initialised late, so that inbox can use it.
