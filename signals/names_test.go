package signals_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/signals"
)

func TestWhatIsNoSignal(t *testing.T) {
	for _, text := range []string{"", "0", "65", "-15", "+15", "SIG", "RTMIN+31", "1.5"} {
		_, err := signals.Parse(text)
		require.Error(t, err, text)
	}
}

func FuzzParse(f *testing.F) {
	for sig := range syscall.Signal(66) {
		f.Add(signals.Name(sig))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if sig, err := signals.Parse(text); err == nil {
			again, err := signals.Parse(signals.Name(sig))
			require.NoError(t, err)
			require.Equal(t, sig, again)
			require.True(t, sig >= 1 && sig <= 64)
		}
	})
}
