package background

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// PreciseSleeper is time.Sleep for a loop that sleeps often, or for less than a millisecond. The zero value is ready for use.
//
// Go's own timers fire up to a millisecond late, and while a timer is overdue the runtime's monitor thread wakes every 20 µs. Those wake-ups
// cost more CPU than the caller's work between sleeps. A timerfd is punctual and causes none, as the runtime does not know when it is due.
type PreciseSleeper struct {
	fd    int
	timer *os.File
}

// Sleep waits for the delay. It falls back on time.Sleep if no timerfd can be created.
func (s *PreciseSleeper) Sleep(delay time.Duration) {
	if delay <= 0 || s.wait(delay) != nil {
		time.Sleep(delay)
	}
}

// Close closes the timerfd, if one has been created.
func (s *PreciseSleeper) Close() { _ = s.timer.Close() }

func (s *PreciseSleeper) wait(delay time.Duration) (err error) {
	if s.timer == nil {
		s.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			return err
		}
		s.timer = os.NewFile(uintptr(s.fd), "timer")
	}
	if err := unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err = s.timer.Read(expirations[:])
	return err
}
