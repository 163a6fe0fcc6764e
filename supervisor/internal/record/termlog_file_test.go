package record

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const note, verdict = "candor: unreported: killed with no chance to report.", "candor: failed: db exited."

func TestWriteKeepsWhatTheProgramWrote(t *testing.T) {
	long := strings.Repeat("x", kubeletLimit)
	for name, test := range map[string]struct {
		flag       int
		text, want string
	}{
		"nothing":           {os.O_APPEND, "", verdict + "\n"},
		"appended":          {os.O_APPEND, "bad page\n", verdict + "\nbad page\n"},
		"in its place":      {os.O_TRUNC, "bad page", verdict + "\nbad page"},
		"over its start":    {0, "bad page", verdict + "\nbad page"},
		"of the same shape": {os.O_TRUNC, long[:len(note)-1] + ".\n", verdict + "\n" + long[:len(note)-1] + ".\n"},
		"more than is kept": {os.O_TRUNC, long, long + "\n" + verdict + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := termlogFile{path: filepath.Join(t.TempDir(), "log")}
			require.NoError(t, f.write(note))
			program, err := os.OpenFile(f.path, os.O_WRONLY|test.flag, 0)
			require.NoError(t, err)
			defer program.Close()
			_, err = program.WriteString(test.text)
			require.NoError(t, err)
			require.NoError(t, f.write(verdict))
			content, err := os.ReadFile(f.path)
			require.NoError(t, err)
			require.Equal(t, test.want, string(content))
		})
	}
}

func TestWriteFollowsAReplacedFile(t *testing.T) {
	f := termlogFile{path: filepath.Join(t.TempDir(), "log")}
	require.NoError(t, f.write(note))
	require.NoError(t, os.Remove(f.path))
	require.NoError(t, f.write(verdict))
	content, err := os.ReadFile(f.path)
	require.NoError(t, err)
	require.Equal(t, verdict+"\n", string(content))
}

func TestAFIFOWithNoReaderDoesNotBlock(t *testing.T) {
	f := termlogFile{path: filepath.Join(t.TempDir(), "fifo")}
	require.NoError(t, syscall.Mkfifo(f.path, 0o600))
	require.NoError(t, f.write(verdict))
}

func FuzzMerge(f *testing.F) {
	for _, seed := range []string{"", note + "\n", "theirs\n" + note, "no newline", strings.Repeat("line\n", 900)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, old []byte) {
		line := []byte(verdict + "\n")
		merged := replaceOwnLines(old, line)
		require.Contains(t, string(merged[max(0, len(merged)-kubeletLimit):]), string(line), "the kubelet shows it")
		require.Equal(t, 1, strings.Count("\n"+string(merged), "\n"+ownLinePrefix), "there is one verdict")
		for theirs := range bytes.Lines(old) {
			if !bytes.HasPrefix(theirs, []byte(ownLinePrefix)) {
				require.True(t, bytes.Contains(merged, theirs), "%q is lost", theirs)
			}
		}
		require.Equal(t, merged, replaceOwnLines(merged, line))
		require.Equal(t, string(old), string(withoutRemnant(append([]byte(note+"\n"), old...), []byte(note+"\n"))))
	})
}
