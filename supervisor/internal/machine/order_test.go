package machine

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// ending is a wrapper (10), its server (11) and that server's worker (12), which all end at once.
type ending struct {
	flags           string
	stop            bool // a stop has been requested before
	kubernetes      bool // and if not, one is requested just afterwards
	server, wrapper exitcode.Status
	evidence        exitcode.Shutdown
}

func everyEnding() (all []ending) {
	statuses := []exitcode.Status{{}, {Code: 1}, {Code: 143}, {Signal: syscall.SIGKILL}}
	for _, flags := range []string{"--preset redis", "--preset redis --on-crash exit", "--server redis-server", "--pid-file /p", "--server none"} {
		for _, e := range []ending{{}, {stop: true}, {kubernetes: true}} {
			for _, e.wrapper = range statuses {
				e.flags, e.evidence = flags, exitcode.ShutdownUnknown
				for _, e.server = range statuses {
					all = append(all, e)
				}
				for _, e.evidence = range []exitcode.Shutdown{exitcode.ShutdownUnknown, exitcode.ShutdownClean, exitcode.ShutdownFailed} {
					e.server = exitcode.Status{Unknown: true}
					all = append(all, e)
				}
			}
		}
	}
	return all
}

// Each exit is reported by a way of its own, and a snapshot may come between any two.
func TestTheOrderOfTheEventsDoesNotChangeTheEnding(t *testing.T) {
	reasons := map[exitcode.Reason]bool{}
	for _, e := range everyEnding() {
		if e.flags == "--server none" && e.server.Unknown {
			continue
		}
		cfg, err := config.FromArguments(append(strings.Fields(e.flags), "--", "db"), nil)
		require.NoError(t, err)
		var first *exitcode.Ending
		for _, order := range permutations([]string{"server", "evidence", "wrapper", "worker", "snapshot"}) {
			if slices.Index(order, "evidence") != slices.Index(order, "server")+1 && !e.server.Unknown || slices.Index(order, "evidence") < slices.Index(order, "server") {
				continue
			}
			got := e.play(cfg, order)
			require.NotNil(t, got, "%+v never ends in the order %v", e, order)
			if first == nil {
				first, reasons[got.Reason] = got, true
			}
			require.Equal(t, *first, *got, "%+v in the order %v", e, order)
		}
	}
	require.Len(t, reasons, 5, fmt.Sprint(reasons))
}

func (e ending) play(cfg *model.Config, order []string) *exitcode.Ending {
	k := newKernel(cfg, func(Effect) {})
	k.machine.env.Kubernetes, k.reach, k.pidFile = e.kubernetes, server.Network, 11
	k.step(Tick{})
	k.processes[10].ShellOrExecTool = true
	k.fork(10, 11).Name = "redis-server"
	k.fork(11, 12).Name = "worker"
	k.wait(time.Second)
	if cfg.Programs[0].HasReadyChecks() {
		k.step(Checked{k.runs[0], 0, model.CheckResult{State: model.Serving}})
	}
	k.wait(time.Minute)
	if e.stop {
		k.step(Signal{Signal: syscall.SIGTERM})
	}
	events := map[string]Event{
		"server": Exited{PID: 11, Group: 10, Status: e.server}, "wrapper": Exited{PID: 10, Group: 10, Status: e.wrapper},
		"worker": Exited{PID: 12, Group: 10, Status: exitcode.Status{Code: 1}, Name: "redis-server"}, "evidence": Tick{},
	}
	if e.server.Unknown {
		events["evidence"] = ShutdownEvidence{k.runs[0], 11, e.evidence}
	}
	k.hung = true // so that a snapshot is answered only in its place in the order
	for _, what := range order {
		k.wait(time.Microsecond) // The order then shows in the record's times, and not in the message's.
		if exited, ok := events[what].(Exited); ok {
			delete(k.processes, exited.PID)
		}
		if what != "snapshot" {
			k.step(events[what])
		} else if k.machine.snapshot.pending {
			k.step(SnapshotTaken{Snapshot: model.Snapshot{Processes: k.children()}})
		}
	}
	k.step(Childless(true))
	if e.kubernetes {
		k.step(Signal{Signal: syscall.SIGTERM})
	}
	k.wait(time.Minute)
	return k.finish
}

func permutations(items []string) (all [][]string) {
	if len(items) == 1 {
		return [][]string{items}
	}
	for i, first := range items {
		for _, rest := range permutations(slices.Delete(slices.Clone(items), i, i+1)) {
			all = append(all, append([]string{first}, rest...))
		}
	}
	return all
}
