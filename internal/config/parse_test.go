package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPercentOrOff(t *testing.T) {
	for value, want := range map[string]float64{"90": 90, "90%": 90, "92.5 %": 92.5, "off": 0, "Off": 0} {
		got, err := parsePercent(value)
		require.NoError(t, err, value)
		require.Equal(t, want, got, value)
	}
	for _, value := range []string{"0", "0.9", "100", "-5", "NaN", "2Gi", "%", "on"} {
		_, err := parsePercent(value)
		require.ErrorContains(t, err, "like 90, or off", value)
	}
}
