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

// Guard holds one data directory for the life of the process.
type Guard struct {
	cfg   model.DataGuard
	dir   string
	locks *Locks // nil if it only watches
	// marker, if set, is a pattern for the entry that shows that there is data. Else any file does.
	marker string
	warn   func(text string)

	mutex    sync.Mutex
	baseline baseline
}

// NewGuard returns a guard that has not looked at its directory yet.
func NewGuard(cfg model.DataGuard, locks *Locks, warn func(text string)) *Guard {
	return &Guard{cfg: cfg, dir: cfg.Dir, locks: locks, warn: warn}
}

// Recall returns what the history remembers of a directory that is now empty, or is not. It may take its time.
type Recall func(empty bool) (model.DataState, error)

// Admit locks the directory and decides whether the program may start on it. It returns what to remember from now on.
// It asks the history only once it has the lock, since the container that had it was writing both.
func (g *Guard) Admit(ctx context.Context, recall Recall, waiting func(why string)) (model.DataState, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err := g.checkKind(); err != nil {
		return model.NoData, err
	}
	if err := g.locks.Take(ctx, g.dir, g.cfg.LockTimeout, waiting, g.warn); err != nil {
		return model.NoData, err
	}
	return g.judge(recall)
}

// Foresee returns the error that Admit would, without taking the lock. It is for a guard that nothing else uses.
func (g *Guard) Foresee(remembered model.DataState) error {
	if err := g.checkKind(); err != nil {
		return err
	}
	_, err := g.judge(func(bool) (model.DataState, error) { return remembered, nil })
	return err
}

func (g *Guard) checkKind() error {
	if info, err := os.Stat(g.dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory; check --data-dir", g.dir)
	}
	return nil
}

func (g *Guard) judge(recall Recall) (model.DataState, error) {
	if err := g.checkRequirements(); err != nil {
		return model.NoData, err
	}
	g.baseline = baseline{}
	remembered, err := recall(g.contents() == none)
	if err != nil {
		return model.NoData, err
	}
	switch found := g.contents(); {
	case found == unknown:
		g.warn(fmt.Sprintf("candor cannot read %s, so it may miss a loss of data or a second container; run candor as a user who can", g.dir))
		return remembered, nil
	case found == some && remembered == model.DataFilling:
		g.warn(fmt.Sprintf("the run that first filled %s never became ready, so its set-up may be incomplete; if the database misbehaves, empty it and start again", g.dir))
		return remembered, nil
	case found == some:
		return model.DataFilled, nil
	case remembered == model.DataFilled && g.cfg.RequireData:
		return remembered, fmt.Errorf("%s held data before and is empty now; the volume may be lost or replaced. Restore it or, if that is intended, start once with --require-data=false", g.dir)
	case remembered == model.DataFilled:
		g.warn(fmt.Sprintf("%s held data before and is empty now, so the database starts from nothing; --require-data would refuse that", g.dir))
	}
	return model.DataFilling, nil
}

func (g *Guard) checkRequirements() error {
	if g.cfg.RequireMount && linux.InImage(nearestExisting(g.dir)) {
		return fmt.Errorf("%s is not on a mounted volume, so its data would end with the container. Mount the volume or, if that is intended, drop --require-mount", g.dir)
	}
	for _, name := range g.cfg.RequireFiles {
		if err := unix.Access(filepath.Join(g.dir, name), unix.F_OK); err != nil {
			return fmt.Errorf("%s does not hold %s (%w); it may be the wrong volume. Mount the right one or, if it is new, create that file or drop --require-file", g.dir, name, err)
		}
	}
	return nil
}

func nearestExisting(path string) string {
	for path != "/" && unix.Access(path, unix.F_OK) != nil {
		path = filepath.Dir(path)
	}
	return path
}

// OLD PACKAGE COMMENT, to be folded in:
// Package volume guards a data directory. It changes nothing
// there. Any call may hang with the volume, so none belongs on the loop.
