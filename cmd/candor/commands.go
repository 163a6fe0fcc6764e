package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// failure is an error of a subcommand that was called correctly. Any other error is one of usage.
type failure struct {
	error
	code int
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err, 1}
}

func runSubcommand(args []string) int {
	root := rootCommand()
	root.SetArgs(args)
	err := root.Execute()
	if f, ok := errors.AsType[failure](err); ok {
		return fail(err, f.code)
	} else if err != nil {
		return fail(err, config.BadSettingCode)
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "candor", Version: model.Version(), SilenceErrors: true, SilenceUsage: true, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return notASubcommand(cmd, args) },
	}
	root.FParseErrWhitelist.UnknownFlags = true // they belong to a command that lacks its --
	root.SetOut(os.Stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(whyCommand(), statusCommand(), historyCommand(), probeCommand())
	root.AddCommand(adminCommands()...)
	root.AddCommand(configCommand(), installCommand(), &cobra.Command{
		Use: "version", Short: "Print candor's version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { cmd.Println("candor version " + model.Version()) },
	})
	cobra.EnableCommandSorting = false
	offerSettings(root)
	subcommandHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd == root {
			writeHelp(cmd.OutOrStdout(), root)
		} else {
			subcommandHelp(cmd, args)
		}
	})
	return root
}

// offerSettings tells cobra of the flags, for completion. The config package parses them.
func offerSettings(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "Run the programs of a YAML file")
	for s := range config.All {
		if s.Kind == config.Switch {
			cmd.Flags().Bool(s.Name, false, s.Meaning())
		} else {
			cmd.Flags().String(s.Name, "", s.Meaning())
		}
	}
}

func notASubcommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%w (see candor --help)", config.ErrNoCommand)
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	word := text.Line(text.Word(args[0]), 50)
	if nearest, edits := text.Nearest(word, names); edits <= 2 && edits < len(word)/2+1 {
		return fmt.Errorf("%q is not a subcommand; did you mean %s? To run it as a program, write: candor -- %s", word, nearest, word)
	}
	return fmt.Errorf("%q is not a subcommand; to run it as a program, write: candor -- %s", word, word)
}
