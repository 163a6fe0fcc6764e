package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
)

func parseCheck(spec string) (model.Check, error) {
	if spec == "notify" {
		return model.Check{Name: spec, Kind: model.NotifyCheck, Spec: spec}, nil
	}
	if line, ok := strings.CutPrefix(spec, "exec:"); ok {
		command, err := text.ParseCommand(line)
		return model.Check{Name: "exec:" + commandName(line), Kind: model.ExecCheck, Command: command, Spec: spec}, err
	}
	probe, err := probes.Parse(spec)
	return model.Check{Name: probe.String(), Spec: spec}, err
}

// commandName returns the name of the program that a command line runs. Any other word of the line may be a secret.
func commandName(line string) string {
	list, _ := text.SplitWords(line)
	for _, word := range list {
		if !strings.Contains(word, "=") { // Skip assignments such as PGPASSWORD=secret.
			name, _, _ := strings.Cut(text.CommandName(strings.TrimSpace(word)), ";")
			return strings.ToValidUTF8(filepath.Base(name), "?")
		}
	}
	return "sh"
}

// addCheck adds a health check to the program: from --live if live is true, else from --ready. A check given to both flags is added once.
// If two checks would have the same name, the later gets a suffix such as #2, since metrics tell checks apart by name.
func addCheck(p *model.Program, spec string, live bool) error {
	// A user writes "none" to turn off the database's default checks, which --preset would otherwise add.
	if spec == "none" {
		return nil
	}
	i := slices.IndexFunc(p.Checks, func(c model.Check) bool { return c.Spec == spec })
	if i < 0 {
		check, err := parseCheck(spec)
		if err != nil {
			return err
		}
		hasSameName := func(other model.Check) bool { return other.Name == check.Name }
		for n, name := 2, check.Name; slices.ContainsFunc(p.Checks, hasSameName); n++ {
			check.Name = fmt.Sprintf("%s#%d", name, n)
		}
		i, p.Checks = len(p.Checks), append(p.Checks, check)
	}
	p.Checks[i].Live = p.Checks[i].Live || live
	p.Checks[i].Ready = p.Checks[i].Ready || !live
	return nil
}

func redactCheck(spec string) string {
	if spec == "none" {
		return spec
	}
	if check, err := parseCheck(spec); err == nil {
		return check.Name
	}
	// Show only the scheme, since a malformed URL can hold a password anywhere after that.
	if end := strings.IndexAny(spec, ":@ ?"); end >= 0 {
		return spec[:end+1] + "..."
	}
	return spec
}

func redactCommand(line string) string {
	if name := commandName(line); name != line {
		return name + " ..."
	}
	return line
}
