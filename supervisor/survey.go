package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/firstboot"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
)

// survey answers the machine in the background. The processes come last, so that they are fresh when a signal follows.
func (l *loop) survey(query lifecycle.Survey) {
	// The program may answer that signal by writing to the termination log. So candor's own write gets a short head start.
	const headStart = 20 * time.Millisecond
	written, runs := l.terminationLog.Written(), make([]*run, len(query.Runs))
	for i, own := range query.Runs {
		runs[i] = l.programs.of(own.Run).run
	}
	l.background.Go(func() {
		background.Await(written, headStart)
		seen := surveyed{Runs: map[lifecycle.RunID]lifecycle.RunSight{}}
		for i, own := range query.Runs {
			seen.Runs[own.Run] = runs[i].sight(own)
		}
		seen.Survey = proc.Survey(query.Query)
		l.post(seen)
	})
}

// sight reads what a survey has to show of a run besides its processes. A hung volume delays it only briefly.
func (r *run) sight(query lifecycle.RunQuery) lifecycle.RunSight {
	sight, _ := background.Within(&r.sightReader, diskPatience, func() (sight lifecycle.RunSight) {
		if query.PIDFile {
			sight.PIDFile = process.PID(r.pidFile.Read())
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
			sight.Reach = firstboot.Network
		case listens:
			sight.Reach = firstboot.Loopback
		}
		return sight
	})
	return sight
}

// surveyed is the result of a survey, with the side commands still in it.
type surveyed lifecycle.Surveyed

func (s surveyed) deliverTo(l *loop) {
	s.Processes = l.sideCommands.hideIn(s.Processes)
	proc.SetAges(s.Processes)
	l.dispatch(lifecycle.Surveyed(s))
}
