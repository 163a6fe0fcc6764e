//go:build servers

package databases

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

const stopWaits = "the stop is waiting for the first-time set-up"

// image is Postgres behind an entry point, on a volume where its directory does not exist yet.
type image struct {
	*servers.Server
	t *testing.T
}

func newImage(t *testing.T) image {
	need.Program(t, "gosu", "gosu")
	s := servers.EmptyPostgres(t)
	require.NoError(t, os.Remove(s.Dir))
	installScript(t, "entrypoint.sh", s)
	return image{s, t}
}

func installScript(t *testing.T, name string, s *servers.Server) {
	container.Write(t, s.Beside(name), container.Read("testdata/"+name))
}

// start boots the image with only a state directory. An option is a variable of the script, or else a flag.
func (i image) start(options ...string) watched {
	env := []string{"PGDATA=" + i.Dir, "PGHOST=" + filepath.Dir(i.Dir), "PGPORT=" + i.Port(), "GATE=" + i.Beside("gate")}
	flags := []string{"--db-address", i.Address}
	if !slices.Contains(options, "--state-dir=off") {
		flags = append(flags, "--state-dir", i.Beside("state"))
	}
	for _, option := range options {
		if strings.HasPrefix(option, "--") {
			flags = append(flags, option)
		} else {
			env = append(env, option)
		}
	}
	return watch(i.t, func(flags ...string) *container.Container {
		return container.Start(i.t, container.Spec{
			Setup: "PATH=" + servers.PostgresBin(i.t) + ":$PATH", Env: env, Network: i.Network,
			Args: slices.Concat([]string{"candor"}, flags, []string{"--", i.Beside("entrypoint.sh")}, i.Args),
		})
	}, flags...)
}

// markName is the file that shows an unfinished set-up. Users know it from the manual.
const markName = "candor-setup-unfinished"

func (i image) mark() string { return filepath.Join(i.Dir, markName) }

func (i image) openGate() { container.Write(i.t, i.Beside("gate"), "") }

// requireWholeNextBoot boots again, and finds all the work of the set-up.
func (i image) requireWholeNextBoot() {
	i.t.Helper()
	c := i.start()
	c.await("/readyz", passing)
	rows, err := servers.SQL(i.t, i.Server, "table seeded")
	require.NoError(i.t, err, rows)
	require.Equal(i.t, "42", rows)
	c.Stop()
	require.NoFileExists(i.t, i.mark())
	require.NotContains(i.t, c.Output(), "not properly shut down")
}

func (i image) state() (state model.History) {
	_ = json.Unmarshal([]byte(container.Read(i.Beside("state/state.json"))), &state)
	return state
}

func (i image) firstCause() model.Cause { return i.state().Endings[0].Cause }

func TestAnImageBootsForTheFirstTime(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	guarded := []string{"--data-dir=" + i.Dir, "--pid-file=" + i.Dir + "/postmaster.pid", "--on-data-loss=exit", "--require-data"}
	c := i.start(append(guarded, "PAUSE_AT=temporary-server")...)
	c.Await("paused")
	c.AwaitServer(c.listen, c.PIDOf("postgres"))
	c.requireRoute("/readyz", failing)
	i.openGate()
	c.await("/readyz", passing)

	second := i.start(append(guarded, "--lock-timeout=200ms")...)
	second.RequireEnding(74, "data-dir")
	require.NotContains(t, second.Output(), "stage root")

	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, i.Clean(c.Output()))

	c = i.start(guarded...)
	c.await("/readyz", passing)
	rows, err := servers.SQL(t, i.Server, "table seeded")
	require.NoError(t, err, rows)
	require.Equal(t, "42", rows)
	c.Kill("KILL", c.PIDOf("postgres"))
	c.RequireEnding(137, "signaled")
	require.NotContains(t, c.Output(), "set-up")
}

func TestAStopWaitsForTheSetup(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{
		"initialised":     {"PAUSE_AT=initialised"},
		"half-seeded":     {"PAUSE_AT=half-seeded", "--pre-stop=echo draining", "--pre-stop-timeout=1h"},
		"with a pid file": {"PAUSE_AT=half-seeded", "--pid-file=DIR/postmaster.pid", "--data-dir=DIR"},
		"with no check":   {"PAUSE_AT=half-seeded", "--ready=none", "--live=none"},
		"with no exec":    {"PAUSE_AT=half-seeded", `FINALLY="$@"; echo over`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			for n, option := range options {
				options[n] = strings.ReplaceAll(option, "=DIR", "="+i.Dir)
			}
			c := i.start(options...)
			c.Await("paused")
			c.Signal(syscall.SIGTERM)
			c.Await(stopWaits)
			c.requireRoute("/livez", passing)
			require.NotContains(t, c.OutputSoFar(), "draining")
			i.openGate()
			c.RequireEnding(0, "stopped")
			require.True(t, i.Clean(c.Output()))
			require.NotContains(t, c.Output(), "KILL")
			i.requireWholeNextBoot()
		})
	}
}

func TestAStopAtAnyInstantOfAFirstBootLeavesItWhole(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(4, 4))
	stages := []string{"root", "unprivileged", "initialised", "half-seeded", "set-up"}
	for round := range container.Rounds(5, 100) {
		stage, delay := stages[round%len(stages)], time.Duration(random.ExpFloat64()*float64(40*time.Millisecond))
		t.Run(stage+"+"+delay.String(), func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			c := i.start()
			c.Await("stage " + stage)
			time.Sleep(delay)
			c.Stop()
			c.RequireEnding(0, "stopped")
			i.requireWholeNextBoot()
		})
	}
}

// mariaDBImage is MariaDB behind an entry point, with no flags and no state directory.
type mariaDBImage struct {
	*servers.Server
	t *testing.T
}

func newMariaDBImage(t *testing.T) mariaDBImage {
	s := servers.EmptyMariaDB(t)
	installScript(t, "mariadb-entrypoint.sh", s)
	return mariaDBImage{s, t}
}

func (i mariaDBImage) start() watched {
	env := []string{"DATA=" + i.Dir, "SOCKET=" + i.Beside("socket"), "GATE=" + i.Beside("gate")}
	return flagless(i.t, container.Spec{Env: env}, slices.Concat([]string{"candor", "--", "gosu", "mysql", i.Beside("mariadb-entrypoint.sh")}, i.Args)...)
}

func TestAStopDuringMariaDBsSetupLeavesRootItsPassword(t *testing.T) {
	t.Parallel()
	i := newMariaDBImage(t)
	c := i.start()
	c.Await("paused")
	c.Signal(syscall.SIGTERM)
	c.Await(stopWaits)
	container.Write(t, i.Beside("gate"), "")
	c.RequireEnding(0, "stopped")

	c = i.start()
	c.await("/readyz", passing)
	login := []string{"mariadb", "--no-defaults", "--socket=" + i.Beside("socket"), "--user=root", "-e", "select 1"}
	output, _ := c.Exec(login...)
	require.Contains(t, output, "Access denied")
	output, code := c.Exec(append(login, "--password=secret")...)
	require.Zero(t, code, output)
}

func TestATemporaryServerIsNeverReady(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{
		"on loopback":        {"TEMPORARY_HOST=127.0.0.1"},
		"that sends READY=1": {"--ready=notify", "--live=none"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			c := i.start(append(options, "PAUSE_AT=temporary-server")...)
			c.Await("paused")
			c.Until("the check passing", func() bool {
				for series, value := range c.Metrics(c.listen) {
					if strings.HasPrefix(series, "candor_check_up{") && strings.Contains(series, `probe="ready"`) && value == 1 {
						return true
					}
				}
				return false
			})
			c.awaitText("/readyz", "first-time set-up")
			c.requireRoute("/readyz", failing)
			i.openGate()
			// Only the log has the very first moment at which it was ready.
			c.Await(" is ready after")
			before, _, _ := strings.Cut(c.OutputSoFar(), " is ready after")
			require.Contains(t, before, "stage set-up")
			require.True(t, i.Serving())
		})
	}
}

func TestAScriptThatNeverExecsBecomesReady(t *testing.T) {
	t.Parallel()
	for name, finally := range map[string]string{
		"log pipe": `"$@" 2>&1 | cat`,
		"daemon":   `setsid -f "$@"; exec tail -f /dev/null`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			c := i.start("FINALLY=" + finally)
			c.await("/readyz", passing)
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Regexp(t, `(?s)stage set-up.* is ready after`, c.Output())
			require.NoFileExists(t, i.mark())
		})
	}
}

func TestASetupThatIsCutShortIsNeverStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cut     func(watched)
		verdict string
	}{
		"a second request":        {func(c watched) { c.Signal(syscall.SIGTERM) }, "a second stop request"},
		"a KILL of the container": {func(c watched) { c.Signal(syscall.SIGKILL) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			first := i.start("PAUSE_AT=half-seeded")
			first.Await("paused")
			first.Signal(syscall.SIGTERM)
			first.Await(stopWaits)
			first.Until("the history knowing of the set-up", func() bool {
				return strings.Contains(container.Read(i.Beside("state/state.json")), "setting_up")
			})
			c.cut(first)
			require.NotZero(t, first.Wait())
			if c.verdict != "" {
				require.Contains(t, first.Output(), c.verdict)
				require.Regexp(t, "^candor: (failed|stop-timeout): .*set-up of "+i.Dir+" did not finish", first.Verdict())
			}

			next := i.start()
			next.RequireEnding(74, "data-dir")
			require.Equal(t, model.SetupInterrupted, i.firstCause())
		})
	}
}

func TestARealServerThatFailsAtOnceIsNoFailedSetup(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.start(`FINALLY=exec "$@" -c no_such_setting=1`)
	c.RequireEnding(1, "failed")
	require.NotContains(t, c.Verdict(), "set-up")
	i.requireWholeNextBoot()
}

func TestACommandThatSetsNothingUpStopsAtOnce(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"sleep":            "echo up; exec sleep infinity",
		"a loop":           "echo up; while :; do sleep 1; done",
		"filled by others": "echo up; exec sleep infinity",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := container.Dir(t)
			c := container.Start(t, container.Spec{
				Env: []string{"PGDATA=" + dir}, Args: []string{"candor", "--preset", "postgres", "--db-address", container.Address(), "--", "sh", "-c", script},
			})
			c.Await("up")
			if name == "filled by others" {
				c.PIDOf("sleep")
				container.Write(t, dir+"/PG_VERSION", "15")
			}
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.NotContains(t, c.Output(), "set-up")
		})
	}
}

func TestRequireSetupNeedsAPresetWithASetup(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "echo it ran", "--preset", "redis", "--require-setup")
	require.Equal(t, 125, c.Wait())
	require.Contains(t, c.Output(), "postgres, mysql, mongodb or clickhouse")
	require.NotContains(t, c.Output(), "it ran\n")
}
