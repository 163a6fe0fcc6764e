package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// survey answers the machine in the background. The processes come last, so that they are fresh when a signal follows.
func (l *loop) survey(query machine.TakeSnapshot) {
	// The program may answer that signal by writing to the termination log. So candor's own write gets a short head start.
	const headStart = 20 * time.Millisecond
	written, runs := l.terminationLog.Written(), make([]*run, len(query.Runs))
	for i, own := range query.Runs {
		runs[i] = l.programs.of(own.Run).run
	}
	l.background.Go(func() {
		background.Await(written, headStart)
		seen := surveyed{Runs: map[machine.RunID]machine.RunSight{}}
		for i, own := range query.Runs {
			seen.Runs[own.Run] = runs[i].sight(own)
		}
		seen.Snapshot = linux.Snapshot(query.SnapshotQuery)
		l.post(seen)
	})
}

// sight reads what a survey has to show of a run besides its processes. A hung volume delays it only briefly.
func (r *run) sight(query machine.RunQuery) machine.RunSight {
	sight, _ := background.Within(&r.sightReader, diskPatience, func() (sight machine.RunSight) {
		if query.PIDFile {
			sight.PIDFile = model.PID(r.pidFile.Read())
		}
		if query.Written {
			sight.WrittenDir, sight.Marked = r.firstBoot.dir.Look(query.Creators)
		}
		sight.Fatal = query.Fatal && r.saysFatal()
		if !query.Reach {
			return sight
		}
		switch listens, exposed := r.firstBoot.server.Listening(); {
		case exposed:
			sight.Reach = server.Network
		case listens:
			sight.Reach = server.Loopback
		}
		return sight
	})
	return sight
}

// surveyed is the result of a survey, with the side commands still in it.
type surveyed machine.SnapshotTaken

func (s surveyed) deliverTo(l *loop) {
	s.Processes = l.sideCommands.hideIn(s.Processes)
	linux.SetAges(s.Processes)
	l.dispatch(machine.SnapshotTaken(s))
}
