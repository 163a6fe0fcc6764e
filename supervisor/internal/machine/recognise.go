package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// A preset is the settings for a known database, and is chosen from the program's command line. So `candor -- ./start.sh` gets none, even
// if the script ends in `exec postgres`. When candor later sees that the process has become a known server, it applies the preset's
// stop signal and health checks. It is too late for the other settings, and the preset's rules for exit codes are not applied.

func (e DatabaseRecognised) applyTo(m *Machine) {
	if p := m.programIn(e.Run, starting, running); p != nil {
		m.applyLatePreset(p, e.Database)
	}
}

// recogniseInStop looks once more, just before the stop signal is sent, at whether the process that candor started has become a known server.
func (m *Machine) recogniseInStop(p *program, tree []model.Process) {
	i := slices.IndexFunc(tree, func(info model.Process) bool { return info.PID == p.run.CommandPID })
	if i >= 0 && p.cfg.UnsetByUser.StopSignal {
		m.applyLatePreset(p, database.OfServer(tree[i].Args))
	}
}

func (m *Machine) applyLatePreset(p *program, db *database.Database) {
	if db == nil || p.run.recognisedDB != nil {
		return
	}
	cfg, unset := *p.cfg, p.cfg.UnsetByUser
	p.cfg, p.run.recognisedDB = &cfg, db
	m.log(model.Info, p, "%s seems to have become a %s server, so it gets that preset's stop signal and checks; "+
		"--preset %[2]s adds the rest, and --preset none turns this off", cfg.Name, db.Name)
	if unset.StopSignal {
		sig, _ := signals.Parse(db.StopSignal)
		cfg.Stop.Steps, cfg.Stop.Repeatable, cfg.Stop.StepsFromPreset = []model.StopStep{{Signal: sig}}, !db.DiesOfSecondSignal, true
	}
	address := db.Scheme + "://127.0.0.1:" + db.Port
	added := model.Check{Name: address, Spec: address, Ready: unset.Ready, Live: unset.Live && !db.NoLiveCheck, FindsServer: true}
	switch isNew := !slices.ContainsFunc(cfg.Checks, func(c model.Check) bool { return c.Name == address }); {
	case p.inStop():
		p.run.stop.ReplaceSteps(m.planStop(p, p.run.stop.Initiator()))
	case isNew && (added.Ready || added.Live):
		m.emit(AddCheck{p.id, len(cfg.Checks), added, db})
		cfg.Checks = append(slices.Clip(cfg.Checks), added)
		p.checks = append(p.checks, check{attempts: attempts{downtimeExpected: true}})
	}
}
