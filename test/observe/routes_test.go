package observe

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

// slowToStop is a server that outlasts TERM until the gate opens.
func slowToStop(release container.Gate) string {
	return "trap '" + release.Wait() + "; exit 0' TERM; echo up $$; while :; do sleep .05; done"
}

func TestRoutesThroughALife(t *testing.T) {
	t.Parallel()
	ready, live, release := container.NewGate(t), container.NewGate(t), container.NewGate(t)
	w := watch(t, slowToStop(release), "--ready", ready.Check(), "--live", live.Check())
	pid := w.AwaitDB()
	w.requireProbes(model.Starting, 503, 200, 503)
	require.Contains(t, w.route("/startupz", 503), ready.Check())

	live.Open()
	w.route("/startupz", 200)
	w.requireProbes(model.Starting, 200, 200, 503)

	ready.Open()
	w.requireProbes(model.Running, 200, 200, 200)

	ready.Close()
	require.Regexp(t, "^db: "+ready.Check()+": .*no such file", w.route("/readyz", 503))
	w.requireProbes(model.Running, 200, 200, 503)
	ready.Open()
	w.route("/readyz", 200)

	live.Close()
	require.Regexp(t, "^db: "+live.Check()+": .*no such file.* times in a row", w.route("/livez", 503))
	w.requireProbes(model.Running, 200, 503, 200)
	live.Open()
	w.route("/livez", 200)

	w.Kill("STOP", pid)
	require.Contains(t, w.route("/livez", 503), "frozen")
	w.Kill("CONT", pid)
	w.route("/livez", 200)

	w.Kill("TERM", 1)
	w.requireProbes(model.Stopping, 200, 200, 503)
	release.Open()
	w.RequireEnding(0, "stopped")
}

func TestRoutesWithNoChecks(t *testing.T) {
	t.Parallel()
	watch(t, server).requireProbes(model.Running, 200, 200, 200)
}

func TestRoutesInAStopThatCandorBegan(t *testing.T) {
	t.Parallel()
	live, release := container.NewGate(t).Open(), container.NewGate(t)
	w := watch(t, slowToStop(release), "--live", live.Check(), "--on-unhealthy", "exit")
	w.AwaitDB()
	live.Close()
	w.requireProbes(model.Stopping, 200, 503, 503)
	release.Open()
	w.RequireEnding(69, "unhealthy")
	require.Contains(t, w.Verdict(), live.Check())
}

func TestRoutesAfterAnEnding(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags         []string
		state         model.State
		startup, live int
	}{
		"backoff after it answered":  {[]string{"--restart=always", "--backoff=1h", "--backoff-max=1h"}, model.Backoff, 200, 200},
		"backoff before it answered": {[]string{"--restart=always", "--backoff=1h", "--backoff-max=1h", "--ready=exec:false"}, model.Backoff, 503, 200},
		"exited after it answered":   {[]string{"--linger=1h"}, model.Exited, 200, 503},
		"exited before it answered":  {[]string{"--linger=1h", "--ready=exec:false"}, model.Exited, 503, 503},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			watch(t, "exit 3", c.flags...).requireProbes(c.state, c.startup, c.live, 503)
		})
	}
}

func TestRoutesInAStopBeforeItAnswered(t *testing.T) {
	t.Parallel()
	w := watch(t, slowToStop(container.NewGate(t)), "--ready", "exec:false")
	w.AwaitDB()
	w.Kill("TERM", 1)
	w.requireProbes(model.Stopping, 503, 200, 503)
}

func TestRoutesWhileHeld(t *testing.T) {
	t.Parallel()
	watch(t, server, "--hold-file", container.NewGate(t).Open().Path, "--ready", "exec:false").requireProbes(model.Held, 200, 200, 503)

	w := watch(t, server, "--ready", "exec:false", "--live", "exec:false")
	w.AwaitDB()
	w.Ask("hold")
	w.requireProbes(model.Held, 200, 200, 503)
}

func TestAStopWhileLivenessFailsIsUnhealthy(t *testing.T) {
	t.Parallel()
	live := container.NewGate(t).Open()
	w := watch(t, server, "--live", live.Check())
	w.AwaitDB()
	live.Close()
	w.route("/livez", 503)
	w.Stop()
	w.RequireEnding(69, "unhealthy")
	require.Contains(t, w.Verdict(), live.Check())
	require.Contains(t, w.Output(), "flushed")
}

func TestAStopBelowCheckFailuresIsClean(t *testing.T) {
	t.Parallel()
	w := watch(t, server, "--live", "exec:false", "--check-failures", "1000000")
	w.AwaitDB()
	w.Until("five failures", func() bool { return w.program().Checks[0].Failures >= 5 })
	w.requireProbes(model.Running, 200, 200, 200)
	w.Stop()
	w.RequireEnding(0, "stopped")
}

func TestAStopWhileStartingIsNeverReadyOnlyAfterARefusedProbe(t *testing.T) {
	t.Parallel()
	for _, probed := range []bool{true, false} {
		w := watch(t, server, "--ready", "exec:false")
		w.AwaitDB()
		w.route("/readyz", 503)
		if probed {
			w.route("/startupz", 503)
			w.Stop()
			w.RequireEnding(75, "never-ready")
		} else {
			w.Stop()
			w.RequireEnding(0, "stopped")
		}
	}
}
