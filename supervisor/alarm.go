package supervisor

import "time"

// alarm wakes the loop at the machine's next deadline. The zero alarm is off.
type alarm struct {
	at    time.Time
	timer *time.Timer
}

// set moves the alarm. The zero time turns it off.
func (a *alarm) set(at time.Time) {
	switch {
	case at.Equal(a.at):
	case at.IsZero():
		a.timer.Stop()
	case a.timer == nil:
		a.timer = time.NewTimer(time.Until(at))
	default:
		a.timer.Reset(time.Until(at))
	}
	a.at = at
}

func (a *alarm) rings() <-chan time.Time {
	if a.timer == nil {
		return nil
	}
	return a.timer.C
}
