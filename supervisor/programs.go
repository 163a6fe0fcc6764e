package supervisor

import (
	"strings"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// program is what the loop keeps about a program, beside the machine's state.
type program struct {
	cfg *model.Program
	// The pids are those of the command and of the server, while they live. Only runAfterPanic reads them.
	commandPID, serverPID int
	guard                 *datadir.Guard // nil without a data directory
	dataDir               *datadir.Dir   // nil before the first run
	// failedToStart means that its last run failed without ever having been ready.
	failedToStart bool
	unmarker      background.Latest // takes the mark of a finished set-up away
	run           *run              // the latest; nil before the first
}

// programs holds the programs by the id in their lifecycle.RunID, which is never a position.
// So one can be added or removed without disturbing the news that is on its way about another.
type programs struct {
	list []*program // in start order
	byID map[int]*program
}

func (ps *programs) add(id int, cfg *model.Program) {
	if ps.byID == nil {
		ps.byID = map[int]*program{}
	}
	ps.byID[id] = &program{cfg: cfg}
	ps.list = append(ps.list, ps.byID[id])
}

// of returns the program that a run belongs to, or nil.
func (ps *programs) of(id machine.RunID) *program { return ps.byID[id.Program] }

// only returns the program if there is exactly one, and else nil.
func (ps *programs) only() *program {
	if len(ps.list) != 1 {
		return nil
	}
	return ps.list[0]
}

func (ps *programs) mainNames() (names []string) {
	for _, p := range ps.list {
		if p.cfg.Main {
			names = append(names, p.cfg.Name)
		}
	}
	return names
}

// leadName names the program that stands for the container: the first main one, or else the first that is no event listener.
func (ps *programs) leadName() string {
	names := ps.mainNames()
	for _, p := range ps.list {
		if !p.cfg.Traits.Auxiliary {
			names = append(names, p.cfg.Name)
		}
	}
	return append(names, "candor")[0]
}

// describe names the main programs for a message, or counts all if that is shorter.
func (ps *programs) describe() string {
	names := ps.mainNames()
	if len(names) == 0 || len(names) > 3 {
		return text.Count(len(ps.list), "program")
	}
	return strings.Join(names, ", ")
}

func (ps *programs) dataDirs() map[string]model.VolumeReader {
	dirs := map[string]model.VolumeReader{}
	for _, p := range ps.list {
		if p.dataDir != nil {
			dirs[p.cfg.Name] = p.dataDir
		}
	}
	return dirs
}

// forget drops the pid that a change is the end of, and returns its program, if any.
func (ps *programs) forget(change linux.Change) *program {
	if !change.Status.Exited() && !change.Status.Signaled() {
		return nil
	}
	for _, p := range ps.list {
		for _, pid := range []*int{&p.commandPID, &p.serverPID} {
			if *pid == change.PID {
				*pid = 0
				return p
			}
		}
	}
	return nil
}
