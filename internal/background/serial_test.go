package background

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAHungVolumeIsAskedOnceAndDelaysBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var patient SerialCaller
		calls, answer, start := 0, make(chan int), time.Now()
		for range 5 {
			_, ok := CallWithTimeout(&patient, time.Second, func() int {
				calls++
				return <-answer
			})
			assert.False(t, ok)
		}
		assert.Equal(t, 5*time.Second, time.Since(start))
		answer <- 1
		got, _ := CallWithTimeout(&patient, time.Second, func() int { return calls })
		assert.Equal(t, 1, got)
	})
}
