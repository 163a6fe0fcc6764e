package linux

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Each number is that of its field in proc(5), except for two that may be negative.
const statFields = " S 4 5 6 7 -1 9 10 11 12 13 14 15 16 17 18 -19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52\n"

func numberedStat(name string) stat {
	return stat{
		name: name, state: 'S', parent: 4, group: 5, flags: 9, cpu: 620 * time.Millisecond,
		threads: 20, startTicks: 22, stackAddress: 28, blocked: 32, ignored: 33, caught: 34, exitStatus: 52,
	}
}

func TestATruncatedStatIsRefused(t *testing.T) {
	for _, line := range []string{"", "1 (db", "1 )db( S", "1 (db)", "1 (db)" + statFields[:40]} {
		_, ok := parseStat(line)
		require.False(t, ok, line)
	}
}

func TestTheKernelsOwnStat(t *testing.T) {
	s, ok := readStat(os.Getpid())
	require.True(t, ok)
	require.Equal(t, []int{os.Getppid(), syscall.Getpgrp()}, []int{s.parent, s.group})
	require.False(t, s.dead() || s.dying())
}

func TestAProcessIsNotDeadWhileAThreadRuns(t *testing.T) {
	require.True(t, stat{state: 'Z', threads: 1}.dead())
	require.False(t, stat{state: 'Z', threads: 2}.dead())
}

// A process chooses its name, and must not be able to forge a field with it.
func FuzzParseStat(f *testing.F) {
	for _, name := range []string{"postgres", "", "a) Z 1 (b", "((", "two\nlines", "1 (db)" + statFields} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		s, ok := parseStat("1 (" + name + ")" + statFields)
		require.True(t, ok)
		require.Equal(t, numberedStat(name), s)
	})
}
