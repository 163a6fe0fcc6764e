package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
)

func TestLinesAreDatedByTheirDistanceFromTheLast(t *testing.T) {
	end := time.Now()
	for _, text := range []string{
		"no stamp\n2020-01-01 23:59:00.123 CET [7] old\n\tmore\n2020-01-02  0:00:30 last\n",
		"no stamp\n1:M 01 Jan 2020 23:59:00.123 # old\nmore\n1:M 02 Jan 2020 00:00:30.000 # last",
	} {
		var ages []time.Duration
		for _, line := range dateLines(text, end) {
			ages = append(ages, end.Sub(line.At)/time.Second)
		}
		assert.Equal(t, []time.Duration{90, 90, 90, 0}, ages)
	}
}

func TestOnlyWhatThisRunWroteIsRead(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a[1].log")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe.log"), 0o600))
	for _, pattern := range []string{path, dir + "/*.log"} {
		require.NoError(t, os.WriteFile(path, []byte("earlier run\n"), 0o600))
		log := ServerLog{Pattern: pattern}
		log.SkipExisting()
		assert.Empty(t, log.Lines())

		require.NoError(t, os.WriteFile(path, []byte("earlier run\nthis run\n"), 0o600))
		require.Len(t, log.Lines(), 1)
		assert.Equal(t, "this run", log.Lines()[0].Text)

		require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("a line\n", 1<<17)), 0o600))
		assert.Len(t, log.Lines(), maxLogTail/len("a line\n"))
	}
}

func TestSecretsInFilesAreFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte("hunter2\n"), 0o600))
	assert.Equal(t, database.Secrets{"hunter2\n"}, SecretFiles([]string{"POSTGRES_PASSWORD_FILE=" + path, "POSTGRES_USER_FILE=" + path}))
}

func FuzzDated(f *testing.F) {
	f.Add("2020-01-02T03:04:05Z a\n9999-99-99 99:99:99 b\n1:M 01 Jan 0001 00:00:00.000 c")
	f.Fuzz(func(t *testing.T, text string) {
		end := time.Now()
		for _, line := range dateLines(text, end) {
			require.False(t, line.At.After(end))
		}
	})
}
