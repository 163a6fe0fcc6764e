package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/report"
	"github.com/candor-init/candor/internal/supervisord"
)

func configCommand() *cobra.Command {
	return &cobra.Command{
		Use: "config [flags] [-- COMMAND]", Short: "Check the settings, and print each with where it came from",
		Example:            "  candor config --preset postgres\n  candor config --config candor.yaml\n  candor config --config supervisord.conf",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, file, err := config.ParseArguments(args, os.Environ())
			if errors.Is(err, config.ErrHelp) {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			cfg, summary, err := configure(source, file)
			if err != nil {
				return err
			}
			printConfig(cmd.OutOrStdout(), cfg)
			fmt.Fprint(cmd.OutOrStdout(), summary)
			for _, warning := range cfg.Warnings {
				cmd.PrintErrln("candor: warning:", warning)
			}
			return nil
		},
	}
}

// configure is like a real start, except that the command may be left out, and the file may be supervisord's.
func configure(source config.Source, file string) (cfg *model.Config, summary string, err error) {
	if supervisord.IsItsFile(file) {
		plan, err := supervisord.Load(file, source)
		if err != nil {
			return nil, "", err
		}
		summary = "\n" + plan.Main + "\n"
		for _, notice := range plan.Ignored {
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

func printConfig(out io.Writer, cfg *model.Config) {
	section := func(values []model.Value, rows ...report.Row) {
		for _, v := range values {
			rows = append(rows, report.Row{Cells: []string{v.Name, cmp.Or(v.Value, "-"), v.Origin.Where}})
		}
		report.Table(out, false, []string{"SETTING", "VALUE", "FROM"}, rows)
	}
	section(cfg.Effective)
	for _, p := range cfg.Programs {
		role := "helper"
		if p.Main {
			role = "main"
		}
		fmt.Fprintf(out, "\nprogram %s (%s)\n", cmp.Or(p.Name, "to be named"), role)
		command := "-"
		if len(p.Command) > 0 {
			command = fmt.Sprintf("%s, with %s", filepath.Base(human.Word(p.Command[0])), human.Count(len(p.Command)-1, "argument"))
		}
		rows := []report.Row{{Cells: []string{"command", command, ""}}}
		if len(p.After) > 0 {
			rows = append(rows, report.Row{Cells: []string{"after", strings.Join(p.After, ","), ""}})
		}
		section(p.Effective, rows...)
	}
}
