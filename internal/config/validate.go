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

// validate checks what no single setting can, and completes the programs.
func validate(c *model.Config, environ []string) error {
	if c.Linger > 0 && c.Listen == "" {
		c.Warnings = append(c.Warnings, "linger has no effect without a port to scrape; add --listen")
	}
	for _, p := range c.Programs {
		if err := guardData(c, p); err != nil {
			return err
		}
		if c.QuoteTail && p.WatchOutput == model.WatchOff && p.ServerLog == "" {
			c.Warnings = append(c.Warnings, "quote tail has no output of "+p.Name+" to quote; remove --watch-output off")
		}
		c.Warnings = append(c.Warnings, doubtProgram(p, environ)...)
	}
	return orderPrograms(c)
}

func guardData(c *model.Config, p *model.Program) error {
	db := database.Find(p.Preset)
	if p.Data.RequireSetup && p.Effective.From("require-setup") != model.FromDefault && (db == nil || db.Setup == nil) {
		return fmt.Errorf("require-setup needs a preset whose first boot candor knows: %s; give one with --preset", text.Or(presetsWithSetup()))
	}
	d := &p.Data
	if d.Dir == model.Off {
		d.Dir = ""
	}
	if d.Dir != "" || d.WatchServerDir {
		p.Checks = append(p.Checks, model.Check{Name: model.DataCheckName, Kind: model.DataCheck, Ready: true})
	}
	if d.Dir == "" {
		requiresOwn := d.LockServerDir && db.Setup != nil && db.Setup.RefusesEmptied
		if d.RequireData && !requiresOwn || d.RequireMount || len(d.RequireFiles) > 0 || d.DiskTimeout > 0 || d.ExitOnLoss && p.Main && !d.WatchServerDir {
			return errors.New("require-data, require-mount, require-file, disk-timeout and on-data-loss guard a data directory; name it with --data-dir")
		}
		return nil
	}
	var err error
	d.Dir, err = filepath.Abs(p.Path(d.Dir))
	if err != nil {
		return fmt.Errorf("bad data-dir: %w; use an absolute path", err)
	}
	for i, name := range d.RequireFiles {
		if inside, ok := strings.CutPrefix(filepath.Clean(name), d.Dir+"/"); ok { // It was given by its full path.
			d.RequireFiles[i] = inside
		}
	}
	if state, _ := filepath.Abs(cmp.Or(c.StateDir, model.DefaultStateDir)); c.StateDir != model.Off && Within(d.Dir, state) {
		return fmt.Errorf("state-dir %s lies inside data-dir %s, and would be lost with it; put it on another volume", state, d.Dir)
	}
	if d.DiskTimeout > 0 {
		p.Checks = append(p.Checks, model.Check{Name: "disk", Kind: model.DiskCheck, Live: true})
	}
	return nil
}

func presetsWithSetup() []string {
	return slices.DeleteFunc(database.Names(), func(name string) bool { return database.Find(name).Setup == nil })
}

// Within reports whether the clean, absolute path is dir or lies below it.
func Within(dir, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// orderPrograms keeps the given order, except that a program follows those it comes after.
func orderPrograms(c *model.Config) error {
	byName := map[string]*model.Program{}
	var names []string
	for _, p := range c.Programs {
		byName[p.Name], names = p, append(names, p.Name)
	}
	var ordered []*model.Program
	placed := map[*model.Program]bool{}
	var place func(p *model.Program, path []string) error
	place = func(p *model.Program, path []string) error {
		if slices.Contains(path, p.Name) {
			return fmt.Errorf("programs wait for each other (%s after %s); remove one after", strings.Join(path, " after "), p.Name)
		}
		if placed[p] {
			return nil
		}
		for _, name := range p.After {
			if byName[name] == nil {
				return fmt.Errorf("program %s comes after %q, which is not a program; use one of %s", p.Name, name, strings.Join(names, ", "))
			}
			if err := place(byName[name], append(path, p.Name)); err != nil {
				return err
			}
		}
		placed[p], ordered = true, append(ordered, p)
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
