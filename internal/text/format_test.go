package text

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDuration(t *testing.T) {
	for want, d := range map[string]time.Duration{
		"0ms": -time.Second, "20ms": 20500 * time.Microsecond, "1.5s": 1590 * time.Millisecond, "42s": 42900 * time.Millisecond,
		"5m": 5 * time.Minute, "4m5s": 245 * time.Second, "3h12m": 192*time.Minute + time.Second, "2d1h": 49 * time.Hour,
	} {
		require.Equal(t, want, Duration(d))
	}
}

func TestLine(t *testing.T) {
	require.Equal(t, "a [31m b?", SafeLine("a\x1b[31m\n\tb\xff", 20))
	require.Equal(t, "éé...", SafeLine("ééééé", 8))
}

func TestNearest(t *testing.T) {
	nearest, edits := Nearest("stop-signl", []string{"stop-on", "stop-signal", "signal-map"})
	require.Equal(t, "stop-signal", nearest)
	require.Equal(t, 1, edits)
}
