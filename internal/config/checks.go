package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
)

// cleanCheck writes a check's kind in lower case, and turns a database's name into that of its protocol.
func cleanCheck(spec string) string {
	kind, rest, found := strings.Cut(spec, ":")
	db := database.Find(kind)
	switch {
	case IsOff(spec):
		return "none"
	case isOneOf(spec, "notify"):
		return "notify"
	case found && isOneOf(kind, "exec"):
		return "exec:" + cleanCommand(strings.TrimSpace(rest))
	case found && isOneOf(kind, "file"):
		return "file:" + strings.TrimSpace(rest)
	case found && db != nil:
		return db.Scheme + ":" + rest
	}
	return spec
}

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

// commandName is the one word of a command line that is safe to show.
func commandName(line string) string {
	list, _ := text.SplitWords(line)
	for _, word := range list {
		if !strings.Contains(word, "=") {
			name, _, _ := strings.Cut(text.Word(strings.TrimSpace(word)), ";")
			return strings.ToValidUTF8(filepath.Base(name), "?")
		}
	}
	return "sh"
}

// addCheck merges a check that is given for both probes, and keeps names apart for the metrics.
func addCheck(p *model.Program, spec string, live bool) error {
	if spec == "none" { // replaces a preset's checks with nothing
		return nil
	}
	i := slices.IndexFunc(p.Checks, func(c model.Check) bool { return c.Spec == spec })
	if i < 0 {
		check, err := parseCheck(spec)
		if err != nil {
			return err
		}
		for n, name := 2, check.Name; slices.ContainsFunc(p.Checks, func(c model.Check) bool { return c.Name == check.Name }); n++ {
			check.Name = fmt.Sprintf("%s#%d", name, n)
		}
		i, p.Checks = len(p.Checks), append(p.Checks, check)
	}
	p.Checks[i].Live = p.Checks[i].Live || live
	p.Checks[i].Ready = p.Checks[i].Ready || !live
	return nil
}

func showCheck(spec string) string {
	if spec == "none" {
		return spec
	}
	if check, err := parseCheck(spec); err == nil {
		return check.Name
	}
	// A malformed URL can hold a password anywhere after its scheme.
	if end := strings.IndexAny(spec, ":@ ?"); end >= 0 {
		return spec[:end+1] + "..."
	}
	return spec
}

func showCommand(line string) string {
	if name := commandName(line); name != line {
		return name + " ..."
	}
	return line
}
