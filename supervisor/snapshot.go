package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// takeSnapshot takes a snapshot (one reading of the process tree) in the background, and gives it to the state machine, along
// with what readFacts finds for each run (one start of a program) in query. The tree is read last, so that its pids are fresh if
// the machine goes on to signal them.
func (l *loop) takeSnapshot(query machine.TakeSnapshot) {
	// On getting the snapshot, the state machine may send a program its stop signal, and the program may then write to Kubernetes's
	// /dev/termination-log. Wait briefly for any write of candor's to that file, so that it does not overwrite the program's message.
	const headStart = 20 * time.Millisecond
	written, runs := l.terminationLog.Written(), make([]*run, len(query.Runs))
	for i, runQuery := range query.Runs {
		runs[i] = l.programs.of(runQuery.Run).run
	}
	l.background.Go(func() {
		background.WaitClosed(written, headStart)
		taken := machine.SnapshotTaken{Runs: map[machine.RunID]machine.RunFacts{}}
		for i, runQuery := range query.Runs {
			taken.Runs[runQuery.Run], _ = background.CallWithTimeout(&runs[i].factsReader, volumeTimeout, func() machine.RunFacts {
				return runs[i].readFacts(runQuery)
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

// readFacts reads a run's pid file, data directory, output and listening sockets, as far as query asks. It may hang on a volume, so it must
// not run on the supervisor's event loop.
func (r *run) readFacts(query machine.RunQuery) (answer machine.RunFacts) {
	if query.PIDFile {
		answer.PIDInFile = model.PID(r.pidFile.Read())
	}
	if query.Written {
		answer.WrittenDir, answer.HasMarker = r.startupWatch.setup.Poll(query.Creators)
	}
	if query.Fatal && r.output != nil && r.evidence.namesServer {
		answer.Fatal = r.evidence.logRules.HasFatalLine(r.output.lines(time.Time{}), time.Now())
	}
	if query.Reach {
		switch listens, exposed := r.startupWatch.locator.Listening(); {
		case exposed:
			answer.Reach = server.Network
		case listens:
			answer.Reach = server.Loopback
		}
	}
	return answer
}
