package lifecycle

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/server"
)

// A server is searched for by name in surveys, and only while there is reason to expect one.
// Once it is found, the kernel tells of its end, so an idle candor does not poll.

// seeksByName is false where a pid file or a nested candor has the say, or where candor has to act as a plain init.
func (m *Machine) seeksByName(p *program) bool {
	return len(p.cfg.Server.Names) > 0 && p.cfg.PIDFile == "" && !p.run.nested.joined && !m.cfg.Compat.AbandonLeftovers
}

func (m *Machine) lacksServer(p *program) bool { return p.run.Server == 0 && m.seeksByName(p) }

// findUnreaped returns a dead server whose script has become a command like tail -f, which will never reap it.
func findUnreaped(tree []process.Info, spec model.Server) (process.Info, bool) {
	for _, dead := range tree {
		if dead.Zombie && slices.Contains(spec.Names, dead.Name) &&
			slices.ContainsFunc(tree, func(parent process.Info) bool { return parent.PID == dead.Parent && parent.WaitsForEver() }) {
			return dead, true
		}
	}
	return process.Info{}, false
}

func (m *Machine) lacksSentinel(p *program) bool {
	return p.cfg.Server.Sentinel != "" && p.state == running && p.run.Server != 0 && p.run.server.sentinel == 0
}

// searching reports whether the run needs surveys in order to find its server or the sentinel.
func (m *Machine) searching(p *program) bool {
	w := &p.run.server
	// With no check to say when there is something to find, the search goes on ever more slowly.
	expected := p.state == starting || w.lookAgain || m.survey.at.Before(w.searchUntil) || !p.cfg.HasReadyChecks()
	return expected && (m.lacksServer(p) || m.lacksSentinel(p))
}

// nextSearchAt lets the wait between surveys grow with the length of the search.
func (m *Machine) nextSearchAt(p *program) time.Time {
	const shortest = 25 * time.Millisecond
	w := &p.run.server
	if w.lookAgain {
		return m.survey.at.Add(shortest)
	}
	last := m.survey.at
	if last.Before(w.searchSince) {
		last = w.searchSince
	}
	wait := max((last.Sub(w.searchSince) / 8).Truncate(shortest), shortest)
	switch {
	case p.state == starting && last.Sub(p.run.startedAt) < time.Minute:
		wait = min(wait, 4*shortest) // A server that fails between two surveys is missed, and its wrapper may exit 0.
	case p.state == starting || last.Before(w.searchUntil):
		wait = min(wait, time.Second)
	}
	return last.Add(wait)
}

// commandHasBecomeServer reports whether a script has started a helper of the server's name, which
// candor follows, and has then made way for the real one. That must not be taken for a wrapper in a stop.
func (m *Machine) commandHasBecomeServer(p *program, tree []process.Info) bool {
	r := p.run
	return m.seeksByName(p) && r.Server != r.Command && slices.ContainsFunc(tree, func(info process.Info) bool {
		return info.PID == r.Command && server.Is(info, p.cfg.Server)
	})
}

// search looks for whichever of the two is missing. Every survey of a stop serves for that too.
func (m *Machine) search(p *program, tree []process.Info) {
	r, w := p.run, &p.run.server
	if m.lacksServer(p) || m.commandHasBecomeServer(p, tree) {
		found, ok := server.Find(tree, p.cfg.Server)
		if !ok && m.mayHaveMissedServer(p) && w.state == serverUnseen && !r.wasReady {
			found, ok = findUnreaped(tree, p.cfg.Server)
		}
		if ok {
			m.followServer(p, found.PID, found.Group)
			w.belowWrapper = found.PID != found.Root
			w.managed = slices.ContainsFunc(server.Wrappers(tree, found.PID, r.Command), func(wrapper process.Info) bool {
				return !wrapper.Launcher && server.HandlesStop(wrapper)
			})
			m.log(model.Debug, p, "the server of %s is pid %d", p.cfg.Name, found.PID)
			if found.PID != r.Command {
				m.do(Follow{Run: p.id, PID: found.PID, Born: found.Born, IsServer: true})
			}
		}
	}
	if m.lacksSentinel(p) {
		if found, ok := server.FindSentinel(tree, r.Server, p.cfg.Server); ok {
			w.sentinel = found.PID
			m.log(model.Debug, p, "the %s of %s has pid %d", p.cfg.Server.Sentinel, p.cfg.Name, found.PID)
			m.do(Follow{Run: p.id, PID: found.PID, Born: found.Born})
			if w.reset == sentinelLost {
				m.serverHasReset(p)
			}
		}
	}
}
