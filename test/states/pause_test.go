package states

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// Each timeout is let run out, with a pause on the way that is longer than all of it. If the pause counted, the container
// would end at once after it. A slow machine can only add to the time that the container was awake, and so fails nothing.
func TestAPauseDoesNotCountTowardsAnyTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	for name, test := range map[string]struct {
		script, flags string // HANG stands for a command that never ends
		code          int
		reason        string
	}{
		"start": {"exec sleep 999", "--ready exec:HANG --check-timeout 1h --start-timeout", 75, "never-ready"},
		"check": {"exec sleep 999", "--live exec:HANG --check-interval 50ms --check-failures 1 --on-unhealthy exit --check-timeout", 69, "unhealthy"},
		"stop":  {"trap HANG TERM; echo up $$; while :; do sleep .05; done", "--stop-timeout", 137, "stop-timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			state, underWay := container.Dir(t), container.File(t, "")
			fill := strings.NewReplacer("HANG", container.File(t, "#!/bin/sh\necho >"+underWay+"; exec sleep 999"))
			began := time.Now()
			c := container.Script(t, fill.Replace(test.script), append(strings.Fields(fill.Replace(test.flags)), timeout.String(), "--state-dir", state)...)
			unlessOver := func(what string, condition func() bool) {
				c.Until(what, func() bool { return !c.Running() || condition() })
			}
			if name == "stop" {
				c.AwaitDB()
				c.Signal(syscall.SIGTERM)
			}
			unlessOver("what the timeout is for", func() bool { return container.Read(underWay) != "" })
			// The freezer does the same, but needs a cgroup.
			c.SignalIfRunning(syscall.SIGSTOP)
			unlessOver("candor being frozen", func() bool { return strings.HasPrefix(c.Field(1, "State"), "T") })
			frozen := time.Now()
			time.Sleep(timeout + timeout/4)
			thawed := time.Now()
			c.SignalIfRunning(syscall.SIGCONT)
			c.RequireEnding(test.code, test.reason)
			require.Greater(t, frozen.Sub(began)+time.Since(thawed), timeout/2, "the time for which it was awake")

			ending := endings(t, state)[0]
			require.WithinRange(t, ending.StartedAt, began, frozen, "the history is by the wall clock")
			if frozen.Sub(began) < timeout {
				require.WithinRange(t, ending.EndedAt, thawed, time.Now())
			}
		})
	}
}
