package supervisord

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

// maxOvershoot is how far past its limit a file may grow while a line is unfinished.
const maxOvershoot = 64 << 10

// rotatingFile is a log file that is rotated at the end of the line which fills it.
// It is opened on demand, so that each write retries after a failure.
type rotatingFile struct {
	conf.Log
	warn func(error) // Gets the errors that lose no output.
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
	// Only the backups below the first gap move, so a rotation that keeps failing loses no more of them.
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
