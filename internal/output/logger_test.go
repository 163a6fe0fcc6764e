package output

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

// stalled returns a logger that behaves as if its writer were stuck on stderr.
func stalled(onLoss func()) *Logger {
	l := NewLogger(model.Info, false, onLoss)
	l.emptied = make(chan struct{})
	return l
}

func TestAStalledLogDropsItsOldestLinesAndSaysSo(t *testing.T) {
	const lines = 20_000
	lost := 0
	l := stalled(func() { lost++ })
	for i := range lines {
		l.Print(model.Info, "", fmt.Sprint("line ", i))
	}
	l.Flush(0)
	require.LessOrEqual(t, l.queuedBytes, maxQueuedBytes)
	require.Contains(t, string(l.nextLine()), fmt.Sprintf("dropped %d lines", lost))
	for i := lost; i < lines; i++ {
		require.Contains(t, string(l.nextLine()), fmt.Sprintf("candor: line %d\n", i))
	}
	require.Nil(t, l.nextLine())
}

func TestForeignTextCannotForgeALine(t *testing.T) {
	l := stalled(nil)
	l.Print(model.Debug, "", "below the level")
	require.False(t, l.HasLogged())
	l.Print(model.Warn, "", "one\n\x1b[2Jtwo"+strings.Repeat("x", 5000))
	line := string(l.nextLine())
	require.Regexp(t, `^\S+Z WARN candor: one \[2Jtwox+\S*\n$`, line)
	require.Less(t, len(line), 4096, "one write to a pipe is atomic up to there")
}
