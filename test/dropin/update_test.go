//go:build servers

package dropin

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// newIncludingSite keeps its programs in a file of their own, which include replaces.
func newIncludingSite(t *testing.T, programs string) site {
	s := newSite(t, "[include]\nfiles=programs\n")
	s.include(t, programs)
	return s
}

func (s site) include(t *testing.T, programs string) {
	require.NoError(t, os.Rename(write(t, s.dir, "new", strings.ReplaceAll(programs, "$DIR", s.dir)), s.path("programs")))
}

// sleeper is a program that says its name, in a log file of that name.
func sleeper(name, keys string) string {
	return fmt.Sprintf("[program:%s]\ncommand=sh -c 'echo this is %[1]s; echo its error >&2; exec sleep 999'\nstartsecs=0\n"+
		"stdout_logfile=$DIR/%[1]s\nstderr_logfile=$DIR/%[1]s.err\n%s\n", name, keys)
}

// eachPair runs a test with each of the two clients against each of the two servers.
func eachPair(t *testing.T, test func(t *testing.T, server, client string)) {
	for name, find := range map[string]func(*testing.T, string) string{"original": original, "candor": installed} {
		t.Run(name+" client", func(t *testing.T) {
			t.Parallel()
			sideBySide(t, "supervisord", func(t *testing.T, tool string) { test(t, tool, find(t, "supervisorctl")) })
		})
	}
}

func TestUpdatesAndLogsSayTheSame(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, server, client string) {
		s := newIncludingSite(t, sleeper("redis", "")+sleeper("changed", "")+sleeper("gone", "")+sleeper("quiet", "stdout_logfile=NONE"))
		c := s.start(t, server)
		run := func(line string) (string, int) {
			return c.Exec(append([]string{client, "-c", s.file}, strings.Fields(line)...)...)
		}
		expect := func(line, want string, wantCode int) {
			output, code := run(line)
			assert.Equal(t, want, output, line)
			assert.Equal(t, wantCode, code, line)
		}
		s.await(c, "redis", "RUNNING")
		s.awaitFile(c, "redis", "\n")
		s.awaitFile(c, "redis.err", "\n")
		database, changed := s.pid(c, "redis"), s.pid(c, "changed")

		expect("tail redis", "this is redis\n\n", 0)
		expect("tail -6 redis STDERR", "error\n\n", 0)
		expect("tail quiet", "quiet: ERROR (no log file)\n", 1)
		expect("tail nobody", "nobody: ERROR (no such process name)\n", 1)
		expect("tail redis both", "Error: bad channel 'both'\n", 1)
		expect("maintail x", "Error: bad argument x\n", 1)
		output, code := run("maintail -9999")
		assert.Regexp(t, fmt.Sprintf(`(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO spawned: 'redis' with pid %d$`, database), output)
		assert.Zero(t, code)

		// A section that has moved, or spells out a default, has not changed.
		expect("reread", "No config updates to processes\n", 0)
		good := sleeper("added", "") + sleeper("extra", "") + sleeper("changed", "environment=A=1") + sleeper("quiet", "stdout_logfile=NONE") + sleeper("redis", "stopsignal=TERM")
		s.include(t, good+"autostart=perhaps\n")
		output, code = run("reread")
		assert.Regexp(t, "^ERROR: CANT_REREAD: ", output)
		assert.Equal(t, 1, code)
		output, code = run("update")
		assert.Regexp(t, "^error: .*CANT_REREAD: ", output)
		assert.Equal(t, 1, code)
		require.Equal(t, changed, s.pid(c, "changed"))

		s.include(t, good)
		expect("add extra", "ERROR: no such process/group: extra\n", 1)
		expect("reread", "added: available\nchanged: changed\nextra: available\ngone: disappeared\n", 0)
		expect("add extra redis", "extra: added process group\nERROR: process group already active\n", 0)
		s.await(c, "extra", "RUNNING")
		expect("remove extra nobody", "ERROR: process/group still running: extra\nERROR: no such process/group: nobody\n", 1)
		s.ctl(c, "stop extra")
		expect("remove extra", "extra: removed process group\n", 0)
		expect("update extra nobody", "ERROR: no such group: nobody\nextra: added process group\n", 1)
		expect("update", "gone: stopped\ngone: removed process group\nchanged: stopped\nchanged: updated process group\nadded: added process group\n", 0)
		expect("update all", "", 0)
		s.await(c, "added", "RUNNING")
		s.await(c, "changed", "RUNNING")
		require.NotEqual(t, changed, s.pid(c, "changed"))
		require.Equal(t, database, s.pid(c, "redis"))
		s.awaitFile(c, "changed", "this is changed\nthis is changed\n")

		c.Exec("sh", "-c", fmt.Sprintf("cd %s; %s tail -f redis >followed 2>&1 & %[2]s maintail -f >main 2>&1 &", s.dir, client))
		s.awaitFile(c, "followed", "==> Press Ctrl-C to exit <==\nthis is redis\n")
		s.awaitFile(c, "main", "spawned: 'added'")
		s.ctl(c, "restart redis")
		s.awaitFile(c, "followed", "this is redis\nthis is redis\n")
		s.awaitFile(c, "main", fmt.Sprintf("spawned: 'redis' with pid %d\n", s.pid(c, "redis")))

		s.include(t, sleeper("redis", "")+sleeper("last", ""))
		database = s.pid(c, "redis")
		expect("reload", "Restarted supervisord\n", 0)
		s.await(c, "last", "RUNNING")
		s.await(c, "redis", "RUNNING")
		require.NotEqual(t, database, s.pid(c, "redis"))
		output, _ = s.ctl(c, "status")
		require.Equal(t, "last RUNNING UP|redis RUNNING UP", normalise(output))
		require.Equal(t, 0, c.Stop())
	})
}

func TestABadFileIsNotReloaded(t *testing.T) {
	t.Parallel()
	s := newIncludingSite(t, "[program:redis]\ncommand=db 0 0\n")
	c := s.candor(t)
	database := c.AwaitDB()
	s.include(t, "[program:redis]\n")
	output, code := s.ctl(c, "reload")
	require.Regexp(t, `nothing was changed: \S+programs:1: .* command is missing`, output)
	require.Equal(t, 1, code)
	c.Signal(syscall.SIGHUP)
	c.Await("SIGHUP asks for a reload, but nothing was changed")
	require.Equal(t, database, s.pid(c, "redis"))

	s.include(t, "[program:postgres]\ncommand=db 0 0\n")
	c.Signal(syscall.SIGHUP)
	c.Await("postgres is the main program")
	c.Until("the new database", func() bool { return c.AwaitDB() != database })
	c.Await("flushed")
	c.Kill("KILL", c.AwaitDB())
	c.RequireEnding(137, "signaled")
}

func TestAStopDuringAReloadStartsNothing(t *testing.T) {
	t.Parallel()
	s := newIncludingSite(t, "[program:redis]\ncommand=sh -c 'trap \"echo flushing; "+container.WaitFor("$DIR/done")+"; exit 0\" TERM; echo up $$; while sleep 0.1; do :; done'\n")
	c := s.candor(t)
	c.AwaitDB()
	s.ctl(c, "reload")
	c.Await("flushing")
	output, _ := s.ctl(c, "reread")
	require.Equal(t, "ERROR: supervisor shutting down\n", output)
	s.ctl(c, "shutdown")
	c.Until("the shutdown", func() bool {
		output, _ := s.ctl(c, "shutdown")
		return strings.Contains(output, "already shutting down")
	})
	s.touch(t, "done")
	c.RequireEnding(0, "stopped")
	require.Len(t, matches(c.Output(), `^(up) `), 1)
}

func TestAnUpdateKeepsTheMainProgramAndTheOrder(t *testing.T) {
	t.Parallel()
	const (
		failed   = "[program:failed]\ncommand=false\nstartsecs=600\nstartretries=0\n"
		database = "[program:redis]\npriority=1\ncommand=db 0 0\n"
	)
	s := newIncludingSite(t, database+failed)
	address := container.Address()
	c := s.candor(t, "CANDOR_DATA_DIR="+container.Dir(t), "CANDOR_LISTEN="+address)
	first := c.AwaitDB()
	s.await(c, "failed", "FATAL")

	// For a moment there is no main program, and all else has failed.
	s.include(t, database+"environment=A=1\n"+failed+sleeper("postgres", ""))
	output, code := s.ctl(c, "update")
	require.Zero(t, code, output)
	s.await(c, "postgres", "RUNNING")
	helper := s.pid(c, "postgres")
	c.Kill("KILL", helper)
	c.Until("the added program being restarted", func() bool { return s.pid(c, "postgres") > helper })

	s.include(t, database+failed+sleeper("postgres", ""))
	s.ctl(c, "update")
	c.Until("the third database", func() bool { return len(matches(c.OutputSoFar(), `^(up) `)) == 3 })
	require.NotEqual(t, first, c.AwaitDB())

	s.include(t, database+failed+"environment=A=1\n"+sleeper("postgres", ""))
	s.ctl(c, "update")
	c.AwaitMetric(address, exits("failed", "failed"), 2)
	require.Zero(t, c.Metrics(address)[restarts("failed", "container")])
	c.Stop()
	require.Regexp(t, "^candor: stopped: redis ", c.Verdict(), "it is still main")
	// Both lines are candor's. Its log is queued, so the database's own output may overtake it.
	require.Regexp(t, `(?s)postgres was asked to stop.*stopping redis with SIGTERM \(SIGTERM to candor`, c.Output())
}

func TestProgramsCanBeAddedToNoneAndAllRemoved(t *testing.T) {
	t.Parallel()
	s, address := newIncludingSite(t, ""), container.Address()
	c := s.candor(t, "CANDOR_LISTEN="+address, "CANDOR_STATE_DIR="+s.dir)
	c.Until("the server answering", func() bool { return s.pid(c, "") == 1 })
	openFiles := func() int {
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.PID()))
		return len(files)
	}
	before := openFiles()
	for round := range container.Rounds(10, 200) {
		name := fmt.Sprint("p", round)
		// The listener keeps its stdout open as 3, or candor would hang up on it, and it would exit by itself.
		s.include(t, sleeper(name, "")+"[eventlistener:l"+name+"]\ncommand=sh -c 'echo READY; exec cat 3>&1 >/dev/null'\nevents=EVENT\nstartsecs=0\n")
		output, code := s.ctl(c, "update")
		require.Zero(t, code, output)
		s.awaitFile(c, name, "this is")
		require.NotZero(t, program(c, address, name).PID)
	}
	s.include(t, "")
	s.ctl(c, "update")
	c.AwaitRoute(address, "/metrics", 200)
	output, _ := s.ctl(c, "status")
	require.Empty(t, output)
	c.Until("their files being closed", func() bool { return openFiles() <= before+3 })
	c.Exec("sh", "-c", "sleep 999 >/dev/null 2>&1 &")
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestAnUpdateWaitsForWhatAnExitedProgramHasLeft(t *testing.T) {
	t.Parallel()
	s := newIncludingSite(t, "[program:job]\nstartsecs=0\ncommand=sh -c 'db 1 0 & "+container.WaitFor("$DIR/end")+"'\n"+sleeper("stays", ""))
	c := s.candor(t, "CANDOR_MAIN=none")
	c.AwaitDB()
	s.include(t, sleeper("stays", ""))
	s.touch(t, "end")
	c.Await("flushing")
	output, code := s.ctl(c, "update")
	require.Zero(t, code, output)
	require.Contains(t, output, "job: removed process group")
	c.Await("flushed")
}

// leaving is a program that fails, and leaves a process that ignores TERM and runs until the file "end" exists.
var leaving = "[program:job]\nstartsecs=0\ncommand=sh -c 'echo run >>$DIR/runs; trap \"\" TERM; (" + container.WaitFor("$DIR/end") + ") & exit 3'\n"

func TestARefusedRemovalHoldsNoProgram(t *testing.T) {
	t.Parallel()
	s := newSite(t, leaving+sleeper("stays", "")+"[group:both]\nprograms=job,stays\n")
	c := s.candor(t, "CANDOR_MAIN=none", "CANDOR_LEFTOVER_TIMEOUT=1h")
	s.await(c, "both:job", "STOPPING")
	output, _ := s.ctl(c, "remove both")
	require.Contains(t, output, "still running")
	s.touch(t, "end")
	s.awaitFile(c, "runs", "run\nrun\n")
}

func TestARemovalDoesNotHideTheMainProgramsCrash(t *testing.T) {
	t.Parallel()
	s := newSite(t, leaving+sleeper("stays", ""))
	c := s.candor(t, "CANDOR_MAIN=job", "CANDOR_LEFTOVER_TIMEOUT=1h")
	s.await(c, "job", "STOPPING")
	output, _ := s.ctl(c, "remove job")
	require.Contains(t, output, "still running")
	s.touch(t, "end")
	c.RequireEnding(3, "failed")
}

func TestMaintailNeedsNoFile(t *testing.T) {
	t.Parallel()
	s := newDaemonSite(t, "[program:redis]\ncommand=db 0 0\n")
	c := s.candor(t)
	c.AwaitDB()
	c.Until("both kinds of line", func() bool {
		output, _ := s.ctl(c, "maintail")
		return strings.Contains(output, "redis is the main program") && strings.Contains(output, "INFO spawned: 'redis'")
	})
}

func TestTailFollowsARotation(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:redis]\ncommand=sigecho\nstdout_logfile=$DIR/out\n")
	c := s.candor(t)
	s.awaitFile(c, "out", "up")
	c.Exec("sh", "-c", "cd "+s.dir+"; candor supervisorctl tail -f redis >followed 2>&1 &")
	s.awaitFile(c, "followed", "up")
	require.NoError(t, os.Rename(s.path("out"), s.path("old")))
	c.Signal(syscall.SIGUSR2)
	s.awaitNewFile(c, "out")
	s.ctl(c, "signal HUP redis")
	s.awaitFile(c, "followed", "got HUP")
}

func TestAReloadReadsTheLogLevelAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, "loglevel=error\n[program:redis]\ncommand=db 0 0\n"+sleeper("web", ""))
	c := s.candor(t)
	c.AwaitDB()
	write(t, s.dir, "supervisord.conf", strings.Replace(container.Read(s.file), "loglevel=error", "loglevel=info", 1))
	s.ctl(c, "reload")
	c.Await("started redis")
	require.Equal(t, 1, strings.Count(c.OutputSoFar(), "started redis"))
}

func TestTheLossOfTheMainProgramInAnUpdateIsAnnounced(t *testing.T) {
	t.Parallel()
	s := newIncludingSite(t, sleeper("redis", "")+sleeper("web", ""))
	c := s.candor(t, "CANDOR_LOG_LEVEL=error")
	s.await(c, "redis", "RUNNING")
	s.include(t, sleeper("redis", "environment=A=1")+sleeper("web", ""))
	s.ctl(c, "update")
	s.include(t, sleeper("web", ""))
	s.ctl(c, "update")
	require.Equal(t, 0, c.Stop())
	require.Equal(t, 1, strings.Count(c.Output(), "no program is main now that redis is removed"))
}
