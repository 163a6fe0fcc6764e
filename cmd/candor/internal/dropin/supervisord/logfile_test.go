package supervisord

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

func start(t *testing.T, log conf.Log) (*logPump, <-chan error) {
	return startWithTimeout(t, log, time.Hour)
}

func startWithTimeout(t *testing.T, log conf.Log, timeout time.Duration) (*logPump, <-chan error) {
	reports := make(chan error, 100)
	p, err := startPump(log, timeout, func(err error) { reports <- err })
	require.NoError(t, err)
	return p, reports
}

func send(t *testing.T, p *logPump, text string) {
	_, err := p.input().WriteString(text)
	require.NoError(t, err)
}

func finish(t *testing.T, p *logPump) { require.NoError(t, p.close(time.Now().Add(time.Minute))) }

func content(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return "missing"
	}
	return string(data)
}

func await(t *testing.T, path, want string) {
	require.Eventually(t, func() bool { return content(path) == want }, time.Minute, time.Millisecond)
}

func TestNoByteIsLostAcrossRotations(t *testing.T) {
	const limit = 100_000
	path := filepath.Join(t.TempDir(), "log")
	p, reports := start(t, conf.Log{Path: path, MaxBytes: limit, Backups: 1 << 40})
	var want bytes.Buffer
	for i := range 50_000 {
		fmt.Fprintln(&want, i, strings.Repeat("x", i%200))
	}
	send(t, p, want.String())
	finish(t, p)
	got := content(path)
	for n := 1; content(p.file.backupPath(n)) != "missing"; n++ {
		backup := content(p.file.backupPath(n))
		require.True(t, strings.HasSuffix(backup, "\n"))
		require.InDelta(t, limit+105, len(backup), 105, "a file ends with the line that fills it")
		got = backup + got
	}
	assert.True(t, want.String() == got)
	assert.Empty(t, reports)
}

func TestBackups(t *testing.T) {
	for backups, want := range [][]string{{"d\n", "missing"}, {"d\n", "ccc\n", "missing"}, {"d\n", "ccc\n", "bbb\n", "missing"}} {
		path := filepath.Join(t.TempDir(), "log")
		require.NoError(t, os.WriteFile(path, []byte("old"), 0o644))
		p, _ := start(t, conf.Log{Path: path, MaxBytes: 4, Backups: backups})
		send(t, p, "\nbbb\nccc\nd\n")
		finish(t, p)
		for n := range want {
			assert.Equal(t, want[n], content(p.file.backupPath(n)))
		}
	}
}

func TestOutputWithoutNewlinesStillRotates(t *testing.T) {
	p, _ := start(t, conf.Log{Path: filepath.Join(t.TempDir(), "log"), MaxBytes: 1000, Backups: 100})
	send(t, p, strings.Repeat("x", 1<<20))
	finish(t, p)
	total := 0
	for n := 0; content(p.file.backupPath(n)) != "missing"; n++ {
		size := len(content(p.file.backupPath(n)))
		assert.Less(t, size, 1000+maxOvershoot+maxWriteSize)
		total += size
	}
	assert.Equal(t, 1<<20, total)
}

func TestFailedRotationKeepsAppending(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.Mkdir(path+".1", 0o755))
	p, reports := start(t, conf.Log{Path: path, MaxBytes: 1, Backups: 1})
	send(t, p, "a\nb\nc\n")
	finish(t, p)
	assert.Equal(t, "a\nb\nc\n", content(path))
	require.Len(t, reports, 1)
	assert.ErrorContains(t, <-reports, "grows past its limit")
}

func TestReopen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	p, _ := start(t, conf.Log{Path: path})
	send(t, p, "before\n")
	await(t, path, "before\n")
	require.NoError(t, os.Rename(path, path+".old"))
	p.reopen()
	await(t, path, "")
	send(t, p, "after\n")
	finish(t, p)
	assert.Equal(t, "before\n", content(path+".old"))
	assert.Equal(t, "after\n", content(path))
}

func TestFullDiskDropsAndReportsOnce(t *testing.T) {
	p, reports := start(t, conf.Log{Path: "/dev/full"})
	send(t, p, strings.Repeat("x\n", 1<<19))
	finish(t, p)
	require.Len(t, reports, 1)
	assert.ErrorIs(t, <-reports, syscall.ENOSPC)
}

func TestFailedOpenIsRetried(t *testing.T) {
	path := filepath.Join(t.TempDir(), "later", "log")
	p, reports := start(t, conf.Log{Path: path})
	assert.ErrorIs(t, <-reports, syscall.ENOENT)
	require.NoError(t, os.Mkdir(filepath.Dir(path), 0o755))
	send(t, p, "kept\n")
	finish(t, p)
	assert.Equal(t, "kept\n", content(path))
}

// A FIFO that nobody reads stands in for a hung disk.
func TestHungFileDoesNotBlockTheWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()
	p, reports := startWithTimeout(t, conf.Log{Path: path}, 10*time.Millisecond)
	holder, err := os.OpenFile(path, os.O_WRONLY, 0) // keeps the reader from seeing an early end
	require.NoError(t, err)
	send(t, p, strings.Repeat("x", 8<<20))
	assert.ErrorContains(t, <-reports, "does not answer")
	go func() {
		assert.NoError(t, p.close(time.Now().Add(time.Minute)))
		holder.Close()
	}()
	kept, err := io.Copy(io.Discard, reader)
	require.NoError(t, err)
	assert.NotZero(t, kept)
	assert.Less(t, kept, int64(8<<20))
}

func TestDiskCallsWaitForASlot(t *testing.T) {
	for range maxPumpThreads {
		diskSlots <- struct{}{}
	}
	path := filepath.Join(t.TempDir(), "log")
	p, reports := startWithTimeout(t, conf.Log{Path: path}, time.Millisecond)
	assert.ErrorContains(t, <-reports, "does not answer")
	assert.NoFileExists(t, path)
	for range maxPumpThreads {
		<-diskSlots
	}
	finish(t, p)
	assert.FileExists(t, path)
}

func TestCloseGivesUpOnAWriterThatStays(t *testing.T) {
	p, _ := start(t, conf.Log{Path: filepath.Join(t.TempDir(), "log")})
	child, err := syscall.Dup(int(p.input().Fd()))
	require.NoError(t, err)
	defer syscall.Close(child)
	flags, err := unix.FcntlInt(uintptr(child), unix.F_GETFL, 0)
	require.NoError(t, err)
	assert.Zero(t, flags&unix.O_NONBLOCK, "programs expect blocking output")
	assert.ErrorContains(t, p.close(time.Now()), "may be missing")
	<-p.relay.Done()
}

func TestIdlePumpsHoldNoThreads(t *testing.T) {
	dir, before := t.TempDir(), pprof.Lookup("threadcreate").Count()
	for i := range 200 {
		path := filepath.Join(dir, fmt.Sprint(i))
		p, _ := start(t, conf.Log{Path: path})
		defer finish(t, p)
		send(t, p, "x")
		await(t, path, "x")
	}
	assert.Less(t, pprof.Lookup("threadcreate").Count()-before, 50)
}
