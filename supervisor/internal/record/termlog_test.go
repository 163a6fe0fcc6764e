package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

func TestAHungFileDelaysAFlushByASecondAndIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines, written []string
		failures, thaw := 0, make(chan struct{})
		w := NewTerminationLog("/message", "", false, Services{
			CountError: func() { failures++ },
			Log:        func(_ model.Level, _, text string) { lines = append(lines, text) },
		})
		w.writeFile = func(message string) error {
			<-thaw
			written = append(written, message)
			return nil
		}
		start := time.Now()
		w.WriteRunning("db")
		w.Flush()
		w.WriteStopping("db", "SIGTERM to candor", true)
		w.write("candor: stopped")
		w.Flush()
		require.Equal(t, 2*flushTimeout, time.Since(start))
		require.Equal(t, 2, failures)
		require.Len(t, lines, 1)
		require.Contains(t, lines[0], "/message (the write hangs)")

		close(thaw)
		synctest.Wait()
		require.Len(t, written, 2, "the text in between was out of date before it could be written")
		require.Contains(t, written[0], "unreported: killed with no chance to report while running db")
		require.Equal(t, "candor: stopped", written[1])
	})
}

func TestAWriterThatIsOffWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewTerminationLog(model.Off, "", false, Services{})
		w.writeFile = func(string) error {
			t.Error("it wrote")
			return nil
		}
		w.WriteRunning("db")
		w.Flush()
	})
}

func TestSamplesDoNotPileUpInAFileThatCanOnlyBeAddedTo(t *testing.T) {
	for size, notes := range map[int]int{0: 1, 2 << 20: 0} {
		path := filepath.Join(t.TempDir(), "message")
		require.NoError(t, os.WriteFile(path, make([]byte, size), 0o644))
		w := NewTerminationLog(path, "", false, Services{})
		w.WriteRunning("db")
		for used := range uint64(5) {
			background.WaitClosed(w.Written(), time.Hour)
			w.SetMemorySample(model.MemorySample{Used: 90 + used, Limit: 100}, true)
		}
		background.WaitClosed(w.Written(), time.Hour)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, notes, strings.Count(string(content), "out of memory"), size)
	}
}
