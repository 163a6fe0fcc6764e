package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

func adminCommands() []*cobra.Command {
	simple := func(verb model.Verb, short, done string) *cobra.Command {
		return &cobra.Command{
			Use: string(verb) + " [NAME]", Short: short, Args: cobra.MaximumNArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				return administer(cmd, control.Request{Verb: verb}, args, done)
			},
		}
	}
	return []*cobra.Command{
		simple(model.VerbHold, "Stop the program and keep the container", "held; start it again with: candor resume"),
		simple(model.VerbResume, "Start a held program again", "started"),
		simple(model.VerbRestart, "Stop the program and start it again", "restarted"),
		{
			Use: "signal SIG [NAME]", Short: "Send the program a signal, which is not a stop request", Args: cobra.RangeArgs(1, 2),
			RunE: func(cmd *cobra.Command, args []string) error {
				sig, err := signals.Parse(args[0])
				if err != nil {
					return err
				}
				return administer(cmd, control.Request{Verb: model.VerbSignal, Signal: sig}, args[1:], "sent SIG"+signals.Name(sig))
			},
		},
	}
}

func administer(cmd *cobra.Command, request control.Request, name []string, done string) error {
	request.Program = strings.Join(name, "")
	response, err := control.Ask(request)
	for _, program := range response.Programs {
		cmd.Println(program + ": " + done)
	}
	return failed(err)
}
