package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor"
)

// inquiry makes a subcommand that shows the present and the past, as text or as JSON.
func inquiry[T any](use, short string, view func(report) T, write func(report, io.Writer)) *cobra.Command {
	var (
		asJSON   bool
		stateDir string
	)
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			source, err := gather(stateDir)
			if err != nil {
				return failed(err)
			}
			if asJSON {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return failed(encoder.Encode(view(source)))
			}
			write(source, cmd.OutOrStdout())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON")
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "Read this state directory; else the running candor's, else $CANDOR_STATE_DIR, else "+model.DefaultStateDir)
	return cmd
}

func whyCommand() *cobra.Command {
	return inquiry("why", "Explain the last ending, and what to try next", report.Explanation, report.WriteWhy)
}

func statusCommand() *cobra.Command {
	return inquiry("status", "Show each program's state and checks", report.Status, report.WriteStatus)
}

func historyCommand() *cobra.Command {
	return inquiry("history", "List the last 100 endings", report.Endings, report.WriteHistory)
}

// gather asks the running candor, and reads the state directory if there is none or another is named.
func gather(stateDir string) (report, error) {
	source := report{
		Now:        time.Now(),
		Kubernetes: os.Getenv("KUBERNETES_SERVICE_HOST") != "",
		Colour:     linux.IsTerminal(syscall.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
	response, askErr := control.Ask(control.Request{})
	if askErr == nil && (stateDir == "" || sameDirectory(stateDir, response.StateDir)) {
		source.Live, source.History = response.Status, response.History
		return source, nil
	}
	dir := cmp.Or(stateDir, config.Find("state-dir").Clean(os.Getenv("CANDOR_STATE_DIR")), model.DefaultStateDir)
	var err error
	source.History, err = supervisor.ReadHistory(dir)
	if err == nil {
		if askErr != nil && !errors.Is(askErr, control.ErrNotRunning) {
			fmt.Fprintf(os.Stderr, "candor: showing only what is saved in %s: %v\n", dir, askErr)
		}
		return source, nil
	}
	if askErr != nil && stateDir == "" && errors.Is(err, fs.ErrNotExist) {
		return source, fmt.Errorf("%w, or name a state directory with --state-dir (%s does not exist)", askErr, dir)
	}
	return source, fmt.Errorf("cannot read the history: %w; check --state-dir", err)
}

func sameDirectory(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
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
			return failed(err)
		},
	}
}
