//go:build servers

package dropin

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func (s site) candor(t *testing.T, env ...string) *container.Container {
	t.Helper()
	return s.start(t, installed(t, "supervisord"), env...)
}

func (s site) touch(t *testing.T, name string) { write(t, s.dir, name, "") }

// crashing is a database that exits 3 once the file crash exists, beside a healthy helper.
var crashing = `
[program:postgres]
command=sh -c 'echo >>$DIR/runs; ` + container.WaitFor("$DIR/crash") + `; exit 3'
autorestart=true
[program:helper]
command=db 0 0
`

func TestTheDatabaseExitsBesideAHealthyHelper(t *testing.T) {
	t.Parallel()
	s := newSite(t, crashing)
	c := s.candor(t, "CANDOR_TERMINATION_LOG="+s.path("message"))
	c.AwaitDB()
	s.touch(t, "crash")
	c.RequireEnding(3, "failed")
	require.Contains(t, c.Output(), "flushed")
	require.Equal(t, 1, strings.Count(c.Output(), "postgres is the main program (recognised as a database); autorestart is overridden"))
	c.RequireMessage(s.path("message"))
	require.True(t, strings.HasSuffix(container.Read(s.path("supervisord.log")), c.Verdict()+"\n"), "the file of [supervisord] has candor's lines")
}

func TestCandorRestartRestartsTheDatabaseInPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t, crashing)
	s.touch(t, "crash")
	c := s.candor(t, "CANDOR_RESTART=on-failure", "CANDOR_MAX_RESTARTS=2", "CANDOR_BACKOFF=1ms")
	c.RequireEnding(3, "failed")
	require.Equal(t, 3, strings.Count(container.Read(s.path("runs")), "\n"))
	require.NotContains(t, c.Output(), "overridden")
}

func TestStrictKeepsSupervisordsRules(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:postgres]\ncommand=false\nstartsecs=60\nstartretries=1\n")
	c := s.candor(t, strict)
	s.await(c, "postgres", "FATAL")
	c.Await("postgres failed to start 2 times")
	require.Equal(t, 0, c.Stop())
}

func TestWithNoMainTheLastFailureEndsTheContainer(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
[program:a]
command=sh -c 'exit 5'
startsecs=60
startretries=0
[program:b]
command=sh -c '`+container.WaitFor("$DIR/done")+`'
startsecs=0
`)
	c := s.candor(t)
	s.await(c, "a", "FATAL")
	s.touch(t, "done")
	c.RequireEnding(5, "failed")
	require.Regexp(t, "WARN candor: no program is main.*CANDOR_MAIN", c.Output())
}

func TestTheChoiceOfMainIsAnnouncedAtAnyLevel(t *testing.T) {
	t.Parallel()
	const database = "[program:redis]\ncommand=sleep 999\n"
	for _, test := range []struct{ text, variable, want string }{
		{"loglevel=critical\n" + database, "A=1", "INFO candor: redis is the main program"},
		{"silent=true\n" + database + "autostart=false\n", "A=1", "WARN candor: no program is main"},
		{"loglevel=warn\n" + database, "CANDOR_MAIN=none", "INFO candor: no program is main, as CANDOR_MAIN asks"},
	} {
		newSite(t, test.text).candor(t, test.variable).Await(test.want)
	}
}

func TestKafkaAndItsZooKeeperAreBothMain(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"broker", "zookeeper"} {
		s := newSite(t, "[program:zookeeper]\ncommand=sleep 999\nstartsecs=0\n[program:broker]\ncommand=sh -c 'exec $DIR/kafka-server-start'\nstartsecs=0\n")
		write(t, s.dir, "kafka-server-start", "#!/bin/sh\nexec sleep 999\n")
		c := s.candor(t)
		s.await(c, name, "RUNNING")
		c.Kill("KILL", s.pid(c, name))
		c.RequireEnding(137, "signaled")
	}
}

func TestAMainProgramThatShouldAlwaysRunFailsByExitingZero(t *testing.T) {
	t.Parallel()
	const job = "[program:job]\ncommand=true\n"
	newSite(t, job+"autorestart=true\n").candor(t).RequireEnding(70, "unexpected-exit")
	newSite(t, job).candor(t).RequireEnding(0, "completed")
}

func TestKILLAsTheStopSignalIsACleanStop(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		for _, keys := range []string{"", "stopasgroup=true\n"} {
			s := newSite(t, "[program:redis]\ncommand=sh -c 'sleep 999 & wait'\nstartsecs=0\nstopsignal=KILL\n"+keys)
			c := s.start(t, tool)
			s.await(c, "redis", "RUNNING")
			require.Equal(t, 0, c.Stop())
		}
	})
}

func TestAKillOfTheDatabaseIsNeverClean(t *testing.T) {
	t.Parallel()
	c := newSite(t, "[program:redis]\ncommand=db 999 0\nstopwaitsecs=1\n").candor(t)
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(137, "stop-timeout")
}

// supervisord would KILL it after 10 s. That no deadline means no KILL is in the transcripts.
func TestTheDatabaseHasNoDeadlineUnlessTheFileGivesOne(t *testing.T) {
	t.Parallel()
	for keys, deadline := range map[string]string{"": "none", "stopwaitsecs=7\n": "7s"} {
		c := container.Candor(t, "config", "--config", newSite(t, "[program:redis]\ncommand=db 0 0\n"+keys).file)
		require.Zero(t, c.Wait())
		require.Equal(t, []string{deadline}, matches(c.Output(), `^stop-timeout +(\S+)`))
	}
}

func TestAnAdministratorsStopIsAHold(t *testing.T) {
	t.Parallel()
	address := container.Address()
	// Its ready check never passes, which supervisorctl does not wait for.
	s := newSite(t, "[program:redis]\ncommand=db 0 0\nstartsecs=0\n")
	c := s.candor(t, "CANDOR_LISTEN="+address, "CANDOR_READY=file:/no/such/file")
	c.AwaitDB()
	output, _ := s.ctl(c, "stop redis")
	require.Equal(t, "redis: stopped\n", output)
	require.Equal(t, model.Held, program(c, address, "redis").State)
	c.AwaitRoute(address, "/livez", 200)
	output, _ = s.ctl(c, "start redis")
	require.Equal(t, "redis: started\n", output)
	c.AwaitMetric(address, exits("redis", "stopped"), 1)
}

func TestAStartThatCannotWorkLeavesTheContainerUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:redis]\ncommand=/no/such/file\nautostart=false\n")
	c := s.candor(t, "CANDOR_MAIN=redis")
	s.await(c, "redis", "STOPPED")
	output, _ := s.ctl(c, "start redis")
	require.Equal(t, "redis: ERROR (no such file)\n", output)
	require.Equal(t, 0, c.Stop())
}

func TestAHelpersDaemonRunsUntilTheEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
[program:redis]
command=sleep 999
[program:service]
command=sh -c 'setsid db 0 0 & `+container.WaitFor("$DIR/done")+`'
startsecs=0
`)
	c := s.candor(t)
	c.AwaitDB()
	s.touch(t, "done")
	s.await(c, "service", "EXITED")
	require.NotContains(t, c.OutputSoFar(), "flushing")
	require.Equal(t, 0, c.Stop())
	require.Contains(t, c.Output(), "flushed")
}

func TestADatabaseThatForksIsFollowedByItsPIDFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:redis]\ncommand=sh -c 'setsid db 0 0 & echo $! >$DIR/db.pid'\n[program:helper]\ncommand=sleep 999\n")
	c := s.candor(t, "CANDOR_PID_FILE="+s.path("db.pid"))
	database := c.AwaitDB()
	s.await(c, "redis", "RUNNING")
	c.Until("the pid file being read", func() bool { return s.pid(c, "redis") == database })
	c.Kill("KILL", database)
	c.RequireEnding(137, "signaled")
}

func TestOnlyAMappedSignalIsForwarded(t *testing.T) {
	t.Parallel()
	c := newSite(t, "[program:redis]\ncommand=sigecho\n").candor(t, "CANDOR_SIGNAL_MAP=USR1=WINCH")
	c.AwaitDB()
	c.Signal(syscall.SIGALRM)
	c.Signal(syscall.SIGUSR1)
	c.Await("got WINCH")
	require.Equal(t, 0, c.Stop())
	require.Equal(t, []string{"WINCH", "TERM"}, matches(c.Output(), `^got (.*)\.$`))
}

func TestALogFileNeverKeepsTheDatabaseDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
[program:redis]
command=sh -c 'head -c 1000000 /dev/zero >&2; exec db 0 0'
stdout_logfile=$DIR/directory
stdout_logfile_maxbytes=0
stderr_logfile=/dev/full
`)
	require.NoError(t, os.Mkdir(s.path("directory"), 0o755))
	c := s.candor(t)
	c.AwaitDB()
	c.Await("redis writes to the container's log instead")
	c.Await("log file /dev/full")
	require.Equal(t, 0, c.Stop())
}

func TestItNeedsNoWritableFile(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	write(t, dir, "supervisord.conf", "\ufeff[supervisord]\r\n[program:only] \r\ncommand\t=\tdb 0 0")
	c := container.Start(t, container.Spec{Setup: "cd " + dir, Args: []string{"candor", "supervisord"}})
	c.AwaitDB()
	c.Await("stays in the foreground")
	files, _ := os.ReadDir(dir)
	require.Len(t, files, 1)
	require.Equal(t, 0, c.Stop())
}

func TestNothingToRunIsRefused(t *testing.T) {
	t.Parallel()
	c := start(t, nil, "candor", "supervisord", "-c", write(t, container.Dir(t), "file", "[supervisord]"))
	require.Equal(t, 2, c.Wait())
	require.Contains(t, c.Output(), "has no [program:x] section")

	c = newSite(t, crashing).candor(t, "CANDOR_MAIN=postgress")
	require.Equal(t, 125, c.Wait())
	require.Contains(t, c.Output(), "use some of: helper, postgres")
}

func TestConfigShowsWhoIsMainAndWhatIsIgnored(t *testing.T) {
	t.Parallel()
	s := newSite(t, crashing+"environment=PASSWORD=hunter2\nstdout_capture_maxbytes=1MB\n[fcgi-program:php]\ncommand=true\n")
	c := start(t, []string{"CANDOR_STOP_SIGNAL=INT"}, "candor", "config", "--config", s.file)
	require.Equal(t, 0, c.Wait())
	for _, pattern := range []string{
		`program postgres \(main\)`, `program helper \(helper\)`, "postgres is the main program",
		`stop-signal +INT +CANDOR_STOP_SIGNAL`, `stop-timeout +10s +\S+supervisord.conf:\d+ stopwaitsecs`,
		`supervisord.conf:\d+: .*stdout_capture_maxbytes.* is ignored`, `supervisord.conf:\d+: \[fcgi-program:php\] is ignored`,
	} {
		require.Regexp(t, pattern, c.Output())
	}
	require.NotContains(t, c.Output(), "hunter2")
	require.NoFileExists(t, s.path("supervisord.log"))

	c = container.Candor(t, "--config", s.file)
	require.Equal(t, 125, c.Wait())
	require.Contains(t, c.Output(), "candor supervisord -c "+s.file)
}

func TestOrphansAreReapedThoughNothingHasStarted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:redis]\ncommand=sleep 999\nautostart=false\n")
	c := container.Start(t, container.Spec{
		Args: []string{installed(t, "supervisord"), "-c", s.file}, Setup: "(" + container.WaitFor(s.path("go")) + ") & echo orphan $!.",
	})
	c.Await("orphan ")
	c.Until("candor starting", func() bool { return container.Read(s.path("pid")) != "" }) // asking it would wake it
	s.touch(t, "go")
	orphan, _ := strconv.Atoi(matches(c.OutputSoFar(), `orphan (\d+)\.`)[0])
	c.AwaitGone(orphan)
}
