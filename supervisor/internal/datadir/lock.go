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

// Locks is one container's locks on data directories. They keep out other containers, but not other programs of this one.
//
// Each is an open file description (OFD) read lock on one byte of the directory itself or, until that exists, of its
// nearest ancestor, at an offset hashed from the rest of the path. Such a lock needs no file, ends with the process,
// and unlike flock cannot get in the way of a database that locks its own directory.
type Locks struct {
	mutex sync.Mutex
	// open has each directory only once, since the locks of two descriptors would conflict with each other.
	open []openedDir
	// acquired is the paths for which Take has succeeded.
	acquired []string
}

type openedDir struct {
	file *os.File
	info os.FileInfo
}

// Take locks a directory until Release or the container's end, and waits for up to timeout while another container has it.
// It calls waiting once if it has to wait, and warn if the lock cannot be relied on.
func (l *Locks) Take(ctx context.Context, dir string, timeout time.Duration, waiting, warn func(text string)) error {
	l.mutex.Lock()
	isFirstTake := !slices.Contains(l.acquired, dir)
	l.mutex.Unlock()
	// The waits are added up, and no clock is read, so that a pause of the container does not count.
	var waited time.Duration
	for attempt := 0; ; attempt++ {
		contested, err := l.setLock(dir, unix.F_RDLCK)
		switch {
		case !contested && isFirstTake:
			warnOfWeakLock(dir, err, warn)
			l.mutex.Lock()
			defer l.mutex.Unlock()
			l.acquired = append(l.acquired, dir)
			return nil
		case !contested:
			return nil
		case isFirstTake:
			// Unlock before the retry, or two waiting containers would block each other. If this container holds dir from an earlier Take,
			// it keeps the lock: the conflict is then only a waiting container's try, which that container undoes here.
			_, _ = l.setLock(dir, unix.F_UNLCK)
		}
		if attempt == 1 {
			waiting(fmt.Sprintf("another container holds %s; waiting up to %s (--lock-timeout)", dir, text.Duration(timeout)))
		}
		if attempt > 1 && waited > timeout {
			return fmt.Errorf("another container still holds %s after %s. Stop that one first (a Deployment needs the strategy Recreate) or, if it is just slow to end, raise --lock-timeout",
				dir, text.Duration(timeout))
		}
		// The jitter keeps two containers that start together from colliding again.
		delay := 20*time.Millisecond + rand.N(80*time.Millisecond)
		if !background.Sleep(ctx, delay, nil) {
			return ctx.Err()
		}
		waited += delay
	}
}

// Release gives up every lock, so that another container need not wait for this one to end.
func (l *Locks) Release() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, dir := range l.open {
		_ = dir.file.Close()
	}
	l.open, l.acquired = nil, nil
}

func warnOfWeakLock(dir string, lockErr error, warn func(text string)) {
	network := []int64{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC,
	}
	if lockErr != nil {
		warn(fmt.Sprintf("%s cannot be locked (%v); make sure by other means that only one container uses it", dir, lockErr))
	} else if slices.Contains(network, statfs(nearestExisting(dir)).Type) {
		warn(fmt.Sprintf("%s is on a network file system, where candor's lock may hold on this node only; use a ReadWriteOncePod claim", dir))
	}
}

// lockRange returns the byte of ancestor whose lock stands for dir. ancestor may be dir itself.
func lockRange(kind int16, ancestor, dir string) *unix.Flock_t {
	rest, _ := filepath.Rel(ancestor, dir)
	hash := fnv.New32a()
	hash.Write([]byte(rest))
	return &unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: int64(hash.Sum32()), Len: 1}
}

// setLock with F_RDLCK locks dir or, if that is missing, its nearest ancestor that exists. With F_UNLCK it unlocks dir's byte in dir and
// every ancestor. It reports whether another container has locked dir at any of those levels. On nil Locks it does nothing.
func (l *Locks) setLock(dir string, kind int16) (contested bool, err error) {
	applied := false
	for path := dir; l != nil; path = filepath.Dir(path) {
		if ancestor := l.openOnce(path); ancestor != nil {
			if !applied || kind == unix.F_UNLCK { // Unlock every level, since dir may have appeared after its parent was locked.
				applied, err = true, unix.FcntlFlock(ancestor.Fd(), unix.F_OFD_SETLK, lockRange(kind, path, dir))
			}
			// Each container locks first and tests second, so of two that do so at once, at least one sees the other.
			other := lockRange(unix.F_WRLCK, path, dir)
			contested = contested || unix.FcntlFlock(ancestor.Fd(), unix.F_OFD_GETLK, other) == nil && other.Type != unix.F_UNLCK
		}
		if path == "/" {
			break
		}
	}
	return contested, err
}

// openOnce opens the directory at path, reusing its descriptor if it is open already, or returns nil. The descriptor stays open,
// since closing it would drop its lock.
func (l *Locks) openOnce(path string) *os.File {
	file, err := openDir(path)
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
	l.open = append(l.open, openedDir{file, info})
	return file
}
