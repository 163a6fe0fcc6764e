package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// takeSnapshot reads the process tree in the background, and gives it to the machine.
// The processes are read last, so that they are fresh when the machine answers with a signal.
func (l *loop) takeSnapshot(query machine.TakeSnapshot) {
	// A program may respond to a stop signal by writing to the termination log, so candor's own write gets a short head start.
	const headStart = 20 * time.Millisecond
	written, runs := l.terminationLog.Written(), make([]*run, len(query.Runs))
	for i, runQuery := range query.Runs {
		runs[i] = l.programs.of(runQuery.Run).run
	}
	l.background.Go(func() {
		background.WaitClosed(written, headStart)
		taken := machine.SnapshotTaken{Runs: map[machine.RunID]machine.RunFacts{}}
		for i, runQuery := range query.Runs {
			taken.Runs[runQuery.Run], _ = background.CallWithTimeout(&runs[i].snapshotReader, volumeTimeout, func() machine.RunFacts {
				return runs[i].answerQuery(runQuery)
			})
		}
		taken.Snapshot = linux.TakeSnapshot(query.SnapshotQuery)
		l.post(func() {
			taken.Processes = l.helpers.removeFrom(taken.Processes)
			linux.SetAges(taken.Processes)
			l.dispatch(taken)
		})
	})
}

// answerQuery reads what the machine wants to know of a run besides its processes. It runs off the loop, and may hang with a volume.
func (r *run) answerQuery(query machine.RunQuery) (answer machine.RunFacts) {
	if query.PIDFile {
		answer.PIDFile = model.PID(r.pidFile.Read())
	}
	if query.Written {
		answer.WrittenDir, answer.Marked = r.firstBoot.dir.Poll(query.Creators)
	}
	if query.Fatal && r.output != nil && r.evidence.namesServer {
		answer.Fatal = r.evidence.signs.HasFatalLine(r.output.lines(time.Time{}), time.Now())
	}
	if query.Reach {
		switch listens, exposed := r.firstBoot.locator.Listening(); {
		case exposed:
			answer.Reach = server.Network
		case listens:
			answer.Reach = server.Loopback
		}
	}
	return answer
}
