package output

import (
	"bytes"
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// atomicWrite is PIPE_BUF: the kernel lets no other writer into a write of at most this size.
const atomicWrite = 4096

// Destination is a stream that others write to as well, such as the container's stderr.
type Destination struct {
	File *os.File
	// Report gets the first failure. Output that cannot be written is dropped, and the program runs on.
	Report func(error)

	failed  bool
	written atomic.Uint64
}

// Deliver writes whole lines at a time where it can, so that another writer's line never lands inside one.
func (d *Destination) Deliver(data []byte) {
	raw, err := d.File.SyscallConn()
	if err == nil {
		var writeErr error
		// File.Write would take a lock that candor's own log needs, and fail if another process made the stream non-blocking.
		err = raw.Control(func(fd uintptr) { writeErr = d.write(int(fd), data) })
		err = errors.Join(err, writeErr)
	}
	if err != nil && !d.failed {
		d.failed = true
		d.Report(err)
	}
}

// Written counts bytes, which tells a slow reader from a stalled one.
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

// wholeLines returns as many lines as one atomic write takes, or else the one line that is too long for that.
func wholeLines(data []byte) []byte {
	if len(data) <= atomicWrite {
		return data
	}
	if end := bytes.LastIndexByte(data[:atomicWrite], '\n'); end >= 0 {
		return data[:end+1]
	}
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return data[:end+1]
	}
	return data
}
