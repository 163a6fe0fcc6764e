package output

import (
	"bytes"
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxAtomicWrite is PIPE_BUF: the kernel never interleaves a write of up to this size with another write to the same pipe.
const maxAtomicWrite = 4096

// stderrInMidLine says that the last write to stderr did not end its line, as Erlang's report of a crash dump does not.
var stderrInMidLine atomic.Bool

// Destination is a stream that other processes write to as well, such as the container's stderr.
type Destination struct {
	File *os.File
	// OnError is called for the first write error only. Output that cannot be written is dropped, and the program runs on.
	OnError func(error)

	errorReported bool
	written       atomic.Uint64
}

// Deliver writes data in whole lines where it can, so that another writer's line does not land inside one of them.
func (d *Destination) Deliver(data []byte) {
	if d.File == os.Stderr && len(data) > 0 {
		stderrInMidLine.Store(data[len(data)-1] != '\n')
	}
	raw, err := d.File.SyscallConn()
	if err == nil {
		var writeErr error
		// File.Write is avoided for two reasons. It holds the os.File's lock while it blocks, which would hold up candor's own log lines
		// to the same file. And it fails with EAGAIN if another process that shares the stream has made it non-blocking.
		err = raw.Control(func(fd uintptr) { writeErr = d.write(int(fd), data) })
		err = errors.Join(err, writeErr)
	}
	if err != nil && !d.errorReported {
		d.errorReported = true
		d.OnError(err)
	}
}

// Written returns the number of bytes written so far. If the number grows, the stream's reader is slow but not stalled.
func (d *Destination) Written() uint64 { return d.written.Load() }

func (d *Destination) write(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, wholeLines(data))
		switch {
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		default:
			data = data[n:]
			d.written.Add(uint64(n))
		}
	}
	return nil
}

// wholeLines returns as many of data's first lines as fit in one atomic write, or the first line alone if that is too long.
func wholeLines(data []byte) []byte {
	if len(data) <= maxAtomicWrite {
		return data
	}
	if end := bytes.LastIndexByte(data[:maxAtomicWrite], '\n'); end >= 0 {
		return data[:end+1]
	}
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return data[:end+1]
	}
	return data
}
