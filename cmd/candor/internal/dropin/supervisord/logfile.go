package supervisord

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/output"
)

const (
	// maxPumpThreads is how many threads all logPumps together may block in file system calls. An idle pump blocks none.
	maxPumpThreads = 4
	maxWriteSize   = 32 << 10
	// diskTimeout is how long a stuck write to a log file may hold up the program whose output it is. After that, output is dropped.
	diskTimeout = 5 * time.Second
)

// diskSlots is the semaphore that enforces maxPumpThreads.
var diskSlots = make(chan struct{}, maxPumpThreads)

// logPump copies output from a pipe to a rotated file. When the disk fails or hangs, it drops the output, and the program runs on.
type logPump struct {
	relay    *output.Relay // The pipe, and the goroutine that reads it.
	timeout  time.Duration // How long a write may take before output is dropped.
	warn     func(error)   // Gets only the first error since the last reopen. It must not block.
	refCount int           // How many logs share this pump because they name the same path. logFiles.mutex (logs.go) guards it.

	reopenPending, warned atomic.Bool
	timedOut              bool // The current write has outlasted the timeout. Only the relay's goroutine uses this field.

	// fileLock guards file and buffer. It is a channel so that waiting for it can time out, because the disk may hang.
	fileLock chan struct{}
	file     rotatingFile
	buffer   []byte
}

// startPump starts a pump for a log. It does not wait for the disk, so it fails only if no pipe can be created.
func startPump(log conf.Log, timeout time.Duration, warn func(error)) (*logPump, error) {
	p := &logPump{timeout: timeout, warn: warn, fileLock: make(chan struct{}, 1)}
	p.file = rotatingFile{Log: log, warn: p.warnOnce}
	var err error
	p.relay, err = output.StartRelay(p.writeInBackground, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", log.Path, err)
	}
	p.reopen() // This creates the log file, even if no output ever comes.
	return p, nil
}

// input returns the pipe's write end, which serves every run of the program. Callers must not close it.
func (p *logPump) input() *os.File { return p.relay.WriteEnd() }

// reopen closes the file and opens its path again, as is needed after logrotate has moved the file away. It does not block.
func (p *logPump) reopen() {
	p.warned.Store(false)
	if !p.reopenPending.Swap(true) {
		go func() {
			p.fileLock <- struct{}{}
			p.reopenIfPending()
			<-p.fileLock
		}()
	}
}

// close waits until every writer has closed the pipe and its output is in the file, or until the deadline.
func (p *logPump) close(deadline time.Time) error {
	p.input().Close()
	closed := make(chan struct{})
	go func() {
		<-p.relay.Done()
		p.fileLock <- struct{}{}
		p.reopenIfPending()
		diskSlots <- struct{}{}
		p.file.close()
		<-diskSlots
		<-p.fileLock
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(time.Until(deadline)):
		p.relay.Stop()
		return fmt.Errorf("the end of %s may be missing: the disk is slow, or a process still holds the output open", p.file.Path)
	}
}

// writeInBackground passes output to the disk. Once a write has outlasted the timeout, output is dropped until that write ends.
func (p *logPump) writeInBackground(data []byte) {
	for piece := range slices.Chunk(data, maxWriteSize) {
		if !p.tryLockFile() {
			continue
		}
		p.buffer = append(p.buffer[:0], piece...)
		go func() {
			p.write(p.buffer)
			<-p.fileLock
		}()
	}
}

// tryLockFile takes fileLock, and reports whether it could. It waits up to the timeout, but only once for the same slow write.
func (p *logPump) tryLockFile() bool {
	select {
	case p.fileLock <- struct{}{}:
		p.timedOut = false
		return true
	default:
	}
	if p.timedOut {
		return false
	}
	select {
	case p.fileLock <- struct{}{}:
	case <-time.After(p.timeout):
		p.timedOut = true
	}
	return !p.timedOut
}

// reopenIfPending performs a requested reopen, unless a write has done so already. The caller holds fileLock.
func (p *logPump) reopenIfPending() {
	if p.reopenPending.Load() {
		p.write(nil)
	}
}

// write performs a pending reopen, and then writes data to the file. The caller holds fileLock.
func (p *logPump) write(data []byte) {
	timeoutWarning := time.AfterFunc(p.timeout, func() { p.warnOnce(errors.New("the disk does not answer, so output is dropped")) })
	diskSlots <- struct{}{}
	if p.reopenPending.Swap(false) {
		p.file.close()
	}
	err := p.file.write(data)
	<-diskSlots
	timeoutWarning.Stop()
	if err != nil {
		p.warnOnce(fmt.Errorf("%w, so output is dropped", err))
	}
}

func (p *logPump) warnOnce(err error) {
	if !p.warned.Swap(true) {
		p.warn(fmt.Errorf("log file %s: %w; check its directory and disk", p.file.Path, err))
	}
}

// maxOvershoot is how far past its limit a file may grow while a line is unfinished.
const maxOvershoot = 64 << 10

// rotatingFile is a log file that is rotated at the end of the line which fills it.
// It is opened on demand, so that each write retries after a failure.
type rotatingFile struct {
	conf.Log
	warn func(error) // Gets the errors of rotating and closing the file. write returns the errors that lose output.
	file *os.File    // Nil while the file is closed.
}

func (r *rotatingFile) write(data []byte) error {
	for mayRotate := r.MaxBytes > 0; ; {
		info, err := r.openAndStat()
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return nil
		}
		end, full := len(data), false
		if mayRotate && info.Mode().IsRegular() {
			end, full = splitPoint(data, r.MaxBytes-info.Size())
		}
		n, err := r.file.Write(data[:end])
		data = data[n:]
		if err != nil {
			return err
		}
		if !full {
			return nil
		}
		if err := r.rotate(); err != nil {
			r.warn(fmt.Errorf("%w, so it grows past its limit", err))
			mayRotate = false
		}
	}
}

// splitPoint returns how much of data belongs in a file with that much room, and whether the file is then full.
func splitPoint(data []byte, room int64) (end int, full bool) {
	if int64(len(data)) < room {
		return len(data), false
	}
	from := int(max(room-1, 0))
	if i := bytes.IndexByte(data[from:], '\n'); i >= 0 {
		return from + i + 1, true
	}
	return len(data), int64(len(data))-room >= maxOvershoot
}

// openAndStat opens the file if it is closed. It calls Stat every time, because logrotate may have truncated the file.
func (r *rotatingFile) openAndStat() (fs.FileInfo, error) {
	if r.file == nil {
		// Without O_NONBLOCK, a FIFO that has no reader would block a thread.
		file, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
		if err != nil {
			return nil, err
		}
		r.file = file
	}
	return r.file.Stat()
}

func (r *rotatingFile) close() {
	if r.file == nil {
		return
	}
	if err := r.file.Close(); err != nil {
		r.warn(err)
	}
	r.file = nil
}

func (r *rotatingFile) rotate() error {
	if r.Backups <= 0 {
		return r.file.Truncate(0)
	}
	// Rename log to log.1, log.1 to log.2 and so on, but stop at the first unused number. Otherwise, if renaming the log itself
	// kept failing, each new attempt would shift the backups again and overwrite the oldest, until none was left.
	last := 1
	for ; last < r.Backups; last++ {
		if _, err := os.Lstat(r.backupPath(last)); err != nil {
			break
		}
	}
	for n := last; n > 0; n-- {
		if err := os.Rename(r.backupPath(n-1), r.backupPath(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	r.close()
	return nil
}

// backupPath returns the path of a numbered backup. Number 0 is the file itself.
func (r *rotatingFile) backupPath(backup int) string {
	if backup == 0 {
		return r.Path
	}
	return r.Path + "." + strconv.Itoa(backup)
}
