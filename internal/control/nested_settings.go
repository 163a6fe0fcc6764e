package control

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// DeferToOuter turns off in cfg the work that an outer candor (one among this process's ancestors) already does. This process inherits
// the outer candor's CANDOR_* variables, and would otherwise repeat that work. A setting from a flag or a file always stays.
// It returns the connection for reporting to the outer candor, or nil if there is no outer candor or cfg asks for no reports.
func DeferToOuter(cfg *model.Config) (*OuterLink, error) {
	pid := OuterPID()
	if pid == 0 {
		return nil, nil
	}
	dropContainerWideSettings(cfg)
	if slices.ContainsFunc(cfg.Programs, func(p *model.Program) bool { return p.Preset != "" }) {
		if response, err := Ask(Request{}); err == nil && response.Status != nil {
			dropSharedPreset(response.Status.Programs, cfg)
		}
	}
	if !cfg.Traits.ReportToOuter {
		return nil, nil
	}
	outer, err := joinOuter(pid)
	if err == nil {
		outer.isDaemon = cfg.Traits.Daemon
	}
	return outer, err
}

// dropContainerWideSettings turns off what only one candor in a container may do: serve the --listen port, write the state directory
// and the Kubernetes termination log, and lock and watch the database's data directory.
func dropContainerWideSettings(cfg *model.Config) {
	inherited := func(values model.EffectiveSettings, name string) bool {
		return values.From(name) == model.FromDefault || values.From(name) == model.FromVariable
	}
	if inherited(cfg.Effective, "listen") {
		cfg.Listen = ""
	}
	if inherited(cfg.Effective, "state-dir") {
		cfg.StateDir = model.Off
	}
	if inherited(cfg.Effective, "termination-log") {
		cfg.TerminationLog = model.Off
	}
	for _, p := range cfg.Programs {
		if p.Data.Dir != "" && inherited(p.Effective, "data-dir") {
			p.Data = model.DataGuard{}
			p.Checks = slices.DeleteFunc(p.Checks, func(c model.Check) bool { return c.Kind.OfVolume() })
		}
	}
}

// dropSharedPreset turns off the checks and the pre-stop command of a preset (a known database's built-in settings)
// that was inferred from the command, if a program of the outer candor has the same preset.
func dropSharedPreset(outer []model.ProgramStatus, cfg *model.Config) {
	for _, theirs := range outer {
		outerGuardsData := slices.ContainsFunc(theirs.Checks, func(c model.CheckStatus) bool { return c.Name == model.DataCheckName })
		for _, p := range cfg.Programs {
			// If the outer candor already locks the data directory, this candor must not try to, as it would wait for that lock.
			p.Data.LockServerDir = p.Data.LockServerDir && !outerGuardsData
			if p.Preset != theirs.Preset || p.Effective.From("preset") != model.FromPreset {
				continue
			}
			p.Checks = slices.DeleteFunc(p.Checks, func(c model.Check) bool { return c.FindsServer })
			if p.Stop.PreStopFromPreset {
				p.Stop.PreStop = nil
			}
		}
	}
}
