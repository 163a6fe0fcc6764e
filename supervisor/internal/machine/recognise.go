package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// A script of the user's own may end in `exec postgres`, which its command line does not show. It is then too late for
// most of a preset, but not for the stop signal and the checks. The verdict goes on by the settings that the run began with.

// Recognised says that a command with no preset has turned into a known server.
type Recognised struct {
	Run      RunID
	Database *database.Database
}

// AddCheck is the effect that begins a further check of a run.
type AddCheck struct {
	Run      RunID
	Index    int
	Check    model.Check
	Database *database.Database
}

func (AddCheck) effect() {}

func (e Recognised) applyTo(m *Machine) {
	if p := m.current(e.Run, starting, running); p != nil {
		m.recognise(p, e.Database)
	}
}

// recogniseInStop has the last look, in the survey that comes before a signal.
func (m *Machine) recogniseInStop(p *program, tree []model.Process) {
	if i := slices.IndexFunc(tree, func(info model.Process) bool { return info.PID == p.run.Command }); i >= 0 && p.cfg.UnsetByUser.StopSignal {
		m.recognise(p, database.OfServer(tree[i].Args))
	}
}

func (m *Machine) recognise(p *program, db *database.Database) {
	if db == nil || p.run.recognised != nil {
		return
	}
	cfg, unsettled := *p.cfg, p.cfg.UnsetByUser
	p.cfg, p.run.recognised = &cfg, db
	m.log(model.Info, p, "%s seems to have become a %s server, so it gets that preset's stop signal and checks; --preset %[2]s adds the rest, and --preset none turns this off", cfg.Name, db.Name)
	if unsettled.StopSignal {
		sig, _ := signals.Parse(db.StopSignal)
		cfg.Stop.Steps, cfg.Stop.Repeatable, cfg.Stop.StepsFromPreset = []model.StopStep{{Signal: sig}}, true, true
	}
	address := db.Scheme + "://127.0.0.1:" + db.Port
	added := model.Check{Name: address, Spec: address, Ready: unsettled.Ready, Live: unsettled.Live && !db.ReadyOnly, FindsServer: true}
	switch isNew := !slices.ContainsFunc(cfg.Checks, func(c model.Check) bool { return c.Name == address }); {
	case p.ending():
		p.run.stop.ReplaceSteps(m.plan(p, p.run.stop.Origin()))
	case isNew && (added.Ready || added.Live):
		m.do(AddCheck{p.id, len(cfg.Checks), added, db})
		cfg.Checks, p.checks = append(slices.Clip(cfg.Checks), added), append(p.checks, check{attempts: attempts{awaitsAnswer: true}})
	}
}
