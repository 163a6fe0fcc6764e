package supervisord

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// maxOvershoot is how far past its limit a file may grow while a line is unfinished.
const maxOvershoot = 64 << 10

// rotatingFile is opened on demand, so that each write retries after a failure.
type rotatingFile struct {
	path     string
	maxBytes int64
	backups  int
	report   func(error)
	file     *os.File
}

func (r *rotatingFile) write(data []byte) error {
	for mayRotate := r.maxBytes > 0; ; {
		info, err := r.open()
		if err != nil {
			return err
		}
		if len(data) == 0 {
			return nil
		}
		end, full := len(data), false
		if mayRotate && info.Mode().IsRegular() {
			end, full = cut(data, r.maxBytes-info.Size())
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
			r.report(fmt.Errorf("%w, so it grows past its limit", err))
			mayRotate = false
		}
	}
}

// cut returns how much of data belongs in a file with that much room, and whether the file is then full.
func cut(data []byte, room int64) (end int, full bool) {
	if int64(len(data)) < room {
		return len(data), false
	}
	from := int(max(room-1, 0))
	if i := bytes.IndexByte(data[from:], '\n'); i >= 0 {
		return from + i + 1, true
	}
	return len(data), int64(len(data))-room >= maxOvershoot
}

// open asks for the size every time, because logrotate may have truncated the file.
func (r *rotatingFile) open() (fs.FileInfo, error) {
	if r.file == nil {
		// Without O_NONBLOCK, a FIFO that has no reader would hold a thread.
		file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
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
		r.report(err)
	}
	r.file = nil
}

func (r *rotatingFile) rotate() error {
	if r.backups <= 0 {
		return r.file.Truncate(0)
	}
	// Only the backups below the first gap move, so a rotation that keeps failing loses no more of them.
	last := 1
	for ; last < r.backups; last++ {
		if _, err := os.Lstat(r.name(last)); err != nil {
			break
		}
	}
	for n := last; n > 0; n-- {
		if err := os.Rename(r.name(n-1), r.name(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	r.close()
	return nil
}

func (r *rotatingFile) name(backup int) string {
	if backup == 0 {
		return r.path
	}
	return r.path + "." + strconv.Itoa(backup)
}
