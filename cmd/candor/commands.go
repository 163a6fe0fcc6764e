package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// exitError is the failure of a subcommand that was called correctly. Any other error from a subcommand is a usage error.
type exitError struct {
	error
	code int
}

// asFailure gives an error, unless it is nil, the exit code 1.
func asFailure(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, 1}
}

func runSubcommand(args []string) int {
	root := rootCommand()
	root.SetArgs(args)
	err := root.Execute()
	if failure, ok := errors.AsType[exitError](err); ok {
		return fail(err, failure.code)
	} else if err != nil {
		return fail(err, config.BadSettingCode)
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "candor", Version: model.Version(), SilenceErrors: true, SilenceUsage: true, Args: cobra.ArbitraryArgs,
		RunE: unknownSubcommandError,
	}
	root.FParseErrWhitelist.UnknownFlags = true // In `candor postgres -D /data` the mistake to report is the missing --, not -D.
	root.SetOut(os.Stdout)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		reportCommand("why", "Explain the last ending, and what to try next", report.explain, report.writeWhy),
		reportCommand("status", "Show each program's state and checks", report.status, report.writeStatus),
		reportCommand("history", "List the last 100 endings", report.endings, report.writeHistory),
		probeCommand(),
		adminCommand(model.VerbHold, "Stop the program and keep the container", "held; start it again with: candor resume"),
		adminCommand(model.VerbResume, "Start a held program again", "started"),
		adminCommand(model.VerbRestart, "Stop the program and start it again", "restarted"),
		signalCommand(),
		configCommand(),
		installCommand(),
		&cobra.Command{
			Use: "version", Short: "Print candor's version", Args: cobra.NoArgs,
			Run: func(cmd *cobra.Command, _ []string) { cmd.Println("candor version " + model.Version()) },
		},
	)
	cobra.EnableCommandSorting = false
	addFlagsForCompletion(root)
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

// addFlagsForCompletion declares candor's flags to cobra, only for shell completion. Package config is what parses them.
func addFlagsForCompletion(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "Run the programs of a YAML file")
	for s := range config.All {
		if s.Kind == config.Switch {
			cmd.Flags().Bool(s.Name, false, s.HelpText())
		} else {
			cmd.Flags().String(s.Name, "", s.HelpText())
		}
	}
}

func unknownSubcommandError(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%w (see candor --help)", config.ErrNoCommand)
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	word := text.SafeLine(text.CommandName(args[0]), 50)
	if nearest, edits := text.Nearest(word, names); edits <= 2 && edits < len(word)/2+1 {
		return fmt.Errorf("%q is not a subcommand; did you mean %s? To run it as a program, write: candor -- %s", word, nearest, word)
	}
	return fmt.Errorf("%q is not a subcommand; to run it as a program, write: candor -- %s", word, word)
}

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "probe live|ready|startup", Short: "Exit 0 if the probe passes and 1 if not, for HEALTHCHECK and exec probes",
		ValidArgs: []string{string(model.LiveProbe), string(model.ReadyProbe), string(model.StartupProbe)},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return errors.New("probe takes one of live, ready and startup")
			}
			_, err := control.Ask(control.Request{Probe: model.Probe(args[0])})
			return asFailure(err)
		},
	}
}

// adminCommand makes the subcommand hold, resume or restart.
func adminCommand(verb model.Verb, short, successText string) *cobra.Command {
	return &cobra.Command{
		Use: string(verb) + " [NAME]", Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sendAdminRequest(cmd, control.Request{Verb: verb, Program: strings.Join(args, "")}, successText)
		},
	}
}

func signalCommand() *cobra.Command {
	return &cobra.Command{
		Use: "signal SIG [NAME]", Short: "Send the program a signal, which is not a stop request", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			sig, err := signals.Parse(args[0])
			if err != nil {
				return err
			}
			request := control.Request{Verb: model.VerbSignal, Signal: sig, Program: strings.Join(args[1:], "")}
			return sendAdminRequest(cmd, request, "sent SIG"+signals.Name(sig))
		},
	}
}

// sendAdminRequest sends a request to the candor that supervises this container, and prints successText for each program on which
// the request was carried out.
func sendAdminRequest(cmd *cobra.Command, request control.Request, successText string) error {
	response, err := control.Ask(request)
	for _, program := range response.Programs {
		cmd.Println(program + ": " + successText)
	}
	return asFailure(err)
}
