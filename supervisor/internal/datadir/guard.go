package datadir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// Guard protects one data directory: it locks it, decides whether a program may start on it, and then watches it for a loss.
type Guard struct {
	cfg   model.DataGuard
	dir   string
	locks *Locks // nil for a guard that takes no lock
	// dataMarker, if set, is a glob for the entry that shows that the directory has data, such as PG_VERSION. Otherwise any file does.
	dataMarker string
	warn       func(text string)

	mutex    sync.Mutex
	baseline baseline
}

// NewGuard returns a guard for cfg.Dir. It does not touch the directory, so it cannot hang.
func NewGuard(cfg model.DataGuard, locks *Locks, warn func(text string)) *Guard {
	return &Guard{cfg: cfg, dir: cfg.Dir, locks: locks, warn: warn}
}

// historyLookup returns whether the directory had data before, according to the history that candor saves across containers.
// It may block. empty says whether the directory is empty at present.
type historyLookup func(empty bool) (model.DataState, error)

// Admit locks the directory and decides whether the program may start on it. It returns the state to store in the history.
// It reads the history only once it has the lock, since the container that had the lock may have been updating the history.
func (g *Guard) Admit(ctx context.Context, lookUp historyLookup, waiting func(why string)) (model.DataState, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err := g.checkIsDir(); err != nil {
		return model.NoDataRecorded, err
	}
	if err := g.locks.Take(ctx, g.dir, g.cfg.LockTimeout, waiting, g.warn); err != nil {
		return model.NoDataRecorded, err
	}
	return g.decide(lookUp)
}

// Preflight returns the error that Admit would, without taking the lock. remembered is the directory's state in the history. Preflight
// clears g.baseline, so it must not be called on a guard that is watching a running program.
func (g *Guard) Preflight(remembered model.DataState) error {
	if err := g.checkIsDir(); err != nil {
		return err
	}
	_, err := g.decide(func(bool) (model.DataState, error) { return remembered, nil })
	return err
}

func (g *Guard) checkIsDir() error {
	if info, err := os.Stat(g.dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory; check --data-dir", g.dir)
	}
	return nil
}

// decide refuses or warns of a directory that the history says had data and that is empty, and returns the state to store.
// It reads the directory again after lookUp, because lookUp may block for long enough that the contents change.
func (g *Guard) decide(lookUp historyLookup) (model.DataState, error) {
	if err := g.checkRequirements(); err != nil {
		return model.NoDataRecorded, err
	}
	g.baseline = baseline{}
	remembered, err := lookUp(g.contents() == holdsNoData)
	if err != nil {
		return model.NoDataRecorded, err
	}
	switch found := g.contents(); {
	case found == unreadable:
		g.warn(fmt.Sprintf("candor cannot read %s, so it may miss a loss of data or a second container; run candor as a user who can", g.dir))
		return remembered, nil
	case found == holdsData && remembered == model.DataFilling:
		g.warn(fmt.Sprintf("the run that first filled %s never became ready, so its set-up may be incomplete; if the database misbehaves, empty it and start again", g.dir))
		return remembered, nil
	case found == holdsData:
		return model.DataFilled, nil
	case remembered == model.DataFilled && g.cfg.RequireData:
		return remembered, fmt.Errorf("%s held data before and is empty now; the volume may be lost or replaced. Restore it or, if that is intended, start once with --require-data=false", g.dir)
	case remembered == model.DataFilled:
		g.warn(fmt.Sprintf("%s held data before and is empty now, so the database starts from nothing; --require-data would refuse that", g.dir))
	}
	return model.DataFilling, nil
}

func (g *Guard) contents() contents {
	if g.dataMarker != "" {
		return findEntry(g.dir, g.dataMarker)
	}
	return findAnyFile(g.dir)
}

// checkRequirements enforces --require-mount and --require-file.
func (g *Guard) checkRequirements() error {
	if g.cfg.RequireMount && linux.OnRootMount(nearestExisting(g.dir)) {
		return fmt.Errorf("%s is not on a mounted volume, so its data would end with the container. Mount the volume or, if that is intended, drop --require-mount", g.dir)
	}
	for _, name := range g.cfg.RequireFiles {
		if err := unix.Access(filepath.Join(g.dir, name), unix.F_OK); err != nil {
			return fmt.Errorf("%s does not hold %s (%w); it may be the wrong volume. Mount the right one or, if it is new, create that file or drop --require-file", g.dir, name, err)
		}
	}
	return nil
}

// nearestExisting returns path if it exists, or else its nearest ancestor that does.
func nearestExisting(path string) string {
	for path != "/" && unix.Access(path, unix.F_OK) != nil {
		path = filepath.Dir(path)
	}
	return path
}

// EmptiedError returns the error that refuses a directory in which a database was created, and which is empty now.
func EmptiedError(dir string) error {
	return fmt.Errorf("%s held data before and is empty now; the volume may be lost or replaced, and a new database would hide that. "+
		"Restore it or, if that is intended, start once with CANDOR_REQUIRE_DATA=false; keep that set if the data is throwaway or the script restores it", dir)
}
