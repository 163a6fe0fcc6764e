package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// loopAnswerTimeout is how long the machine waits for data that it has asked of the supervisor's loop, such as a snapshot (a list of
// processes from /proc). The loop does all the machine's I/O, and a read may be stuck on a hung disk.
const loopAnswerTimeout = 5 * time.Second

// snapshotState tracks the reading of the process tree. At most one snapshot is under way, and an idle candor requests none.
type snapshotState struct {
	pending bool
	at      time.Time   // when the pending snapshot was requested, or the last one arrived; long ago before the first
	reaped  []model.PID // the processes that have ended since the request, whose pids are no longer safe to signal
}

// snapshotNeed says whether a run (one start of a program) needs a snapshot that is newer than some event, such as a health check's answer.
type snapshotNeed uint8

const (
	snapshotFresh     snapshotNeed = iota // the last snapshot is new enough
	snapshotWanted                        // a new snapshot is needed, and has yet to be requested
	snapshotRequested                     // a new snapshot has been requested, and has yet to arrive
)

func (s *snapshotState) recordReaped(pid model.PID) {
	const maxReaped = 1 << 16
	if s.pending && len(s.reaped) < maxReaped {
		s.reaped = append(s.reaped, pid)
	}
}

func (s *snapshotState) deadline() time.Time {
	if !s.pending {
		return time.Time{}
	}
	return s.at.Add(loopAnswerTimeout)
}

// nextSnapshotAt returns when the next snapshot is needed, by a run or by a stop that is under way, or the zero time if none is.
func (m *Machine) nextSnapshotAt() (at time.Time) {
	if m.snapshot.pending || m.phase == finished {
		return time.Time{}
	}
	needAfter := func(interval time.Duration, needed bool) {
		if due := m.snapshot.at.Add(interval); needed && (at.IsZero() || due.Before(at)) {
			at = due
		}
	}
	for s := range m.stops {
		needAfter(s.SnapshotInterval())
	}
	for _, p := range m.programs {
		if !p.hasRun() {
			continue
		}
		r := p.run
		needAfter(min(p.cfg.StallTimeout/4, 5*time.Second), p.watchedForStall())
		needAfter(0, r.snapshotNeed == snapshotWanted || m.reached(r.oomKill.recheckAt) || p.trackedAlive() && r.pendingSignals != nil)
		if p.searching() {
			searchAt := m.nextSearchAt(p)
			needAfter(searchAt.Sub(m.snapshot.at), !searchAt.IsZero())
		}
	}
	return at
}

func (m *Machine) requestSnapshotIfDue() {
	if !m.reached(m.nextSnapshotAt()) {
		return
	}
	m.snapshot = snapshotState{pending: true, at: m.now}
	for s := range m.stops {
		s.SnapshotRequested()
	}
	query := TakeSnapshot{SnapshotQuery: model.SnapshotQuery{SkipWorkers: true}}
	for _, p := range m.programs {
		if p.hasRun() {
			m.addToQuery(p, &query)
		}
	}
	m.emit(query)
}

// addToQuery asks for what one run needs to know. The snapshot skips the processes of a run that needs nothing.
func (m *Machine) addToQuery(p *program, query *TakeSnapshot) {
	r := p.run
	if r.snapshotNeed == snapshotWanted {
		r.snapshotNeed = snapshotRequested
	}
	identify := p.inStop() || p.searching() || r.pendingSignals != nil
	r.inSnapshot = identify || r.snapshotNeed == snapshotRequested && p.cfg.Server.Watchdog != "" || p.watchedForStall() || r.oomKill.happened()
	if !r.inSnapshot {
		query.Skip = append(query.Skip, r.CommandPID)
		return
	}
	query.Usage, query.Identify = query.Usage || p.watchedForStall(), query.Identify || identify
	if p.watchedForStall() || p.lacksCanary() || p.trackedAlive() && p.lacksServer() || m.reached(r.oomKill.recheckAt) {
		query.SkipWorkers = false
	}
	for _, server := range r.Servers {
		query.Servers = append(query.Servers, server.PID)
	}
	if p.lacksCanary() {
		// Listing a server hides its children's arguments, which are needed to find the canary, such as Postgres's checkpointer.
		query.Servers = nil
	}
	own := RunQuery{Run: p.id, PIDFile: p.cfg.PIDFile != "" && len(r.Servers) == 0, Written: r.inFirstBoot()}
	if s := r.startup; s != nil {
		// With no ready check and no new database to create, the checks count as passed as soon as a server process exists.
		s.checksPassed = p.active() && (p.readyChecksPass() || !p.cfg.HasReadyChecks() && s.dir == "" && len(r.Servers) > 0)
		own.Reach = r.inFirstBoot() || p.state == starting && s.checksPassed && !r.IsServer(r.CommandPID)
		own.Creators, own.Fatal = s.Creators(), p.mayHaveMissedServer()
	}
	if own.PIDFile || own.Written || own.Reach || own.Fatal {
		query.Runs = append(query.Runs, own)
	}
}

// timeOutSnapshot substitutes an empty snapshot every loopAnswerTimeout while the real one hangs, so that a stop still goes on.
func (m *Machine) timeOutSnapshot() {
	if m.reached(m.snapshot.deadline()) {
		m.snapshot.at = m.now
		m.distributeSnapshot(SnapshotTaken{Snapshot: model.Snapshot{NoProc: true, TimedOut: true}})
	}
}

func (e SnapshotTaken) applyTo(m *Machine) {
	m.distributeSnapshot(e)
	m.snapshot = snapshotState{at: m.now}
}

// distributeSnapshot hands each program its own processes. Those that belong to no program go to the sweep, which stops them at the very end.
func (m *Machine) distributeSnapshot(e SnapshotTaken) {
	slices.Sort(m.snapshot.reaped)
	owners, trees := map[model.PID]*program{}, map[*program][]model.Process{}
	for _, info := range e.Processes {
		if info.PID == info.Root {
			owners[info.PID] = m.owner(info)
		}
	}
	for _, info := range e.Processes {
		if _, reaped := slices.BinarySearch(m.snapshot.reaped, info.PID); !reaped {
			trees[owners[info.Root]] = append(trees[owners[info.Root]], info)
		}
	}
	unowned := trees[nil]
	for _, p := range m.programs {
		if !p.hasRun() || !p.run.inSnapshot && !e.TimedOut {
			continue
		}
		if !e.NoProc {
			m.findServers(p, trees[p], unowned, e.Runs[p.id].PIDInFile)
			m.endIfDaemonMissing(p, trees[p], unowned)
		}
		m.observeRun(p, model.Snapshot{Processes: trees[p], NoProc: e.NoProc, TimedOut: e.TimedOut}, e.Runs[p.id])
	}
	if m.phase == sweeping {
		m.closing.sweep.Observe(model.Snapshot{Processes: unowned, NoProc: e.NoProc, TimedOut: e.TimedOut})
	}
}

func (m *Machine) observeRun(p *program, snapshot model.Snapshot, facts RunFacts) {
	r := p.run
	if r.snapshotNeed == snapshotRequested || snapshot.TimedOut {
		r.snapshotNeed = snapshotFresh
	}
	if r.startup != nil {
		m.observeStartup(p, snapshot, facts)
	}
	m.recheckOOMKill(p, snapshot.Processes)
	if p.trackedAlive() {
		m.forwardPendingSignals(p)
		m.stopIfStalled(p, snapshot)
	}
	if p.state == stopping {
		m.recogniseInStop(p, snapshot.Processes)
	}
	if p.inStop() {
		r.stop.Observe(snapshot)
	}
}
