package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor"
)

func configCommand() *cobra.Command {
	return &cobra.Command{
		Use: "config [flags] [-- COMMAND]", Short: "Check the settings, and print each with where it came from",
		Example:            "  candor config --preset postgres\n  candor config --config candor.yaml\n  candor config --config supervisord.conf",
		DisableFlagParsing: true,
		RunE:               runConfigCommand,
	}
}

func runConfigCommand(cmd *cobra.Command, args []string) error {
	source, file, err := config.ParseArguments(args, os.Environ())
	if errors.Is(err, config.ErrHelp) {
		return cmd.Help()
	} else if err != nil {
		return err
	}
	cfg, summary, err := loadConfig(source, file)
	if err != nil {
		return err
	}
	var refusal error
	found, warnings := supervisor.Preflight(config.Seal(cfg))
	if found != nil {
		refusal = exitError{found.Err, found.Code}
	}
	// A file given by --config must have programs. A file named by CANDOR_CONFIG need not: it may hold only settings, for a command
	// that the container's command line supplies, as in `candor -- postgres`.
	hasNoCommand := len(cfg.Programs) == 1 && cfg.Programs[0].Command == nil
	if hasNoCommand && file != "" && slices.ContainsFunc(args, isConfigFlag) {
		refusal = fmt.Errorf("%s has no programs, so %w", file, config.ErrNoCommand)
	}
	for _, warning := range slices.Concat(cfg.Warnings, warnings) {
		cmd.PrintErrln("candor: warning:", warning)
	}
	out := cmd.OutOrStdout()
	printNonDefaults(out, cfg)
	fmt.Fprint(out, summary)
	if refusal == nil {
		printDefaults(out, cfg)
	}
	return refusal
}

func isConfigFlag(arg string) bool { return arg == "--config" || strings.HasPrefix(arg, "--config=") }

// loadConfig reads the settings as candor does before it runs programs, but allows a missing command and a supervisord.conf. For a
// supervisord.conf, summary says which programs end the container when they exit, and which keys have no effect.
func loadConfig(source config.Source, file string) (cfg *model.Config, summary string, err error) {
	if supervisord.IsConfigFile(file) {
		plan, err := supervisord.Load(file, source)
		if err != nil {
			return nil, "", err
		}
		summary = "\n" + plan.MainSummary + "\n"
		for _, notice := range plan.Warnings {
			summary += notice + "\n"
		}
		return plan.Config, summary, nil
	}
	if file != "" {
		if err := source.AddYAML(file); err != nil {
			return nil, "", err
		}
	}
	if len(source.Programs) == 0 {
		source.Programs = []config.ProgramSource{{Main: true}}
	}
	cfg, err = config.Resolve(source)
	return cfg, "", err
}

// isPlainDefault reports whether a setting was left at a default that is a constant. It is false for a computed default, such as a
// program's name when that is taken from its command.
func isPlainDefault(v model.EffectiveSetting) bool {
	s := config.Find(v.Name)
	return v.Origin.Kind == model.FromDefault && s != nil && v.Value == s.Default
}

func printSettings(out io.Writer, values []model.EffectiveSetting) {
	var rows []tableRow
	for _, v := range values {
		rows = append(rows, tableRow{cells: []string{v.Name, cmp.Or(v.Value, "-"), v.Origin.Where}})
	}
	writeTable(out, false, []string{"SETTING", "VALUE", "FROM"}, rows)
}

// printDefaults prints each default that is in use, once for all programs.
func printDefaults(out io.Writer, cfg *model.Config) {
	all := slices.Clone(cfg.Effective)
	for _, p := range cfg.Programs {
		all = append(all, p.Effective...)
	}
	var defaults []model.EffectiveSetting
	for _, v := range all {
		if isPlainDefault(v) && !slices.Contains(defaults, v) {
			defaults = append(defaults, v)
		}
	}
	fmt.Fprintln(out, "\ndefaults, where nothing is given above")
	printSettings(out, defaults)
}

// printNonDefaults prints the settings that differ from their fixed defaults: first the container's, and then each program's.
func printNonDefaults(out io.Writer, cfg *model.Config) {
	nonDefaults := func(values model.EffectiveSettings) []model.EffectiveSetting {
		return slices.DeleteFunc(slices.Clone(values), isPlainDefault)
	}
	separator := ""
	if values := nonDefaults(cfg.Effective); len(values) > 0 {
		fmt.Fprintln(out, "container")
		printSettings(out, values)
		separator = "\n"
	}
	for _, p := range cfg.Programs {
		role := "helper"
		if p.Main {
			role = "main"
		}
		fmt.Fprintf(out, "%sprogram %s (%s)\n", separator, cmp.Or(p.Name, "to be named"), role)
		separator = "\n"
		command := "-"
		if len(p.Command) > 0 {
			command = fmt.Sprintf("%s, with %s", filepath.Base(text.CommandName(p.Command[0])), text.Count(len(p.Command)-1, "argument"))
		}
		values := []model.EffectiveSetting{{Name: "command", Value: command}}
		if len(p.After) > 0 {
			values = append(values, model.EffectiveSetting{Name: "after", Value: strings.Join(p.After, ",")})
		}
		printSettings(out, append(values, nonDefaults(p.Effective)...))
	}
}
