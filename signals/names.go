// Package signals parses and names Linux signals, and receives them all in a way that an init needs:
// a storm of one signal never crowds out a SIGTERM.
package signals

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Real-time signals as the C library numbers them; it keeps 32 and 33 for itself.
const (
	firstRealTime syscall.Signal = 34
	lastRealTime  syscall.Signal = 64
)

// Parse reads a signal written as TERM, SIGTERM, term, 15 or RTMIN+3.
func Parse(text string) (syscall.Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	if number, err := strconv.ParseUint(name, 10, 8); err == nil && number >= 1 && number <= uint64(lastRealTime) {
		return syscall.Signal(number), nil
	}
	for sig := syscall.Signal(1); sig <= lastRealTime; sig++ {
		if Name(sig) == name {
			return sig, nil
		}
	}
	return 0, fmt.Errorf("%q is not a signal; write it like TERM, SIGTERM or 15", text)
}

// Name returns a signal's name without the SIG prefix.
func Name(sig syscall.Signal) string {
	switch {
	case sig == firstRealTime:
		return "RTMIN"
	case sig > firstRealTime && sig <= lastRealTime:
		return "RTMIN+" + strconv.Itoa(int(sig-firstRealTime))
	}
	if name := unix.SignalName(sig); name != "" {
		return name[len("SIG"):]
	}
	return strconv.Itoa(int(sig))
}
