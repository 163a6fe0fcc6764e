//go:build servers

package wrappers

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// asPreset has candor take db for a server that comes to no harm from a second signal, and so go past a wrapper that does nothing.
var asPreset = []string{"--preset", "redis", "--server", "db", "--ready", "none", "--live", "none"}

func TestAScriptThatPassesTheSignalOnAndLeaves(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"a second INT does not abort Redis's save": func(t *testing.T) {
			s := servers.Redis(t)
			c := watch(t, on(s), nil, slices.Concat([]string{"bash", "-c", `"$@" & trap "kill -INT $!" INT; echo trapped; wait`, "bash"}, s.Args, []string{"--rdb-key-save-delay", "7000000"})...)
			c.Await("trapped")
			c.Until("Redis serving", s.Serving)
			_, err := servers.RedisCommand(t, s, "set", "order", "paid")
			require.NoError(t, err)
			c.Signal(syscall.SIGINT)
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))
		},
		"the server's status counts": func(t *testing.T) {
			for _, flags := range [][]string{nil, {"--server", "db"}} {
				c := script(t, `db 1 9 & trap "kill $!" TERM; echo trapped; wait`, flags...)
				c.AwaitDB()
				c.Await("trapped")
				c.Stop()
				c.RequireEnding(9, "failed")
			}
		},
	})
}

func TestALogReaderOutlivesTheServer(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for _, reader := range []string{
		`while read -r line; do echo "$line"; done <fifo`,
		`while read -r -u 3 line; do echo "$line"; done 3<fifo`,
		`while :; do cat fifo; done`,
	} {
		for _, flags := range [][]string{nil, {"--server", "db"}} {
			tests[fmt.Sprint(reader, flags)] = func(t *testing.T) {
				c := script(t, "cd "+container.Dir(t)+"; mkfifo fifo; "+reader+" & db 1 0 >fifo; :", flags...)
				c.AwaitDB()
				c.Stop()
				c.RequireEnding(0, "stopped")
				require.Contains(t, c.Output(), "flushed")
			}
		}
	}
	sideBySide(t, tests)
}

func TestAWrapperThatHandlesTermGoesFirst(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*testing.T){
		"for as long as its drain runs": func(t *testing.T) {
			c := script(t, `db 0 0 INT & trap "echo draining; sleep 7; echo drained; kill -INT $!; wait; echo done" TERM; echo trapped; wait`,
				"--server", "db", "--stop-signal", "INT", "--pre-stop-timeout", "1h")
			c.AwaitDB()
			c.Await("trapped")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Regexp(t, `(?s)drained\n.*flushing\n.*flushed\n.*done\n`, c.Output())
		},
		"but not for ever, behind tail": func(t *testing.T) {
			c := script(t, `trap 'echo trap ran; exit' TERM; (setsid db 0 0 &); tail -f /dev/null`, asPreset...)
			c.AwaitDB()
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Regexp(t, `(?s)flushed\n.*trap ran`, c.Output())
		},
		"or in a tail that it starts only then": func(t *testing.T) {
			c := script(t, `trap 'tail -f /dev/null; exit 0' TERM; db 0 0 & echo trapped; wait`, asPreset...)
			c.AwaitDB()
			c.Await("trapped")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "flushed")
		},
		"or while it polls for an end that TERM does not bring": func(t *testing.T) {
			s := servers.Postgres(t)
			c := behind(t, s, `"$@" & trap "kill $!; while kill -0 $!; do sleep .5; done; exit" TERM; echo trapped; wait`, "--pre-stop-timeout", "1h")
			c.Await("trapped")
			connectIdleClient(t, s)
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(""))
		},
		"or in a loop that starts the server again": func(t *testing.T) {
			c := script(t, `trap 'kill $!' TERM; while :; do db 0 0 & wait; wait; done`, "--server", "db", "--leftover-timeout", "1h")
			c.AwaitDB()
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Regexp(t, "WARN .*KILL", c.Output())
		},
		"or in its loop, once the server has ended": func(t *testing.T) {
			c := script(t, `db 0 0 & trap "kill $!" TERM; while :; do sleep 1; done`, "--server", "db", "--leftover-timeout", "1s")
			c.AwaitDB()
			c.PIDLike("^sleep 1")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), "flushed")
		},
	})
}

func TestAnInnerScriptDrainsOnceAndToItsEnd(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, outer := range map[string]string{
		"below one that dies of TERM":            `trap : EXIT; INNER; :`,
		"below one that passes it on and leaves": `INNER & trap "kill $!" TERM; echo outer trapped; wait`,
	} {
		tests[name] = func(t *testing.T) {
			inner := container.File(t, "#!/bin/bash\n"+`db 0 0 & trap "echo draining; sleep 6; echo drained; kill $!; wait; exit" TERM; echo inner trapped; wait`)
			c := script(t, strings.Replace(outer, "INNER", inner, 1), asPreset...)
			c.AwaitDB()
			c.AwaitCount("trapped", 1+strings.Count(outer, "trapped"))
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Regexp(t, `(?s)drained\n.*flushing\n`, c.Output())
			require.Equal(t, 1, strings.Count(c.Output(), "draining\n"))
		}
	}
	sideBySide(t, tests)
}

func TestAWrapperThatWasPassedByFinishes(t *testing.T) {
	t.Parallel()
	c := script(t, "db 0 0; echo cleaned up; exit 1", "--server", "db")
	c.AwaitDB()
	c.Stop()
	require.Regexp(t, `(?s)flushed\n.*cleaned up`, c.Output())
	if container.OldKernel() && c.Wait() != 0 {
		// With neither the server's status nor any evidence, the wrapper's failure stands in.
		c.RequireEnding(1, "failed")
		require.Contains(t, c.Verdict(), "the wrapper of")
	} else {
		c.RequireEnding(0, "stopped")
	}
}

func TestOtherSignalsReachTheServerUnlessAWrapperHandlesThem(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	for _, text := range []string{`"$@"; :`, `trap 'echo exiting' EXIT; "$@"; :`} {
		c := behind(t, s, text)
		c.Signal(syscall.SIGHUP)
		c.Await("reloading configuration files")
		require.Zero(t, c.Stop())
	}
	c := behind(t, s, `trap 'echo the script reloads' HUP; "$@" & until wait; do :; done`)
	c.Signal(syscall.SIGHUP)
	c.Await("the script reloads")
	require.Zero(t, c.Stop())
	require.NotContains(t, c.Output(), "reloading configuration files")
}

func TestAHookThatShutsTheServerDown(t *testing.T) {
	t.Parallel()
	const kubernetes = "KUBERNETES_SERVICE_HOST=127.0.0.1"
	sideBySide(t, map[string]func(*testing.T){
		"the kubelet's": func(t *testing.T) {
			s := servers.Postgres(t)
			// The request is sent the instant that the hook is done, so no slowness of the test can come in between.
			hook := servers.PostgresBin(t) + "/pg_ctl -D " + s.Dir + " stop"
			c := watch(t, on(s, kubernetes), s.Flags(), s.Args...)
			c.awaitReady()
			c.Exec("sh", "-c", "gosu postgres "+hook+" && kill 1")
			c.RequireEnding(0, "stopped")

			c = watch(t, on(s, kubernetes), s.Flags(), s.Args...)
			c.awaitReady()
			c.Exec("sh", "-c", "gosu postgres "+hook)
			c.RequireEnding(70, "unexpected-exit")
		},
		"candor's, with TERM to a JVM": func(t *testing.T) {
			s := servers.ZooKeeper(t)
			hook := `sh -c 'pid=$(pgrep -x java); kill $pid; while [ -e /proc/$pid ]; do sleep .02; done'`
			c := watch(t, on(s), append(s.Flags(), "--pre-stop", hook, "--pre-stop-timeout", "1h"), s.Args...)
			c.awaitReady()
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Verdict(), "code 143")
		},
	})
}

func TestAProbesOrphanIsNotBlamed(t *testing.T) {
	t.Parallel()
	s := servers.Etcd(t)
	for _, flags := range [][]string{s.Flags(), nil} {
		c := watch(t, on(s), flags, s.Args...)
		c.Until("etcd serving", s.Serving)
		armed := container.Dir(t) + "/armed"
		c.Exec("sh", "-c", `setsid sh -c "trap 'exit 1' TERM; touch `+armed+`; while pgrep -x etcd; do sleep .05; done; exit 1" >/dev/null 2>&1 & `+container.WaitFor(armed))
		c.Stop()
		c.RequireEnding(0, "stopped")
	}
}

func TestAProcThatHidesTheServer(t *testing.T) {
	t.Parallel()
	need.Root(t)
	start := func(setup string, args ...string) *container.Container {
		return container.Start(t, container.Spec{Setup: setup, Args: args})
	}
	c := start("mount -n -t tmpfs none /proc", "candor", "--pid-file", container.Dir(t)+"/pid", "--", "db", "0", "0")
	c.Await("/proc is not mounted")

	hidden := "mount -n -o remount,hidepid=2,gid=12345 /proc"
	asRoot := []string{"setpriv", "--bounding-set=-sys_ptrace", "candor", "--user", "nobody"}
	c = start(hidden, slices.Concat(asRoot, []string{"--server", "db", "--", "true"})...)
	c.Await("mounted with hidepid")

	c = start(hidden, slices.Concat(asRoot, []string{"--", "sh", "-c", "db 1 0; :"})...)
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "flushed")
}

func TestAScriptThatStillWaitsToStartItsServerStops(t *testing.T) {
	t.Parallel()
	c := script(t, "echo waiting; "+container.WaitFor("/never")+"; exec postgres", "--preset", "postgres")
	c.Await("waiting\n")
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestAWrapperThatDiesBesideItsServerIsNamed(t *testing.T) {
	t.Parallel()
	c := script(t, "db 0 0; :", "--name", "db", "--server", "db")
	c.AwaitDB()
	c.server()
	c.Kill("KILL", c.PIDLike("^bash -c db"))
	c.RequireEnding(137, "signaled")
	require.Contains(t, c.Verdict(), "the wrapper of db was killed")
}

func TestATrapThatPassesTermToSuDoesNotGetTheServerKilled(t *testing.T) {
	t.Parallel()
	need.Root(t)
	const trap = ` & trap "sleep .1; echo drained; kill $!; wait" TERM; echo trapped; wait`
	stop := func(c watched) {
		c.Await("trapped")
		c.Stop()
	}
	sideBySide(t, map[string]func(*testing.T){
		"Postgres with a client": func(t *testing.T) {
			s := servers.Postgres(t)
			c := watch(t, on(s), []string{"--preset", s.Preset, "--db-address", s.Address}, slices.Concat([]string{"bash", "-c", `runuser -u postgres -- "$@"` + trap, "bash"}, s.Args)...)
			c.awaitReady()
			connectIdleClient(t, s)
			stop(c)
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(""))
		},
		"a slow flush that fails": func(t *testing.T) {
			c := script(t, `su -c "exec $(command -v db) 3 9"`+trap, "--server", "db")
			c.AwaitDB()
			stop(c)
			require.Regexp(t, `(?s)drained\n.*flushing\n.*flushed\n`, c.Output())
			c.RequireEnding(9, "failed")
		},
	})
}

func TestAServerThatHadShutDownIsNotSaidToBeKilled(t *testing.T) {
	t.Parallel()
	c := script(t, "(db 0 0 &); exec tail -f /dev/null", "--name", "db", "--server", "db")
	c.AwaitDB()
	pid := c.server()
	c.Kill("TERM", pid)
	c.AwaitGone(pid)
	c.AwaitRoute(c.listen, "/readyz", 503)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Verdict(), "exited with code 0")
}

func TestAShellThatSitsOnAStopGetsAWarning(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "trap : TERM; db 0 0; :")
	db := c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("--signal-group or --pid-file")
	require.NotContains(t, c.OutputSoFar(), "flushing")
	c.Kill("TERM", db)
	c.RequireEnding(0, "stopped")
}
