package supervisor

import (
	"cmp"
	"slices"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
)

// newSearch prepares to find where a run's server listens, if a check needs that. It runs off the loop, before the start.
func (l *loop) newSearch(r *run) *check.Locator {
	if !slices.ContainsFunc(r.cfg.Checks, func(c model.Check) bool { return c.FindsServer }) {
		return nil
	}
	return l.locateServer(r)
}

func (l *loop) locateServer(r *run) *check.Locator {
	db := cmp.Or(database.Find(r.cfg.Preset), &database.Database{Processes: r.cfg.Server.Names, MayTryPorts: true})
	return check.NewLocator(db, r.command.Args, r.command.Env, l.otherPrograms(r))
}

// otherPrograms returns a function that lists the processes which stand for the container's other programs.
func (l *loop) otherPrograms(r *run) func() []model.PID {
	return func() (others []model.PID) {
		for _, p := range l.shared.Latest.Load().Programs {
			if p.Name != r.cfg.Name && slices.ContainsFunc(l.cfg.Programs, func(own *model.Program) bool { return own.Name == p.Name }) {
				others = append(others, model.PID(p.PID))
			}
		}
		return others
	}
}
