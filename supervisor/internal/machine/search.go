package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// A server is searched for in surveys, and only while there is reason to expect one.
// Once it is found, the kernel tells of its end, so an idle candor does not poll.

// seeksByName is false where a pid file or a nested candor has the say, or where candor has to act as a plain init.
func (m *Machine) seeksByName(p *program) bool {
	return len(p.cfg.Server.Names) > 0 && p.cfg.PIDFile == "" && !p.run.nested.joined && !p.run.plainInit
}

func (m *Machine) seeksServer(p *program) bool { return m.seeksByName(p) || p.cfg.PIDFile != "" }

func (m *Machine) lacksServer(p *program) bool { return len(p.run.Servers) == 0 && m.seeksServer(p) }

// searching reports whether a survey could show the run something new.
func (m *Machine) searching(p *program) bool {
	return p.undisturbed() && (m.lacksServer(p) || p.lacksCanary() || p.run.startup != nil) || p.state == stopping && p.run.firstBoot()
}

// nextSearchAt lets the wait between surveys grow with the length of the search.
func (m *Machine) nextSearchAt(p *program) time.Time {
	const shortest, prompt = 25 * time.Millisecond, 100 * time.Millisecond
	r := p.run
	last := slices.MaxFunc([]time.Time{m.survey.at, r.searchSince}, time.Time.Compare)
	wait := max((last.Sub(r.searchSince) / 8).Truncate(shortest), shortest)
	switch {
	case r.markIsNear(last):
		wait = 5 * time.Millisecond
	case p.settingUp(), p.state == stopping, p.state == starting && last.Sub(r.startedAt) < time.Minute, p.awaitsDaemon() && !r.daemonOverdue:
		wait = min(wait, prompt) // A server that fails between two surveys is missed.
	case p.state == starting, last.Sub(r.searchSince) < successorWait:
		wait = min(wait, time.Second)
	case p.cfg.HasReadyChecks() && r.startup == nil:
		return time.Time{} // A check will say when there is something to find.
	}
	return last.Add(wait)
}

// search follows each server that is new in a survey. A pid file may also name a process that seemed to belong to no program.
func (m *Machine) search(p *program, tree, unowned []model.Process, inPIDFile model.PID) {
	r := p.run
	found := slices.DeleteFunc(slices.Concat(tree, unowned), func(info model.Process) bool { return info.PID != inPIDFile || info.Zombie })
	if m.seeksByName(p) {
		found = server.Find(tree, p.cfg.Server, !r.HadServer && !r.wasReady)
		// A Redis Sentinel that was started first has passed for the server until now.
		r.Servers = slices.DeleteFunc(r.Servers, func(s stop.Server) bool { return server.IsCompanion(tree, s.PID, found, p.cfg.Server) })
	}
	r.managed = r.managed || slices.ContainsFunc(tree, database.IsManager)
	for _, info := range found {
		born := m.now.Add(-info.Age)
		// What a server had forked stays in its process group, and is adopted at its end. A daemon leaves the group.
		wasWorker := info.PID == info.Root && info.PID != r.Command && p.cfg.PIDFile == "" && slices.ContainsFunc(r.servers, func(e exit) bool {
			return e.group == info.Group && e.pid < info.PID && born.Before(e.at)
		})
		if r.Server(info.PID) == nil && !wasWorker {
			m.followServer(p, info, born)
		}
	}
	if slices.ContainsFunc(tree, func(info model.Process) bool { return info.PID == r.Main() && r.Server(info.PID) != nil }) {
		r.Wrappers = server.Wrappers(tree, r.Main(), r.Command)
	}
	m.searchCanary(p, tree)
}

func (m *Machine) followServer(p *program, info model.Process, born time.Time) {
	r, found := p.run, stop.Server{PID: info.PID, Group: info.Group, Born: born, Daemon: info.PID == info.Root && info.PID != p.run.Command}
	if p.cfg.Server.HangsIfStoppedEarly {
		found.StartsUntil = m.now.Add(model.EarlyStopWait)
	}
	r.Frozen = r.Frozen && (len(r.Servers) > 0 || info.PID == r.Command)
	r.Servers, r.youngestServer = append(r.Servers, found), max(r.youngestServer, info.PID)
	if p.cfg.PIDFile != "" && p.mainLives() {
		m.log(model.Info, p, "the pid file names pid %d as %s", info.PID, p.cfg.Name)
	} else {
		m.log(model.Debug, p, "the server of %s is pid %d", p.cfg.Name, info.PID)
	}
	m.do(Follow{Run: p.id, Process: info, IsServer: true})
	m.askToAdmit(p, info)
	if p.ending() {
		m.watchServer(p, found)
	}
}

// watchServer asks for a server's own word where the stop may depend on it.
func (m *Machine) watchServer(p *program, server stop.Server) {
	if starting := m.now.Before(server.StartsUntil); starting || server.PID != p.run.Command {
		m.do(WatchServer{p.id, server.PID, starting})
	}
}

// ServerSaid answers WatchServer: the server has started, or else it is shutting down.
type ServerSaid struct {
	Run          RunID
	PID          model.PID
	ShuttingDown bool
}

func (e ServerSaid) applyTo(m *Machine) {
	if p := m.current(e.Run, stopping, draining); p != nil {
		if s := p.run.Server(e.PID); s != nil {
			s.StartsUntil, s.ShuttingDown = time.Time{}, s.ShuttingDown || e.ShuttingDown
		}
	}
}
