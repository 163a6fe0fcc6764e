//go:build servers

package dropin

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// site is a directory with a supervisord.conf, which opens a socket there.
type site struct{ dir, file string }

// newSite's text continues the [supervisord] section.
func newSite(t *testing.T, text string) site {
	t.Helper()
	dir := container.Dir(t)
	return site{dir, write(t, dir, "supervisord.conf", `
[unix_http_server]
file=%(here)s/socket
[supervisorctl]
serverurl=unix://%(here)s/socket
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisord]
nodaemon=true
logfile=%(here)s/supervisord.log
pidfile=%(here)s/pid
`+strings.ReplaceAll(text, "$DIR", dir))}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) start(t *testing.T, tool string, env ...string) *container.Container {
	t.Helper()
	return start(t, append(env, "TMPDIR="+s.dir), tool, "-c", s.file)
}

func (s site) ctl(c *container.Container, line string) (string, int) {
	return c.Exec(append([]string{"candor", "supervisorctl", "-c", s.file}, strings.Fields(line)...)...)
}

func (s site) await(c *container.Container, name, state string) {
	c.Until(name+" being "+state, func() bool {
		output, _ := s.ctl(c, "status "+name)
		return strings.Contains(output, " "+state+" ")
	})
}

func (s site) pid(c *container.Container, name string) int {
	output, _ := s.ctl(c, "pid "+name)
	pid, _ := strconv.Atoi(strings.TrimSpace(output))
	return pid
}

func (s site) awaitFile(c *container.Container, name, text string) {
	c.Until(fmt.Sprintf("%q in %s", text, name), func() bool { return strings.Contains(container.Read(s.path(name)), text) })
}

func TestSupervisorctlSaysTheSame(t *testing.T) {
	t.Parallel()
	const programs = `
[program:redis]
command=sleep 999
startsecs=0
[program:worker]
command=sleep 999
process_name=w%(process_num)d
numprocs=2
startsecs=0
[program:idle]
command=sleep 999
autostart=false
[program:once]
; Only its first run ends: the original answers a start that ends at once in one of two ways.
command=sh -c "mkdir %(here)s/ran || exec sleep 999"
startsecs=0
autorestart=false
[program:broken]
command=false
startsecs=60
startretries=0
[program:missing]
command=/no/such/file
startretries=0
[program:text]
command=/etc/passwd
autostart=false
`
	script := []struct {
		line, want string
		code       int
	}{
		{"status", "broken FATAL Exited too quickly (process log may have details)|idle STOPPED Not started|missing FATAL can't find command '/no/such/file'|" +
			"once EXITED DATE|redis RUNNING UP|text STOPPED Not started|worker:w0 RUNNING UP|worker:w1 RUNNING UP", 3},
		{"status redis", "redis RUNNING UP", 0},
		{"status nobody", "nobody: ERROR (no such process)", 4},
		{"pid", "1", 0},
		{"pid idle", "0", 7},
		{"start redis", "redis: ERROR (already started)", 0},
		{"stop redis", "redis: stopped", 0},
		{"stop redis", "redis: ERROR (not running)", 0},
		{"status redis", "redis STOPPED DATE", 3},
		{"signal HUP redis", "redis: ERROR (not running)", 7},
		{"restart redis", "redis: ERROR (not running)|redis: started", 0},
		{"restart redis", "redis: stopped|redis: started", 0},
		{"signal CONT redis", "redis: signalled", 0},
		{"start idle", "idle: started", 0},
		{"status idle", "idle RUNNING UP", 0},
		{"start once", "once: started", 0},
		{"start broken", "broken: ERROR (spawn error)", 7},
		{"start missing", "missing: ERROR (no such file)", 1},
		{"start text", "text: ERROR (file is not executable)", 1},
		{"start nobody", "nobody: ERROR (no such process)", 1},
		{"stop worker:w1", "worker:w1: stopped", 0},
		{"restart worker:*", "worker:w0: stopped|worker:w0: started|worker:w1: started", 0},
	}
	for _, client := range []string{"original", "candor"} {
		t.Run(client+" client", func(t *testing.T) {
			t.Parallel()
			sideBySide(t, "supervisord", func(t *testing.T, tool string) {
				ctl := installed(t, "supervisorctl")
				if client == "original" {
					ctl = original(t, "supervisorctl")
				}
				s := newSite(t, programs)
				c := s.start(t, tool)
				for name, state := range map[string]string{"broken": "FATAL", "missing": "FATAL", "once": "EXITED", "redis": "RUNNING", "worker:w1": "RUNNING"} {
					s.await(c, name, state)
				}
				for _, step := range script {
					output, code := c.Exec(append([]string{ctl, "-c", s.file}, strings.Fields(step.line)...)...)
					assert.Equal(t, step.want, normalise(output), step.line)
					assert.Equal(t, step.code, code, step.line)
				}
				c.Exec(ctl, "-c", s.file, "shutdown") // the end of the container may kill the client
				require.Equal(t, 0, c.Wait())
				require.NoFileExists(t, s.path("socket"))
				require.NoFileExists(t, s.path("pid"))
			})
		})
	}
}

func normalise(output string) string {
	for pattern, word := range map[string]string{`pid \d+, uptime \d:\d\d:\d\d`: "UP", `\w{3} \d\d \d\d:\d\d [AP]M`: "DATE"} {
		output = regexp.MustCompile(pattern).ReplaceAllString(output, word)
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(output), "\n", "|")), " ")
}

func TestProgramsFindTheSameSurroundings(t *testing.T) {
	t.Parallel()
	need.Root(t)
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, `
minfds=3000
environment=A="daemon",B="daemon"
[group:tools]
programs=look
[program:look]
command=sh -c 'echo $(id -u) $(id -G) $(pwd) $(umask) $(ulimit -n) $HOME $A $B $SUPERVISOR_ENABLED $SUPERVISOR_GROUP_NAME $SUPERVISOR_PROCESS_NAME $SUPERVISOR_SERVER_URL; echo error >&2; exec sleep 999'
user=nobody
directory=/etc
umask=027
environment=B="own, with a comma"
stdout_logfile=$DIR/out
stderr_logfile=$DIR/err
stderr_logfile_maxbytes=0
[program:merged]
command=sh -c 'echo one; echo two >&2; exec sleep 999'
redirect_stderr=true
stdout_logfile=$DIR/merged
[program:quiet]
command=sh -c 'echo unseen; echo unseen >&2; echo done >$DIR/quiet; exec sleep 999'
stdout_logfile=NONE
stderr_logfile=NONE
`)
		c := container.Start(t, container.Spec{Setup: "ulimit -Sn 1024", Args: []string{tool, "-c", s.file}, Env: []string{"TMPDIR=" + s.dir}})
		s.awaitFile(c, "out", "\n")
		require.Equal(t, "65534 65534 /etc 0027 3000 / daemon own, with a comma 1 tools look unix://"+s.path("socket")+"\n", container.Read(s.path("out")))
		s.awaitFile(c, "err", "error\n")
		s.awaitFile(c, "merged", "one\ntwo\n")
		s.awaitFile(c, "quiet", "done")
		require.Equal(t, "1\n", container.Read(s.path("pid")))
		require.Equal(t, 0, c.Stop())
		require.NotContains(t, c.Output(), "unseen")
	})
}

func TestAProgramsInputNeverEnds(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		// A read that does not wait fails while there is a writer, and succeeds at the end of the input.
		s := newSite(t, "[program:console]\ncommand=sh -c 'dd iflag=nonblock count=1; echo read $?.; exec sleep 999'\nstdout_logfile=$DIR/out\n")
		c := s.start(t, tool)
		s.awaitFile(c, "out", ".\n")
		require.Equal(t, "read 1.\n", container.Read(s.path("out")))
		require.Equal(t, 0, c.Stop())
	})
}

func TestMinfdsNeverLowersTheLimit(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "minfds=2000\n[program:look]\ncommand=sh -c 'ulimit -n; exec sleep 999'\nstdout_logfile=$DIR/out\n")
		c := container.Start(t, container.Spec{Setup: "ulimit -Sn 3000", Args: []string{tool, "-c", s.file}, Env: []string{"TMPDIR=" + s.dir}})
		s.awaitFile(c, "out", "\n")
		require.Equal(t, "3000\n", container.Read(s.path("out")))
	})
}

func TestTheDaemonChangesItsOwnUser(t *testing.T) {
	t.Parallel()
	need.Root(t)
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "user=nobody\n[program:look]\ncommand=sh -c 'echo $(id -u) $(id -G); exec sleep 999'\nstdout_logfile=$DIR/out\n")
		c := s.start(t, tool)
		s.await(c, "look", "RUNNING")
		s.awaitFile(c, "out", "65534 65534\n")
		require.Regexp(t, `Uid:(\s+65534){4}`, container.Read(fmt.Sprintf("/proc/%d/status", c.PID())))
		for _, name := range []string{"out", "socket", "pid", "supervisord.log"} {
			info, err := os.Stat(s.path(name))
			require.NoError(t, err)
			require.EqualValues(t, 65534, info.Sys().(*syscall.Stat_t).Uid, name)
		}
		require.Equal(t, 0, c.Stop())
	})
}

func TestEachStopSignalBecomesTheProgramsOwn(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT} {
			s := newSite(t, `
[program:redis]
command=sigecho
stdout_logfile=$DIR/redis
[program:helper]
command=db 0 0 USR1
stopsignal=USR1
stdout_logfile=$DIR/helper
[program:group]
command=sh -c 'trap : TERM; db 0 0; :'
stopasgroup=true
stopwaitsecs=999
stdout_logfile=$DIR/group
[program:deaf]
command=sh -c 'trap "" TERM; echo up; exec sleep 999'
stopwaitsecs=0
stdout_logfile=$DIR/deaf
`)
			c := s.start(t, tool)
			for _, name := range []string{"redis", "helper", "group", "deaf"} {
				s.awaitFile(c, name, "up")
			}
			c.Signal(syscall.SIGUSR1)
			c.Signal(syscall.SIGWINCH)
			c.Signal(sig)
			require.Equal(t, 0, c.Wait())
			require.Equal(t, []string{"TERM"}, matches(container.Read(s.path("redis")), `^got (.*)\.$`))
			require.Contains(t, container.Read(s.path("helper")), "flushed")
			require.Contains(t, container.Read(s.path("group")), "flushed")
		}
	})
}

func TestHelpersAreRestartedAsOften(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		text, starts := "[program:redis]\ncommand=sleep 999\n", func(s site, name string) int { return strings.Count(container.Read(s.path(name)), "\n") }
		for name, keys := range map[string]string{
			"never": "exit 3'\nautorestart=false", "expected": "exit 3'\nexitcodes=0,3", "zero": "exit 0'",
			"unexpected": "exit 3'", "always": "exit 0'\nautorestart=true", "killed": "kill -9 $$'",
		} {
			text += fmt.Sprintf("[program:%s]\nstartsecs=0\ncommand=sh -c 'echo >>$DIR/%[1]s; sleep 0.1; %s\n", name, keys)
		}
		s := newSite(t, text+"[program:early]\nstartsecs=60\nstartretries=2\nautorestart=false\ncommand=sh -c 'echo >>$DIR/early'\n")
		c := s.start(t, tool)
		for _, name := range []string{"unexpected", "always", "killed"} {
			c.Until(name+" starting 5 times", func() bool { return starts(s, name) >= 5 })
		}
		s.await(c, "early", "FATAL")
		require.Equal(t, 3, starts(s, "early"))
		for _, name := range []string{"never", "expected", "zero"} {
			s.await(c, name, "EXITED")
			require.Equal(t, 1, starts(s, name), name)
		}
		require.Equal(t, 0, c.Stop())
	})
}

func TestUSR2ReopensTheLogs(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "[program:echo]\ncommand=sigecho\nstdout_logfile=$DIR/out\n")
		c := s.start(t, tool)
		s.awaitFile(c, "out", "up")
		require.NoError(t, os.Rename(s.path("out"), s.path("old")))
		c.Signal(syscall.SIGUSR2)
		s.awaitNewFile(c, "out")
		c.Kill("HUP", s.pid(c, "echo"))
		s.awaitFile(c, "out", "got HUP")
		require.NotContains(t, container.Read(s.path("old")), "got")
	})
}

func (s site) awaitNewFile(c *container.Container, name string) {
	c.Until(name+" being created", func() bool {
		_, err := os.Stat(s.path(name))
		return err == nil
	})
}

func TestRefusalsToStartExitAlike(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		const good = "[program:a]\ncommand=sleep 999\n"
		for _, text := range []string{"[program:a]\n", good + "autostart=perhaps\n", good + "user=no-such-user\n", good + "stdout_logfile=/no/such/log\n", "minfds=9999999999\n" + good} {
			assert.Equal(t, 2, newSite(t, text).start(t, tool).Wait(), text)
		}
		for line, want := range map[string]int{"-c /no/such/file": 2, "--no-such-option": 2, "word": 2, "-h": 0, "-v": 0} {
			assert.Equal(t, want, startLine(t, tool, line).Wait(), line)
		}
		s := newSite(t, good)
		s.await(s.start(t, tool), "a", "RUNNING")
		assert.Equal(t, 2, s.start(t, tool).Wait(), "the socket is taken")
	})
}

func TestThePortDemandsItsPassword(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		address := container.Address()
		s := newSite(t, "[inet_http_server]\nport="+address+"\nusername=admin\npassword=hunter2\n[program:a]\ncommand=sleep 999\n")
		c := s.start(t, tool)
		s.await(c, "a", "RUNNING")
		for _, login := range []string{"", " -u admin -p wrong"} {
			output, code := s.ctl(c, "-s http://"+address+login+" stop a")
			require.Equal(t, "Server requires authentication\n", output)
			require.Equal(t, 1, code)
		}
		output, _ := s.ctl(c, "-s http://"+address+" -u admin -p hunter2 stop a")
		require.Equal(t, "a: stopped\n", output)
		c.Stop()
		require.NotContains(t, c.Output(), "hunter2")
	})
}
