//go:build servers

package wrappers

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestAHelperWhoseTrapCannotRunDoesNotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		command, process string
		flags            []string
	}{
		"in a long sleep":             {"while :; do sleep 3600; done", "^sleep 3600", nil},
		"in a long sleep, by name":    {"while :; do sleep 3600; done", "^sleep 3600", []string{"--server", "db"}},
		"in tail":                     {"tail -f /dev/null", "^tail -f", nil},
		"in any command":              {"timeout 1d sleep 3600", "^sleep 3600", []string{"--server", "db"}},
		"in a shell that is the same": {`bash -c "trap exit TERM; sleep 3600; :"`, "^sleep 3600", []string{"--server", "db"}},
	} {
		tests[name] = func(t *testing.T) {
			run := script(t, `(trap 'echo helper cleans up; exit' TERM; `+c.command+`; :) & exec db 0 0`, append(c.flags, "--leftover-timeout", "2s")...)
			run.AwaitDB()
			run.PIDLike(c.process)
			run.AwaitNextTick()
			run.Stop()
			run.RequireEnding(0, "stopped")
			require.Contains(t, run.Output(), "helper cleans up")
		}
	}
	tests["or runs, and leads back to the loop"] = func(t *testing.T) {
		c := script(t, `(trap : TERM; while :; do sleep 3600; done) & exec db 0 0`, "--server", "db", "--leftover-timeout", "1s")
		c.AwaitDB()
		c.PIDLike("^sleep 3600")
		c.Stop()
		c.RequireEnding(0, "stopped")
		require.Regexp(t, "WARN .*KILL", c.Output())
	}
	sideBySide(t, tests)
}

func TestATrapThatWaitsForAHelperRunsToItsEnd(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, helper := range map[string]string{"that never ends": "sleep infinity", "that works": "timeout 1d sleep infinity"} {
		tests[name] = func(t *testing.T) {
			c := script(t, helper+` & db 0 0 & trap "kill $!; wait; echo all done" TERM; echo trapped; wait`, "--server", "db", "--leftover-timeout", "2s")
			c.AwaitDB()
			c.Await("trapped")
			c.PIDLike("^sleep infinity")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "all done")
		}
	}
	tests["and its output goes through tee"] = func(t *testing.T) {
		c := script(t, `exec > >(tee /dev/null); trap 'echo trap ran; exit' TERM; (setsid db 0 0 &); tail -f /dev/null`, asPreset...)
		c.AwaitDB()
		c.PIDLike("^tail -f")
		c.Stop()
		c.RequireEnding(0, "stopped")
		require.Contains(t, c.Output(), "trap ran")
	}
	sideBySide(t, tests)
}

func TestATrapsWorkIsNotCutShort(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, text := range map[string]string{
		"a wait for a slow helper": `tail -f /dev/null & log=$!; (trap 'sleep 6; exit 0' TERM; echo armed; while :; do sleep .1; done) & helper=$!; db 0 0 &
			trap "kill $!; wait $!; kill $helper; wait $helper; kill $log; echo all done; exit" TERM; echo trapped; wait`,
		"a backup through a daemon": `(setsid sleep infinity & echo $! >daemon; echo armed); db 0 0 &
			trap "kill $!; wait $!; sleep 2; kill $(<daemon); echo all done; exit" TERM; echo trapped; wait`,
		"a sleep like a helper's": `(echo armed; while :; do sleep 2; done) & trap 'sleep 2; echo all done' TERM; echo trapped; db 0 0`,
	} {
		tests[name] = func(t *testing.T) {
			c := script(t, "set -e; cd "+container.Dir(t)+"; "+text, append([]string{"--leftover-timeout", "1h"}, asPreset...)...)
			c.AwaitDB()
			c.Await("armed")
			c.Await("trapped")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "all done")
		}
	}
	sideBySide(t, tests)
}

func TestAScriptThatIsPipedToTeeStillDrainsItsDaemon(t *testing.T) {
	t.Parallel()
	c := script(t, `bash -c '(setsid db 0 0 &); trap "echo draining; kill \$(pgrep -x db); exit" TERM; echo trapped; sleep infinity & wait' | tee /dev/null`, "--server", "db")
	c.AwaitDB()
	c.Await("trapped")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Regexp(t, `(?s)draining\n.*flushed\n`, c.Output())
}

func TestAReplicaThatStillWaitsForItsPrimaryStops(t *testing.T) {
	t.Parallel()
	data, silent := container.Dir(t), container.Dir(t)+"/silent"
	// The primary accepts the connection and never answers, so pg_basebackup is there for every look.
	primary := `socat -u UNIX-LISTEN:` + silent + `/.s.PGSQL.5432,fork OPEN:/dev/null`
	clone := servers.PostgresBin(t) + "/pg_basebackup -h " + silent + " -D $PGDATA"
	c := watch(t, container.Spec{Env: []string{"PGDATA=" + data}}, []string{"--preset", "postgres"}, "bash", "-c",
		"mkdir "+silent+"; "+primary+" & "+container.WaitFor(silent+"/.s.PGSQL.5432")+"; until "+clone+"; do sleep 1; done; exec postgres")
	c.PIDLike("^[^ ]*/pg_basebackup")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.NotContains(t, c.Output(), "set-up")
}
