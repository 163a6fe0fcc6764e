package control

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// An inner candor inherits the outer one's CANDOR_* variables, and would do everything a second
// time. This file holds all that it gives up. What was given to it by a flag or a file always stays.
//
//   - Every inner candor gives up what a container has only one of: see [Yield].
//   - A drop-in mode, which nobody configured as a second candor, also gives up each variable that
//     the outer one has too, except for the settings in keptByParent: see [Source].

// Yield looks for an outer candor. If there is one, it takes the port, the files and the data
// directory out of cfg, and returns the link to report on if cfg asks for that.
func Yield(cfg *model.Config) (*Outer, error) {
	pid := OuterPID()
	if pid == 0 {
		return nil, nil
	}
	dropOnePerContainer(cfg)
	if slices.ContainsFunc(cfg.Programs, func(p *model.Program) bool { return p.Preset != "" }) {
		if response, err := Ask(Request{}); err == nil && response.Status != nil {
			leavePresetTo(response.Status.Programs, cfg)
		}
	}
	if !cfg.Traits.ReportToOuter {
		return nil, nil
	}
	outer, err := join(pid)
	if err == nil {
		outer.daemon = cfg.Traits.Daemon
	}
	return outer, err
}

func dropOnePerContainer(c *model.Config) {
	inherited := func(values model.EffectiveSettings, name string) bool {
		return values.From(name) == model.FromDefault || values.From(name) == model.FromVariable
	}
	if inherited(c.Effective, "listen") {
		c.Listen = ""
	}
	if inherited(c.Effective, "state-dir") {
		c.StateDir = model.Off
	}
	if inherited(c.Effective, "termination-log") {
		c.TerminationLog = model.Off
	}
	for _, p := range c.Programs {
		if p.Data.Dir != "" && inherited(p.Effective, "data-dir") {
			p.Data = model.DataGuard{}
			p.Checks = slices.DeleteFunc(p.Checks, func(c model.Check) bool { return c.Kind.OfVolume() })
		}
	}
}

// leavePresetTo gives up those parts of a preset that the outer candor's programs have too, however each came by it.
func leavePresetTo(outer []model.ProgramStatus, c *model.Config) {
	for _, theirs := range outer {
		guards := slices.ContainsFunc(theirs.Checks, func(c model.CheckStatus) bool { return c.Name == model.DataCheckName })
		for _, p := range c.Programs {
			p.Data.LockServerDir = p.Data.LockServerDir && !guards // It would wait for the outer one's lock.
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
