package datadir

import (
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/text"
)

// Locks are one container's claims on data directories. They keep out other containers, and never each other.
//
// A claim is a read lock on one byte of the directory itself or, until it exists, of its nearest
// parent, at an offset made from the rest of the path. It needs no file, ends with the process,
// and unlike flock cannot get in the way of a database that locks its own directory.
type Locks struct {
	mutex sync.Mutex
	open  []openDir // each once, since the locks of two descriptors would be in each other's way
	won   []string
}

type openDir struct {
	file *os.File
	info os.FileInfo
}

// Take locks a directory until the container ends, and waits for up to timeout while another container has it.
func (l *Locks) Take(ctx context.Context, dir string, timeout time.Duration, waiting, warn func(text string)) error {
	l.mutex.Lock()
	isNewcomer := !slices.Contains(l.won, dir)
	l.mutex.Unlock()
	// The waits are added up, and no clock is read, so that a pause of the container does not count.
	var waited time.Duration
	for attempt := 0; ; attempt++ {
		contested, err := l.claim(dir, unix.F_RDLCK)
		switch {
		case !contested && isNewcomer:
			warnOfWeakLock(dir, err, warn)
			l.mutex.Lock()
			defer l.mutex.Unlock()
			l.won = append(l.won, dir)
			return nil
		case !contested:
			return nil
		case isNewcomer: // One that holds the lock already sees only a newcomer's brief attempt.
			_, _ = l.claim(dir, unix.F_UNLCK)
		}
		if attempt == 1 {
			waiting(fmt.Sprintf("another container holds %s; waiting up to %s (--lock-timeout)", dir, text.Duration(timeout)))
		}
		if attempt > 1 && waited > timeout {
			return fmt.Errorf("another container still holds %s after %s. Stop that one first (a Deployment needs the strategy Recreate) or, if it is just slow to end, raise --lock-timeout",
				dir, text.Duration(timeout))
		}
		delay := 20*time.Millisecond + rand.N(80*time.Millisecond) // so that two newcomers part
		if !background.Sleep(ctx, delay, nil) {
			return ctx.Err()
		}
		waited += delay
	}
}

// Release gives up every claim, ahead of the container's end.
func (l *Locks) Release() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, dir := range l.open {
		_ = dir.file.Close()
	}
	l.open, l.won = nil, nil
}

func warnOfWeakLock(dir string, lockErr error, warn func(text string)) {
	network := []int64{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC}
	var filesystem unix.Statfs_t
	if lockErr != nil {
		warn(fmt.Sprintf("%s cannot be locked (%v); make sure by other means that only one container uses it", dir, lockErr))
	} else if unix.Statfs(nearestExisting(dir), &filesystem) == nil && slices.Contains(network, filesystem.Type) {
		warn(fmt.Sprintf("%s is on a network file system, where candor's lock may hold on this node only; use a ReadWriteOncePod claim", dir))
	}
}

func claimRange(kind int16, holder, dir string) *unix.Flock_t {
	rest, _ := filepath.Rel(holder, dir)
	hash := fnv.New32a()
	hash.Write([]byte(rest))
	return &unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: int64(hash.Sum32()), Len: 1}
}

// claim locks or unlocks the directory or its nearest parent, and reports whether someone else has a lock. Nil Locks take none.
func (l *Locks) claim(dir string, kind int16) (contested bool, err error) {
	claimed := false
	for path := dir; l != nil; path = filepath.Dir(path) {
		if holder := l.openOnce(path); holder != nil {
			if !claimed || kind == unix.F_UNLCK { // The directory may have appeared since its parent was locked.
				claimed, err = true, unix.FcntlFlock(holder.Fd(), unix.F_OFD_SETLK, claimRange(kind, path, dir))
			}
			// Locking first and looking second means that of two at once, at least one sees the other.
			other := claimRange(unix.F_WRLCK, path, dir)
			contested = contested || unix.FcntlFlock(holder.Fd(), unix.F_OFD_GETLK, other) == nil && other.Type != unix.F_UNLCK
		}
		if path == "/" {
			break
		}
	}
	return contested, err
}

// openOnce returns the directory now at path, or nil. It stays open, and so keeps its lock.
func (l *Locks) openOnce(path string) *os.File {
	file, err := OpenDir(path)
	if err != nil {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, known := range l.open {
		if os.SameFile(known.info, info) {
			_ = file.Close()
			return known.file
		}
	}
	l.open = append(l.open, openDir{file, info})
	return file
}
