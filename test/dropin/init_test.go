//go:build servers

package dropin

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

const strict = "CANDOR_STRICT_COMPAT=1"

// startLine runs a line like "A=1 -g -- true", whose leading variables go to the environment.
func startLine(t *testing.T, tool, line string) *container.Container {
	t.Helper()
	args, _ := text.SplitWords(line)
	env := []string{"PATH=" + container.Bin("") + ":/usr/bin:/bin"} // an unreadable directory would turn tini's 127 into 126
	for len(args) > 0 && args[0][0] != '-' && strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	return start(t, env, append([]string{tool}, args...)...)
}

func TestExitCodesAgreeWithTheOriginals(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	plain, noInterpreter := write(t, dir, "plain", "exit 9"), write(t, dir, "orphaned", "#!/no/such/shell\n")
	for tool, lines := range map[string]map[string]int{
		"tini": {
			"true": 0, "-- false": 1, "-s -w -g -vvv -- sh -c 'exit 42'": 42, "-- sh -c 'kill -9 $$'": 137, "-- sh -c 'kill $$'": 143,
			"-e 3 -- sh -c 'exit 3'": 0, "-we3 -e 4 -- sh -c 'exit 4'": 0, "-e 3 -- sh -c 'exit 4'": 4, "-e 137 -- sh -c 'kill -9 $$'": 0,
			"-e 127 nowhere": 0, "sh -- -c 'exit 5'": 5, "false -e 1": 0, "POSIXLY_CORRECT=1 false -e 1": 1,
			strict + " -e 143 -- sh -c 'kill $$'": 0, strict + " -e 130 -- sh -c 'exit 130'": 0,
			"TINI_VERSION=v0.19.0 TINI_SUBREAPER= TINI_VERBOSITY=0 true": 0, "-p SIGKILL true": 0,
			"nowhere": 127, "/etc/passwd": 126, "/etc": 126, "/etc/passwd/x": 1, plain: 9, noInterpreter: 127,
			"": 1, "--": 1, "-x true": 1, "-e": 1, "-e x true": 1, "-e 256 true": 1, "-e -1 true": 1, "-p TERM true": 1,
			"--help": 1, "--version true": 1, "-h": 0, "-l": 0, "--version": 0,
		},
		"dumb-init": {
			"true": 0, "-- false": 1, "sh -c 'exit 42'": 42, "-cv sh -c 'kill -9 $$'": 137, "--single-child --verb sh -c 'kill $$'": 143,
			"-r 15:3 -r2:0 --rewrite 1:2 --rewrite=10:12 --re 17:0 -r 13:0 true": 0, "DUMB_INIT_DEBUG=1 DUMB_INIT_SETSID=0 false": 1,
			"nowhere": 2, "/etc/passwd": 2, plain: 9, noInterpreter: 2,
			"": 1, "-x true": 1, "--ver true": 1, "--verbose=1 true": 1, "-r": 1, "-r 15 true": 1, "-r 0:1 true": 1, "-r 32:1 true": 1, "-r TERM:INT true": 1,
			"-h": 0, "--help": 0, "-V": 0, "--version": 0,
		},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, tool, func(t *testing.T, tool string) {
				for line, want := range lines {
					assert.Equal(t, want, startLine(t, tool, line).Wait(), line)
				}
			})
		})
	}
}

func TestCodesAfterAStopAgreeWithTheOriginals(t *testing.T) {
	t.Parallel()
	const sleeper = "sh -c 'echo up $$; exec sleep 999'"
	for tool, lines := range map[string]map[string]int{
		"tini": {
			"-- db 0 0": 0, "-- db 0 143": 143, "-- db 0 3": 3, "-- " + sleeper: 143,
			"-e 143 -- db 0 143": 0, "-e 143 -- " + sleeper: 0, "-e 3 -- db 0 3": 0, "-e 143 -- db 0 3": 3, strict + " -- db 0 143": 143,
		},
		"dumb-init": {"db 0 0": 0, "db 0 143": 143, sleeper: 143, "-r 15:3 db 0 7 QUIT": 7, "-c -r 15:10 " + sleeper: 138},
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, tool, func(t *testing.T, tool string) {
				for line, want := range lines {
					c := startLine(t, tool, line)
					c.AwaitDB()
					assert.Equal(t, want, c.Stop(), line)
				}
			})
		})
	}
}

func TestTheChildReceivesTheSameSignals(t *testing.T) {
	t.Parallel()
	const ordinary = "HUP QUIT USR1 USR2 ALRM CONT WINCH PWR RTMIN+3 "
	for _, test := range []struct{ tool, flags, send, want string }{
		{"tini", "--", ordinary + "TSTP", ordinary + "TSTP"},
		{"tini", "--", "ABRT SEGV TTIN TTOU WINCH", "- - - - WINCH"},
		{"dumb-init", "", ordinary + "ABRT", ordinary + "ABRT"},
		{"dumb-init", "-c", "TSTP TTIN", "TSTP TTIN"},
		{"dumb-init", "-r 1:10 -r 2:0 -r 12:28 -r 20:12", "HUP INT USR2 TSTP", "USR1 - WINCH USR2"},
	} {
		t.Run(test.tool+" "+test.flags, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, test.tool, func(t *testing.T, tool string) {
				c := startLine(t, tool, test.flags+" sigecho")
				c.AwaitDB()
				var want []string
				for i, name := range strings.Fields(test.send) {
					sig, err := signals.Parse(name)
					require.NoError(t, err)
					c.Signal(sig)
					if arrives := strings.Fields(test.want)[i]; arrives != "-" {
						want = append(want, arrives)
						c.Await("got " + arrives + ".")
					}
				}
				require.Equal(t, 0, c.Stop())
				require.Equal(t, append(want, "TERM"), matches(c.Output(), `^got (.*)\.$`))
			})
		})
	}
}

func TestWhoElseIsSignalled(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		tool, flags string
		group       bool
	}{
		{"tini", "--", false}, {"tini", "-g --", true}, {"tini", "TINI_KILL_PROCESS_GROUP= --", true},
		{"dumb-init", "", true}, {"dumb-init", "-c", false}, {"dumb-init", "DUMB_INIT_SETSID=0", false},
	} {
		t.Run(test.tool+" "+test.flags, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, test.tool, func(t *testing.T, tool string) {
				c := startLine(t, tool, test.flags+` sh -c 'trap "echo parent" USR1; sigecho & while :; do wait; done'`)
				child := c.AwaitDB()
				c.Signal(syscall.SIGUSR1)
				c.Await("parent")
				c.Kill("WINCH", child)
				c.Await("got WINCH")
				if test.group {
					c.Await("got USR1")
				} else {
					require.NotContains(t, c.OutputSoFar(), "got USR1")
				}
			})
		})
	}
}

func TestTiniStartsAGroupAndDumbInitASession(t *testing.T) {
	t.Parallel()
	const script = `read pid _ _ _ group session _ </proc/$$/stat; echo leads $((pid==group)) $((pid==session)) in $(pwd -P); exec db 0 0`
	for _, test := range []struct{ tool, want, ownDir string }{{"tini", "leads 1 0 in /etc\n", "/etc"}, {"dumb-init", "leads 1 1 in /etc\n", "/"}} {
		t.Run(test.tool, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, test.tool, func(t *testing.T, tool string) {
				c := container.Start(t, container.Spec{Setup: "cd /etc", Args: []string{tool, "--", "sh", "-c", script}})
				c.AwaitDB()
				require.Contains(t, c.OutputSoFar(), test.want)
				c.Until("the init being in "+test.ownDir, func() bool {
					dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", c.PID()))
					return dir == test.ownDir
				})
			})
		})
	}
}

func TestDumbInitIsSuspendedWithItsChild(t *testing.T) {
	t.Parallel()
	sideBySide(t, "dumb-init", func(t *testing.T, tool string) {
		// PID 1 cannot stop itself.
		c := start(t, nil, "sh", "-c", tool+" sigecho & echo init $!; wait")
		child := c.AwaitDB()
		c.Await("init ")
		init, _ := strconv.Atoi(matches(c.OutputSoFar(), `^init (\d+)`)[0])
		stopped := func(want int) func() bool {
			return func() bool {
				states, _ := c.Exec("cat", fmt.Sprintf("/proc/%d/stat", init), fmt.Sprintf("/proc/%d/stat", child))
				return strings.Count(states, ") T ") == want
			}
		}
		c.Kill("TSTP", init)
		c.Until("both being stopped", stopped(2))
		c.Kill("CONT", init)
		c.Until("both running", stopped(0))
	})
}

func TestTiniGetsItsParentDeathSignal(t *testing.T) {
	t.Parallel()
	sideBySide(t, "tini", func(t *testing.T, tool string) {
		leave := filepath.Join(container.Dir(t), "leave")
		c := start(t, nil, "sh", "-c", "("+tool+" -s -p SIGUSR1 -- sigecho & "+container.WaitFor(leave)+"); exec sleep 999")
		c.AwaitDB()
		require.NoError(t, os.WriteFile(leave, nil, 0o644))
		c.Await("got USR1")
	})
}

func TestTiniWarnsOfOrphansOnRequest(t *testing.T) {
	t.Parallel()
	const script = ` sh -c 'orphan=$(sleep 0.01 >/dev/null & echo $!); while [ -e /proc/$orphan ]; do :; done'`
	tini := installed(t, "tini")
	quiet, warning := startLine(t, tini, "--"+script), startLine(t, tini, "-w --"+script)
	require.Equal(t, 0, quiet.Wait()+warning.Wait())
	require.Empty(t, quiet.Output())
	require.Regexp(t, "WARN .*orphan", warning.Output())
}

func TestDescendantsFinishUnlessStrict(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"tini", "dumb-init"} {
		const script = ` -- sh -c 'setsid db 0.2 0 & exec sleep 999'`
		c := startLine(t, installed(t, tool), script)
		c.AwaitDB()
		require.Equal(t, 143, c.Stop())
		require.Contains(t, c.Output(), "flushed")

		c = startLine(t, installed(t, tool), strict+script)
		c.AwaitDB()
		require.Equal(t, 143, c.Stop())
		require.NotContains(t, c.Output(), "flushing")
	}
}

func TestEveryWayToCallTini(t *testing.T) {
	t.Parallel()
	for _, call := range [][]string{{installed(t, "tini-static")}, {installed(t, "docker-init")}, {"candor", "tini"}} {
		// Without --, this line works with a tini that was built for musl.
		start(t, nil, append(call, "-s", "sh", "-c", "exit 7")...).RequireEnding(7, "failed")
	}
}

func TestVariablesWorkUnderOtherNames(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{installed(t, "tini"), installed(t, "dumb-init")} {
		address := container.Address()
		c := startLine(t, tool, "CANDOR_LISTEN="+address+" CANDOR_STOP_SIGNAL=INT db 0 0 INT")
		c.AwaitDB()
		c.AwaitRoute(address, "/readyz", 200)
		c.Stop()
		c.RequireEnding(0, "stopped")

		for _, bad := range []string{"CANDOR_RESTART=sometimes", "CANDOR_STRICT_COMPAT=maybe"} {
			c = startLine(t, tool, bad+" true")
			require.Equal(t, 125, c.Wait())
			require.Contains(t, c.Output(), strings.Split(bad, "=")[0])
		}
	}
}

func TestTheChildGetsTheTerminal(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tini", "dumb-init"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, name, func(t *testing.T, tool string) {
				look := write(t, container.Dir(t), "look", "read _ _ _ _ group _ _ front _ </proc/$$/stat; echo foreground $((group==front)); exec sigecho")
				c := container.Start(t, container.Spec{Args: []string{tool, "--", "sh", look}, Terminal: true})
				child := c.AwaitDB()
				require.Contains(t, c.OutputSoFar(), "foreground 1")
				c.Press("\x03")
				c.Await("got INT")
				c.Kill("TERM", child)
				require.Equal(t, 0, c.Wait())
				require.Equal(t, []string{"INT", "TERM"}, matches(c.Output(), `got (\w+)`))
			})
		})
	}
}

func TestAnInitBelowCandorLeavesTheVariablesToIt(t *testing.T) {
	t.Parallel()
	drains := filepath.Join(container.Dir(t), "drains")
	c := start(t, []string{"CANDOR_LISTEN=" + container.Address(), "CANDOR_PRE_STOP=echo >>" + drains}, "candor", "--", installed(t, "tini"), "db", "0", "0")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Equal(t, "\n", container.Read(drains))
}

func TestZooKeeperUnderAnUneditedTiniScript(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T) (*container.Container, *servers.Server) {
		t.Parallel()
		s := servers.ZooKeeper(t)
		c := container.Start(t, container.Spec{
			Network: s.Network, Setup: "PATH=" + filepath.Dir(installed(t, "tini")) + ":$PATH",
			Args: append([]string{"sh", "-c", `exec tini -w -e 143 -- "$@"`, "sh"}, s.Args...),
		})
		c.Until("ZooKeeper serving", s.Serving)
		return c, s
	}
	t.Run("a stop is 0", func(t *testing.T) {
		c, s := run(t)
		c.Stop()
		c.RequireEnding(0, "stopped")
		require.True(t, s.Clean(c.Output()))
	})
	t.Run("a kill from inside is 143", func(t *testing.T) {
		c, _ := run(t)
		c.Kill("TERM", c.PIDOf("java"))
		c.RequireEnding(143, "failed")
	})
}
