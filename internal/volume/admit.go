// Package volume guards a data directory. It never leaves or deletes a file
// there. Any call may hang with the volume, so none belongs on the loop.
package volume

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/kernfs"
	"github.com/candor-init/candor/internal/model"
)

// Guard holds one data directory for the life of the process.
type Guard struct {
	cfg  model.Data
	dir  string
	warn func(text string)

	mutex    sync.Mutex
	held     map[string]*os.File
	admitted bool
	baseline baseline
}

// New returns a guard that has not looked at its directory yet.
func New(cfg model.Data, warn func(text string)) *Guard {
	return &Guard{cfg: cfg, dir: cfg.Dir, warn: warn, held: map[string]*os.File{}}
}

// Recall returns what the history remembers of a directory that is now empty, or is not. It may take its time.
type Recall func(empty bool) (history.Data, error)

// Admit locks the directory and decides whether the program may start on it. It returns what to remember from now on.
// It asks the history only once it has the lock, since the container that had it was writing both.
func (g *Guard) Admit(ctx context.Context, recall Recall, waiting func(why string)) (history.Data, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err := g.checkKind(); err != nil {
		return history.NoData, err
	}
	if err := g.lock(ctx, waiting); err != nil {
		return history.NoData, err
	}
	return g.judge(recall)
}

// Foresee returns the error that Admit would, without taking the lock. It is for a guard that nothing else uses.
func (g *Guard) Foresee(remembered history.Data) error {
	if err := g.checkKind(); err != nil {
		return err
	}
	_, err := g.judge(func(bool) (history.Data, error) { return remembered, nil })
	return err
}

func (g *Guard) checkKind() error {
	if info, err := os.Stat(g.dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory; check --data-dir", g.dir)
	}
	return nil
}

func (g *Guard) judge(recall Recall) (history.Data, error) {
	if err := g.checkRequirements(); err != nil {
		return history.NoData, err
	}
	g.baseline = baseline{}
	remembered, err := recall(g.contents() == none)
	if err != nil {
		return history.NoData, err
	}
	switch found := g.contents(); {
	case found == unknown:
		g.warn(fmt.Sprintf("candor cannot read %s, so it may miss a loss of data or a second container; run candor as a user who can", g.dir))
		return remembered, nil
	case found == some && remembered == history.Filling:
		g.warn(fmt.Sprintf("the run that first filled %s never became ready, so its set-up may be incomplete; if the database misbehaves, empty it and start again", g.dir))
		return remembered, nil
	case found == some:
		return history.Filled, nil
	case remembered == history.Filled && g.cfg.RequireData:
		return remembered, fmt.Errorf("%s held data before and is empty now; the volume may be lost or replaced. Restore it or, if that is intended, start once without --require-data", g.dir)
	case remembered == history.Filled:
		g.warn(fmt.Sprintf("%s held data before and is empty now, so the database starts from nothing; --require-data would refuse that", g.dir))
	}
	return history.Filling, nil
}

func (g *Guard) lock(ctx context.Context, waiting func(why string)) error {
	// The waits are added up, and no clock is read, so that a pause of the container does not count.
	var waited time.Duration
	for attempt := 0; ; attempt++ {
		contested, err := g.claim()
		if !contested {
			if !g.admitted {
				g.warnOfWeakLock(err)
			}
			g.admitted = true
			return nil
		}
		// One that holds the lock already sees only a newcomer's brief attempt.
		if !g.admitted {
			g.release()
		}
		if attempt == 1 {
			waiting(fmt.Sprintf("another container holds %s; waiting up to %s (--lock-timeout)", g.dir, human.Duration(g.cfg.LockTimeout)))
		}
		if attempt > 1 && waited > g.cfg.LockTimeout {
			return fmt.Errorf("another container still holds %s after %s. Stop that one first or, if it is just slow to end, raise --lock-timeout",
				g.dir, human.Duration(g.cfg.LockTimeout))
		}
		delay := 20*time.Millisecond + rand.N(80*time.Millisecond) // so that two newcomers part
		if !background.Sleep(ctx, delay, nil) {
			return ctx.Err()
		}
		waited += delay
	}
}

func (g *Guard) warnOfWeakLock(lockErr error) {
	network := []int64{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC}
	var filesystem unix.Statfs_t
	if lockErr != nil {
		g.warn(fmt.Sprintf("%s cannot be locked (%v); make sure by other means that only one container uses it", g.dir, lockErr))
	} else if unix.Statfs(g.nearestExisting(), &filesystem) == nil && slices.Contains(network, filesystem.Type) {
		g.warn(fmt.Sprintf("%s is on a network file system, where candor's lock may hold on this node only; use a ReadWriteOncePod claim", g.dir))
	}
}

func (g *Guard) checkRequirements() error {
	if g.cfg.RequireMount && InImage(g.nearestExisting()) {
		return fmt.Errorf("%s is not on a mounted volume, so its data would end with the container. Mount the volume or, if that is intended, drop --require-mount", g.dir)
	}
	for _, name := range g.cfg.RequireFiles {
		if err := unix.Access(filepath.Join(g.dir, name), unix.F_OK); err != nil {
			return fmt.Errorf("%s does not hold %s (%w); it may be the wrong volume. Mount the right one or, if it is new, create that file or drop --require-file", g.dir, name, err)
		}
	}
	return nil
}

func (g *Guard) nearestExisting() string {
	path := g.dir
	for path != "/" && unix.Access(path, unix.F_OK) != nil {
		path = filepath.Dir(path)
	}
	return path
}

// InImage reports whether a path lies in the container's own layer, and not on a volume.
func InImage(path string) bool { return mountOf(path) == mountOf("/") }

// mountOf identifies the mount that path lies on. The device alone would miss a bind mount.
func mountOf(path string) (id [2]uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return id
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	id[0] = kernfs.Value(kernfs.Read("/proc/self/fdinfo/"+strconv.Itoa(fd)), "mnt_id:")
	if id[0] == 0 && unix.Fstat(fd, &info) == nil {
		id[1] = info.Dev
	}
	return id
}
