package background

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Sleeper is time.Sleep for a loop that sleeps often, or for less than a millisecond. The zero Sleeper is ready for use.
//
// Go's own timers ring up to a millisecond late, and the runtime's monitor thread spends that time waking
// every 20 µs, which costs more than most work that follows. It knows nothing of a timer of the kernel's.
type Sleeper struct {
	fd    int
	timer *os.File
}

// Sleep waits for the delay. If there is no descriptor to spare, it is time.Sleep.
func (s *Sleeper) Sleep(delay time.Duration) {
	if delay <= 0 || s.wait(delay) != nil {
		time.Sleep(delay)
	}
}

// Close gives back the descriptor, if a sleep has taken one.
func (s *Sleeper) Close() { _ = s.timer.Close() }

func (s *Sleeper) wait(delay time.Duration) (err error) {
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
	var rings [8]byte
	_, err = s.timer.Read(rings[:])
	return err
}
