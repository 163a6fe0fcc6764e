package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor"
)

// report holds the data that the subcommands why, status and history print. An ending is the record of how one run of a program
// ended. The history is the list of past endings, which candor saves in its state directory (--state-dir).
type report struct {
	live         *model.Status // the status from the candor that supervises this container; nil if it did not answer
	history      *model.History
	now          time.Time
	colour       bool
	inKubernetes bool // if set, the advice of `candor why` names kubectl and pod fields instead of Docker commands
}

// status returns the running candor's status, or else one that is reconstructed from the saved history.
func (r report) status() *model.Status {
	if r.live != nil {
		return r.live
	}
	programs := map[string]model.ProgramStatus{}
	for name := range r.history.Programs {
		programs[name] = model.ProgramStatus{State: model.Exited, NotLive: r.whyNoLiveStatus()}
	}
	if container := r.history.Container; container != nil {
		for _, open := range container.Programs {
			p := model.ProgramStatus{Main: true, State: model.Running, StartedAt: open.StartedAt}
			if !container.StoppingAt.IsZero() {
				p.State = model.Stopping
			} else if open.NeverReady {
				p.State = model.Starting
			}
			programs[open.Name] = p
		}
	}
	status := &model.Status{Programs: []model.ProgramStatus{}, StatePersistent: true}
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		p := programs[name]
		p.Name, p.Detail, p.NotReady = name, r.whyNoLiveStatus(), r.whyNoLiveStatus()
		if last := r.history.Programs[name].Last; last != nil {
			p.LastExit = &last.Ending
		}
		status.Programs = append(status.Programs, p)
	}
	return status
}

// whyNoLiveStatus explains why no supervising candor has answered. history.Container describes a container that has not ended;
// supervisor.ReadHistory leaves that field set only if some candor still holds the lock on the state directory.
func (r report) whyNoLiveStatus() string {
	if r.history.Container != nil {
		return "a candor is using this state directory, but cannot be asked from here"
	}
	return "no candor is running on this state directory"
}

// writeStatus prints a table of programs, and a table of checks if there are any.
func (r report) writeStatus(out io.Writer) {
	var programs, checks []tableRow
	for _, p := range r.status().Programs {
		programs = append(programs, r.programRow(p))
		for _, c := range p.Checks {
			checks = append(checks, checkRow(p, c))
		}
	}
	if programs == nil {
		fmt.Fprintln(out, "The history knows no program, and "+r.whyNoLiveStatus()+".")
		return
	}
	writeTable(out, r.colour, []string{"PROGRAM", "STATE", "READY", "LIVE", "MAIN", "PID", "UP", "RESTARTS", "LAST ENDING", "DETAIL"}, programs)
	if checks != nil {
		fmt.Fprintln(out)
		writeTable(out, r.colour, []string{"CHECK", "RESULT", "PROBE", "PROGRAM", "DETAIL"}, checks)
	}
}

func (r report) programRow(p model.ProgramStatus) tableRow {
	pid, uptime, last, colour := "-", "-", "-", yellow
	if p.PID != 0 {
		pid, uptime = strconv.Itoa(p.PID), text.Duration(r.now.Sub(p.StartedAt))
	}
	if p.LastExit != nil {
		last = fmt.Sprintf("%s, %s", p.LastExit.Reason, r.ago(p.LastExit.EndedAt))
	}
	if p.NotLive != "" || p.State == model.Backoff {
		colour = red
	} else if p.Ready {
		colour = green
	}
	ready, live, main, restarts := "-", "-", "-", "-"
	if r.live != nil {
		ready, live, main, restarts = yesNo(p.Ready), yesNo(p.NotLive == ""), yesNo(p.Main), strconv.Itoa(p.Restarts)
	}
	return tableRow{[]string{p.Name, string(p.State), ready, live, main, pid, uptime, restarts, last, cmp.Or(p.Detail, p.NotLive)}, colour}
}

func checkRow(p model.ProgramStatus, c model.CheckStatus) tableRow {
	result, colour := "failing", red
	if c.Up {
		result, colour = "passing", green
	} else if c.Detail == "" || p.PID == 0 {
		result, colour = "waiting", yellow
	}
	return tableRow{[]string{c.Name, result, string(c.Probe), p.Name, c.Detail}, colour}
}

// endings returns the recorded endings, oldest first.
func (r report) endings() []model.Ending {
	endings := []model.Ending{}
	for _, record := range r.history.Endings {
		endings = append(endings, record.Ending)
	}
	return endings
}

// writeHistory prints a table of endings, oldest first.
func (r report) writeHistory(out io.Writer) {
	var rows []tableRow
	for _, e := range r.endings() {
		code, ran, colour := "-", "-", green
		if e.ExitCode != nil {
			code, ran = strconv.Itoa(*e.ExitCode), text.Duration(e.EndedAt.Sub(e.StartedAt))
		}
		if e.Reason.Failure() {
			colour = red
		}
		rows = append(rows, tableRow{[]string{
			e.EndedAt.UTC().Format(time.RFC3339), string(e.Reason), e.Program, code, cmp.Or(e.Signal, "-"), cmp.Or(string(e.Cause), "-"), ran,
		}, colour})
	}
	if rows == nil {
		fmt.Fprintln(out, r.noEndingText())
		return
	}
	writeTable(out, r.colour, []string{"ENDED", "REASON", "PROGRAM", "CODE", "SIGNAL", "CAUSE", "RAN"}, rows)
}

func (r report) noEndingText() string {
	if r.live != nil && !r.live.StatePersistent {
		return "No ending is recorded, but the history is not being saved, so earlier containers would not show. Mount a volume for --state-dir."
	}
	return "No ending is recorded."
}

func (r report) ago(t time.Time) string {
	if elapsed := r.now.Sub(t); elapsed >= time.Second {
		return text.Duration(elapsed.Truncate(time.Second)) + " ago"
	}
	return "just now"
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// reportCommand makes the subcommand why, status or history, each of which prints text or, with --json, JSON.
func reportCommand[T any](use, short string, toJSON func(report) T, writeText func(report, io.Writer)) *cobra.Command {
	var (
		asJSON   bool
		stateDir string
	)
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := loadReport(stateDir)
			if err != nil {
				return asFailure(err)
			}
			if asJSON {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return asFailure(encoder.Encode(toJSON(r)))
			}
			writeText(r, cmd.OutOrStdout())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print JSON")
	cmd.Flags().StringVar(&stateDir, "state-dir", "",
		"Read this state directory; else the running candor's, else $CANDOR_STATE_DIR, else "+model.DefaultStateDir)
	return cmd
}

// loadReport asks the running candor for its status and history. If none answers,
// or stateDir is not the one that it uses, loadReport reads the saved history instead.
func loadReport(stateDir string) (report, error) {
	r := report{
		now:          time.Now(),
		inKubernetes: os.Getenv("KUBERNETES_SERVICE_HOST") != "",
		colour:       linux.IsTerminal(syscall.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
	response, askErr := control.Ask(control.Request{})
	if askErr == nil && (stateDir == "" || sameDirectory(stateDir, response.StateDir)) {
		r.live, r.history = response.Status, response.History
		return r, nil
	}
	dir := cmp.Or(stateDir, config.Find("state-dir").Clean(os.Getenv("CANDOR_STATE_DIR")), model.DefaultStateDir)
	var err error
	r.history, err = supervisor.ReadHistory(dir)
	if err == nil {
		if askErr != nil && !errors.Is(askErr, control.ErrNotRunning) {
			fmt.Fprintf(os.Stderr, "candor: showing only what is saved in %s: %v\n", dir, askErr)
		}
		return r, nil
	}
	if askErr != nil && stateDir == "" && errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w, or name a state directory with --state-dir (%s does not exist)", askErr, dir)
	}
	return r, fmt.Errorf("cannot read the history: %w; check --state-dir", err)
}

func sameDirectory(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
