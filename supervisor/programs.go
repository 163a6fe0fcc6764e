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

// program is what the loop (the goroutine that owns the supervisor's state) keeps about one supervised program. The state machine in
// package machine, which makes the decisions, keeps a record of its own.
type program struct {
	cfg *model.Program
	run *run // the program's latest start; nil before the first
	// commandPID is the process that candor started, and serverPID is a database server that descends from it. Each is 0 unless the process
	// is alive. After a panic, runAfterPanic forwards signals by these pids, as it cannot trust the state machine.
	commandPID, serverPID int
	// failedToStart means that the last run failed without ever having been ready. It stays false if the program is a database client, such
	// as a backup with pg_dump, since a client never becomes ready.
	failedToStart bool

	guard   *datadir.Guard // locks and checks the --data-dir; nil without one
	dataDir *datadir.Dir   // the data directory, from the settings or found from the running server; nil before the first run
	// setupMarkerRemover deletes the file candor-setup-unfinished in the background, once the entry point has finished creating a database.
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

// representative names the program that stands for the container in the Kubernetes termination message: the first main program (one whose
// end ends the container), or else the first that is not auxiliary (as a supervisord event listener is), or else "candor".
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
