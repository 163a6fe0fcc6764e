package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// validate checks the settings against each other, calls completeDataGuard for each program, and puts the programs in start order.
func validate(c *model.Config, programs []program, environ []string) error {
	if c.Linger > 0 && c.Listen == "" {
		c.Warnings = append(c.Warnings, "linger has no effect without a port to scrape; add --listen")
	}
	for _, p := range programs {
		if err := p.completeDataGuard(c.StateDir); err != nil {
			return err
		}
		if c.QuoteTail && p.WatchOutput == model.WatchOff && p.ServerLog == "" {
			c.Warnings = append(c.Warnings, "quote tail has no output of "+p.Name+" to quote; remove --watch-output off")
		}
		c.Warnings = append(c.Warnings, p.warnings(environ)...)
	}
	return orderPrograms(c)
}

// completeDataGuard validates the settings that protect the data directory, makes its path absolute, and adds the health checks
// that watch it: that the data is still there and, with --disk-timeout, that the disk answers.
func (p *program) completeDataGuard(stateDir string) (err error) {
	knowsSetup := p.db != nil && p.db.Setup != nil
	if p.userRequiresSetup() && !knowsSetup {
		presets := slices.DeleteFunc(database.Names(), func(name string) bool { return database.Find(name).Setup == nil })
		return fmt.Errorf("require-setup needs a preset whose first boot candor knows: %s; give one with --preset", text.JoinOr(presets))
	}
	data := &p.Data
	if data.Dir == model.Off {
		data.Dir = ""
	}
	if data.Dir != "" || data.WatchServerDir {
		p.Checks = append(p.Checks, model.Check{Name: model.DataCheckName, Kind: model.DataCheck, Ready: true})
	}
	if data.Dir == "" {
		// No --data-dir was given, so refuse the settings that need one. --require-data and --on-data-loss can do without it
		// if candor can find out which data directory the database server uses.
		requireDataNeedsDir := data.RequireData && (!data.LockServerDir || !knowsSetup || !p.db.Setup.RefusesEmptied)
		onLossNeedsDir := data.ExitOnLoss && p.Main && !data.WatchServerDir
		if requireDataNeedsDir || onLossNeedsDir || data.RequireMount || len(data.RequireFiles) > 0 || data.DiskTimeout > 0 {
			return errors.New("require-data, require-mount, require-file, disk-timeout and on-data-loss guard a data directory; " +
				"name it with --data-dir")
		}
		return nil
	}
	data.Dir, err = filepath.Abs(p.Path(data.Dir))
	if err != nil {
		return fmt.Errorf("bad data-dir: %w; use an absolute path", err)
	}
	for i, name := range data.RequireFiles {
		if relative, isFullPath := strings.CutPrefix(filepath.Clean(name), data.Dir+"/"); isFullPath {
			data.RequireFiles[i] = relative
		}
	}
	if state, _ := filepath.Abs(cmp.Or(stateDir, model.DefaultStateDir)); stateDir != model.Off && dirContains(data.Dir, state) {
		return fmt.Errorf("state-dir %s lies inside data-dir %s, and would be lost with it; put it on another volume", state, data.Dir)
	}
	if data.DiskTimeout > 0 {
		p.Checks = append(p.Checks, model.Check{Name: "disk", Kind: model.DiskCheck, Live: true})
	}
	return nil
}

// dirContains reports whether the clean, absolute path is dir or lies below dir.
func dirContains(dir, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// orderPrograms sorts c.Programs so that each follows the programs in its After, and otherwise keeps the given order.
func orderPrograms(c *model.Config) error {
	var names []string
	for _, p := range c.Programs {
		names = append(names, p.Name)
	}
	var ordered []*model.Program
	placed := map[*model.Program]bool{}
	var place func(p *model.Program, waiting []string) error
	place = func(p *model.Program, waiting []string) error {
		if slices.Contains(waiting, p.Name) {
			return fmt.Errorf("programs wait for each other (%s after %s); remove one after", strings.Join(waiting, " after "), p.Name)
		}
		if placed[p] {
			return nil
		}
		for _, name := range p.After {
			i := slices.Index(names, name)
			if i < 0 {
				return fmt.Errorf("program %s comes after %q, which is not a program; use one of %s", p.Name, name, strings.Join(names, ", "))
			}
			if err := place(c.Programs[i], append(waiting, p.Name)); err != nil {
				return err
			}
		}
		placed[p] = true
		ordered = append(ordered, p)
		return nil
	}
	for _, p := range c.Programs {
		if err := place(p, nil); err != nil {
			return err
		}
	}
	c.Programs = ordered
	return nil
}
