package check

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAPostmasterThatHasSleptOnIsSpared(t *testing.T) {
	for name, c := range map[string]struct {
		sleeps []uint64 // at each attempt
		want   string   // c for a connection
	}{
		"idle":                  {[]uint64{10, 12, 12, 12, 14, 14, 14}, "c--c--c"},
		"woken by another":      {[]uint64{10, 12, 13, 16, 18}, "c-cc-"},
		"has not reaped":        {[]uint64{10, 11}, "cc"},
		"stopped":               {[]uint64{10, 0, 12}, "ccc"},
		"where nothing is told": {[]uint64{0, 0, 0}, "ccc"},
	} {
		var p postmaster
		got := ""
		for _, sleeps := range c.sleeps {
			if p.trySkip(sleeps) {
				got += "-"
			} else {
				got += "c"
				p.recordServing(sleeps)
			}
		}
		require.Equal(t, c.want, got, name)
	}
}
