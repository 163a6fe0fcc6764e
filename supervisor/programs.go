package supervisor

import (
	"slices"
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
	run *run // the program's latest start; nil before the first
	// commandPID and serverPID are 0 unless that process is alive. They let runAfterPanic work without the machine.
	commandPID, serverPID int
	// failedToStart means that the last run failed without ever having been ready. It is false for a client, such as a backup.
	failedToStart bool

	guard   *datadir.Guard // locks and checks the --data-dir; nil without one
	dataDir *datadir.Dir   // the data directory, named or discovered; nil before the first run
	// setupMarkerRemover deletes, in the background, the file that says that a database's creation is unfinished, once it has finished.
	setupMarkerRemover background.LatestWriter
}

type programs struct {
	list []*program // in start order
	// byID is keyed by the id in a machine.RunID. An id is not a position in list,
	// so adding or removing a program cannot misdirect an event about another.
	byID map[int]*program
}

func (l *loop) addProgram(e machine.ProgramAdded) {
	p := &program{cfg: e.Program, setupMarkerRemover: background.LatestWriter{Runner: l.background}}
	l.programs.byID[e.ID] = p
	l.programs.list = slices.Insert(l.programs.list, e.Position, p)
}

func (l *loop) removeProgram(e machine.ProgramRemoved) {
	removed := l.programs.byID[e.ID]
	delete(l.programs.byID, e.ID)
	l.programs.list = slices.DeleteFunc(l.programs.list, func(p *program) bool { return p == removed })
	l.recorder.RemoveProgram(removed.cfg.Name)
	if removed.run != nil {
		l.removedAfterRunning[removed.cfg.Name] = true
	}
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

// representative names the program that stands for the container in the termination message: the first main program
// (one whose end ends the container), or else the first that does not merely serve the others, or else "candor".
func (ps *programs) representative() string {
	names := ps.mainNames()
	for _, p := range ps.list {
		if !p.cfg.Traits.Auxiliary {
			names = append(names, p.cfg.Name)
		}
	}
	return append(names, "candor")[0]
}

// describe names the main programs for a message. With none or more than three, it counts all programs instead: "5 programs".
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

// clearPID forgets the pid of a command or server that has ended, and returns its program. For any other change it returns nil.
func (ps *programs) clearPID(change linux.ChildEvent) *program {
	if !change.Status.Exited() && !change.Status.Signaled() {
		return nil
	}
	for _, p := range ps.list {
		switch change.PID {
		case p.commandPID:
			p.commandPID = 0
			return p
		case p.serverPID:
			p.serverPID = 0
			return p
		}
	}
	return nil
}
