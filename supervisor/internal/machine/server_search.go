package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// candor searches for a run's server, the database's own process, in snapshots of the process tree, and only while one is to be expected.
// Once the server is found, the kernel reports its exit, so an idle candor does not poll.

// seeksServerByName reports whether candor looks for the server by its process name. It does not if a pid file names the server,
// if a second candor further down the tree tracks the server, or if candor only acts as an init such as tini.
func (p *program) seeksServerByName() bool {
	return len(p.cfg.Server.Names) > 0 && p.cfg.PIDFile == "" && !p.run.nested.joined && !p.run.plainInit
}

func (p *program) isServerName(name string) bool {
	return p.seeksServerByName() && model.IsKernelName(name, p.cfg.Server.Names...)
}

func (p *program) seeksServer() bool { return p.seeksServerByName() || p.cfg.PIDFile != "" }

func (p *program) lacksServer() bool { return len(p.run.Servers) == 0 && p.seeksServer() }

// searching reports whether the run (one start of a program) needs snapshots. They serve to find the server, to find its canary (a child,
// such as Postgres's checkpointer, that is replaced only after a crash), and to follow the entry point until the real server is up.
func (p *program) searching() bool {
	return p.active() && (p.lacksServer() || p.lacksCanary() || p.run.startup != nil) || p.state == stopping && p.run.inFirstBoot()
}

// nextSearchAt returns when a search needs its next snapshot, or the zero time. The interval grows with the length of the search.
func (m *Machine) nextSearchAt(p *program) time.Time {
	const minInterval = 25 * time.Millisecond
	r := p.run
	last := slices.MaxFunc([]time.Time{m.snapshot.at, r.searchSince}, time.Time.Compare)
	interval := max((last.Sub(r.searchSince) / 8).Truncate(minInterval), minInterval)
	justStarted := p.state == starting && last.Sub(r.startedAt) < time.Minute
	switch {
	case r.mustWriteMarkerSoon(last):
		interval = 5 * time.Millisecond // A new database is about to get its first file, and candor has to mark it as unfinished at once.
	case justStarted, r.settingUp(), p.state == stopping, p.awaitsDaemon() && !r.daemonOverdue:
		interval = min(interval, 100*time.Millisecond) // A server that starts and fails between two snapshots would be missed.
	case p.state == starting, last.Sub(r.searchSince) < replacementTimeout:
		interval = min(interval, time.Second)
	case p.cfg.HasReadyChecks() && r.startup == nil:
		return time.Time{} // Stop polling: a health check that gets a new answer asks for a snapshot.
	}
	return last.Add(interval)
}

// findServers adds each server that is new in a snapshot. tree is the program's processes, and unowned those that belong to no program.
// inPIDFile, the pid that the pid file names, may be in either list.
func (m *Machine) findServers(p *program, tree, unowned []model.Process, inPIDFile model.PID) {
	r := p.run
	found := slices.DeleteFunc(slices.Concat(tree, unowned), func(info model.Process) bool { return info.PID != inPIDFile || info.Zombie })
	if p.seeksServerByName() {
		found = server.Find(tree, p.cfg.Server, !r.HadServer && !r.wasReady)
		// Drop a companion, such as a Redis Sentinel, that was taken for the server only because it started before the real one.
		// Drop a watchdog too, which could restart the real one unseen.
		r.Servers = slices.DeleteFunc(r.Servers, func(s stop.Server) bool {
			return server.IsCompanion(tree, s.PID, found, p.cfg.Server) || server.BecameWatchdog(tree, s.PID, p.cfg.Server)
		})
	}
	r.hasManager = r.hasManager || slices.ContainsFunc(tree, database.IsManager)
	for _, info := range found {
		s := stop.Server{PID: info.PID, Group: info.Group, Born: m.now.Add(-info.Age), Daemon: info.PID == info.Root && info.PID != r.CommandPID}
		// A worker is reparented when its server ends, but stays in that server's process group, which a real daemon leaves.
		wasItsServer := func(e processExit) bool { return e.group == s.Group && e.pid < s.PID && s.Born.Before(e.at) }
		isOrphanedWorker := s.Daemon && p.cfg.PIDFile == "" && slices.ContainsFunc(r.serverExits, wasItsServer)
		if !r.IsServer(s.PID) && !isOrphanedWorker {
			m.addServer(p, s, info)
		}
	}
	if r.IsServer(r.Tracked()) && slices.ContainsFunc(tree, func(info model.Process) bool { return info.PID == r.Tracked() }) {
		r.Wrappers = server.Wrappers(tree, r.Tracked(), r.CommandPID)
	}
	m.findCanary(p, tree)
}

func (m *Machine) addServer(p *program, s stop.Server, info model.Process) {
	r := p.run
	if p.cfg.Server.HangsIfStoppedEarly {
		s.NoSignalBefore = m.now.Add(model.EarlyStopWait)
	}
	if p.state == running && r.HadServer && len(r.Servers) == 0 {
		p.expectDowntime() // The wrapper has started another server, whose start no liveness probe may cut short.
	}
	r.Frozen = r.Frozen && (len(r.Servers) > 0 || s.PID == r.CommandPID)
	r.Servers, r.newestServer = append(r.Servers, s), max(r.newestServer, s.PID)
	if p.cfg.PIDFile != "" && p.trackedAlive() {
		m.log(model.Info, p, "the pid file names pid %d as %s", s.PID, p.cfg.Name)
	} else {
		m.log(model.Debug, p, "the server of %s is pid %d", p.cfg.Name, s.PID)
	}
	m.emit(WatchExit{Run: p.id, Process: info, IsServer: true})
	m.validateDataDir(p, info)
	if p.inStop() {
		m.watchServerInStop(p, s)
	}
}
