//go:build servers

package dropin

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// recorder is a listener that appends each event's bytes, and a bar, to a file.
const recorder = `#!/bin/sh
while echo READY; read -r header; do
	{ echo "$header"; head -c "${header##*len:}"; echo '|'; } >>"$1"
	printf 'RESULT 2\nOK'
done
`

func TestAListenerReceivesTheSameBytes(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, `
identifier=site
[eventlistener:all]
command=$DIR/recorder $DIR/events
events=PROCESS_STATE,PROCESS_GROUP,SUPERVISOR_STATE_CHANGE
startsecs=0
buffer_size=100
[group:g]
programs=job
[program:job]
command=sh -c '`+container.WaitFor("$DIR/code")+`; read code <$DIR/code; rm $DIR/code; exit $code'
startsecs=0
autostart=false
autorestart=false
exitcodes=0,2
[program:broken]
command=false
startsecs=60
startretries=1
autostart=false
[program:missing]
command=/etc/passwd/x
startretries=0
[program:slow]
command=sh -c 'trap "`+container.WaitFor("$DIR/done")+`; exit" TERM; touch $DIR/trapped; while sleep 0.1; do :; done'
startsecs=600
autostart=false
`)
		write(t, s.dir, "recorder", recorder)
		c := s.start(t, tool, strict) // or it would end once the only program that starts has failed
		s.await(c, "all", "RUNNING")
		s.await(c, "missing", "FATAL")
		s.awaitFile(c, "events", "serial:10 ")
		for _, code := range []string{"2", "3"} {
			s.ctl(c, "start g:job")
			c.Exec("sh", "-c", "cd "+s.dir+"; echo "+code+" >new; mv new code")
			s.await(c, "g:job", "EXITED")
		}
		s.ctl(c, "restart g:job")
		s.ctl(c, "stop g:job")
		s.ctl(c, "start broken")
		s.await(c, "broken", "FATAL")
		s.ctl(c, "remove broken")
		s.ctl(c, "add broken")
		c.Exec("sh", "-c", "candor supervisorctl -c "+s.file+" start slow >/dev/null 2>&1 &")
		s.awaitNewFile(c, "trapped")
		c.Kill("TERM", 1)
		s.awaitFile(c, "events", "processname:slow groupname:slow from_state:STARTING pid:") // the slow program keeps the listener alive

		var got []string
		pattern := regexp.MustCompile(`(?s)^ver:3.0 server:site serial:(\d+) pool:all poolserial:(\d+) eventname:(\w+) len:(\d+)\n(.*)$`)
		for i, event := range strings.Split(strings.TrimSuffix(container.Read(s.path("events")), "|\n"), "|\n") {
			match := pattern.FindStringSubmatch(strings.TrimSuffix(event, "|"))
			require.NotNil(t, match, event)
			require.Equal(t, []string{strconv.Itoa(i), strconv.Itoa(i), strconv.Itoa(len(match[5]))}, []string{match[1], match[2], match[4]})
			got = append(got, match[3]+" "+regexp.MustCompile(`pid:[1-9]\d*`).ReplaceAllString(match[5], "pid:N"))
		}
		const (
			listener = " processname:all groupname:all from_state:"
			missing  = " processname:missing groupname:missing from_state:"
			job      = " processname:job groupname:g from_state:"
			broken   = " processname:broken groupname:broken from_state:"
			slow     = " processname:slow groupname:slow from_state:"
		)
		// Two programs that start together may interleave.
		require.ElementsMatch(t, []string{
			"PROCESS_STATE_STARTING" + listener + "STOPPED tries:0",
			"PROCESS_STATE_RUNNING" + listener + "STARTING pid:N",
			"PROCESS_STATE_STARTING" + missing + "STOPPED tries:0",
			"PROCESS_STATE_BACKOFF" + missing + "STARTING tries:1",
			"PROCESS_STATE_FATAL" + missing + "BACKOFF",
		}, got[6:11])
		require.Equal(t, []string{
			"PROCESS_GROUP_ADDED groupname:all\n",
			"PROCESS_GROUP_ADDED groupname:broken\n",
			"PROCESS_GROUP_ADDED groupname:g\n",
			"PROCESS_GROUP_ADDED groupname:missing\n",
			"PROCESS_GROUP_ADDED groupname:slow\n",
			"SUPERVISOR_STATE_CHANGE_RUNNING ",

			"PROCESS_STATE_STARTING" + job + "STOPPED tries:0",
			"PROCESS_STATE_RUNNING" + job + "STARTING pid:N",
			"PROCESS_STATE_EXITED" + job + "RUNNING expected:1 pid:N",
			"PROCESS_STATE_STARTING" + job + "EXITED tries:0",
			"PROCESS_STATE_RUNNING" + job + "STARTING pid:N",
			"PROCESS_STATE_EXITED" + job + "RUNNING expected:0 pid:N",
			"PROCESS_STATE_STARTING" + job + "EXITED tries:0",
			"PROCESS_STATE_RUNNING" + job + "STARTING pid:N",
			"PROCESS_STATE_STOPPING" + job + "RUNNING pid:N",
			"PROCESS_STATE_STOPPED" + job + "STOPPING pid:N",

			"PROCESS_STATE_STARTING" + broken + "STOPPED tries:0",
			"PROCESS_STATE_BACKOFF" + broken + "STARTING tries:1",
			"PROCESS_STATE_STARTING" + broken + "BACKOFF tries:1",
			"PROCESS_STATE_BACKOFF" + broken + "STARTING tries:2",
			"PROCESS_STATE_FATAL" + broken + "BACKOFF",
			"PROCESS_GROUP_REMOVED groupname:broken\n",
			"PROCESS_GROUP_ADDED groupname:broken\n",

			"PROCESS_STATE_STARTING" + slow + "STOPPED tries:0",
			"SUPERVISOR_STATE_CHANGE_STOPPING ",
			"PROCESS_STATE_STOPPING" + slow + "STARTING pid:N",
		}, append(got[:6], got[11:]...))
		s.touch(t, "done")
		require.Equal(t, 0, c.Wait())
	})
}

func TestTicksFallOnTheirPeriod(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "[eventlistener:clock]\ncommand=$DIR/recorder $DIR/events\nevents=tick_5\nstartsecs=0\n")
		write(t, s.dir, "recorder", recorder)
		s.awaitFile(s.start(t, tool), "events", "|")
		require.Regexp(t, `^ver:3.0 server:supervisor serial:0 pool:clock poolserial:0 eventname:TICK_5 len:15\nwhen:\d{9}[05]\|`, container.Read(s.path("events")))
	})
}

// twoPrograms has no main one. The first runs a last command once the file end exists.
func twoPrograms(last, keys string) string {
	return "[program:web]\ncommand=sh -c '" + container.WaitFor("$DIR/end") + "; " + last + "'\nstartsecs=0\n" + keys + "\n[program:worker]\ncommand=db 0 0\n"
}

func TestAListenerThatEndsTheContainerDoesNotHideTheFailure(t *testing.T) {
	t.Parallel()
	const byPIDFile = "kill -QUIT $(cat supervisord.pid)"
	for name, test := range map[string]struct {
		last, keys, reaction string
		code                 int
		reason               string
	}{
		"a failure":            {"exit 3", "autorestart=true", byPIDFile, 3, "failed"},
		"a crash":              {"kill -KILL $$", "autorestart=false", "kill $PPID", 137, "signaled"},
		"a failed start":       {"exit 4", "startsecs=600\nstartretries=0", "candor supervisorctl shutdown >&2", 4, "failed"},
		"after answering":      {"exit 3", "", `printf 'RESULT 2\nOK'; kill 1`, 3, "failed"},
		"a server's success":   {"exit 0", "autorestart=true", byPIDFile, 70, "unexpected-exit"},
		"a job that completes": {"exit 0", "", byPIDFile, 0, "stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newDaemonSite(t, "nodaemon=true\n"+twoPrograms(test.last, test.keys)+
				"[eventlistener:exit]\ncommand=$DIR/exit\nevents=PROCESS_STATE_EXITED,PROCESS_STATE_FATAL\nstartsecs=0\n")
			write(t, s.dir, "exit", "#!/bin/sh\necho READY; read -r header; "+test.reaction+"; exec sleep 999\n")
			c := container.Start(t, container.Spec{
				Setup: "cd " + s.dir, Args: []string{"candor", "supervisord"}, Env: []string{"CANDOR_TERMINATION_LOG=" + s.path("message"), "CANDOR_STATE_DIR=" + s.dir},
			})
			c.AwaitDB()
			s.touch(t, "end")
			c.RequireEnding(test.code, test.reason)
			require.Contains(t, c.Output(), "flushed")
			c.RequireMessage(s.path("message"))
			if test.code != 0 {
				require.Contains(t, c.Output(), "that listener probably sent it")
				why := container.Candor(t, "why", "--state-dir", s.dir)
				why.Wait()
				require.Contains(t, why.Output(), test.reason)
			}
		})
	}
}

func TestAListenerThatHangsOrDiesHoldsUpNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, twoPrograms("exit 3", "")+`
[eventlistener:hung]
command=sh -c 'echo READY; exec sleep 999'
events=PROCESS_STATE_EXITED
buffer_size=1
startsecs=0
[eventlistener:dead]
command=false
events=EVENT
buffer_size=2
startretries=0
[eventlistener:chatty]
command=sh -c 'head -c 1000000 /dev/zero; echo unblocked >&2; exec sleep 999'
events=EVENT
`)
	c := s.candor(t)
	c.AwaitDB()
	s.touch(t, "end")
	for _, text := range []string{"hung is more than 1 event", "dead is more than 2 events", "chatty gets no more events", "unblocked"} {
		c.Await(text)
	}
	require.Equal(t, 0, c.Stop(), "a listener that has not read of the failure cannot have sent the stop")
	require.Contains(t, c.Output(), "flushed")
}

func TestAListenerAloneDoesNotKeepAFailedContainerUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[program:a]\ncommand=sh -c 'exit 5'\nstartsecs=600\nstartretries=0\n[eventlistener:l]\ncommand=sleep 999\nevents=TICK\n")
	s.candor(t, "CANDOR_MAIN=none").RequireEnding(5, "failed")
}

func TestOutputThatAListenerWouldCopyReachesTheContainersLog(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
[eventlistener:copy]
command=sleep 999
events=PROCESS_LOG
result_handler=module:handler
[program:redis]
command=sh -c 'echo a warning >&2; exec db 0 0'
stdout_events_enabled=true
stdout_logfile=$DIR/out
stderr_events_enabled=true
stderr_logfile=NONE
[program:quiet]
command=sh -c 'echo unseen; exec sleep 999'
stdout_logfile=$DIR/quiet
`)
	c := s.candor(t)
	c.AwaitDB()
	c.Await("a warning")
	s.awaitFile(c, "quiet", "unseen")
	require.Equal(t, 0, c.Stop())
	require.Contains(t, c.Output(), "flushed")
	require.Contains(t, container.Read(s.path("out")), "flushed")
	require.NotContains(t, c.Output(), "unseen")
}
