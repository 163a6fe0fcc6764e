package observe

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestSubcommandsAfterACrashLoop(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	for range 4 {
		crash(t, dir, "--ready", "exec:false")
	}
	why := alone(t, "why", "--state-dir", dir)
	require.Regexp(t, `^Ending: +db: failed, .*
Evidence: db exited with code 3 after \S+ 4th failure in \S+ Exit code 3\.
Pattern: +4 failures in \d+ minutes?, none became ready
Now: +no candor is running on this state directory
Next: +Read its last output: docker logs.*--hold-file.*
$`, why)
	require.Regexp(t, `^PROGRAM .* db exited .* failed, `, squeeze(alone(t, "status", "--state-dir", dir)))
	require.Regexp(t, `^ENDED REASON PROGRAM CODE SIGNAL CAUSE RAN( \S+Z failed db 3 - - \S+){4}$`, squeeze(alone(t, "history", "--state-dir", dir)))

	w := watch(t, server, "--state-dir", dir, "--ready", "exec:true", "--restart=always", "--backoff=1ms")
	w.awaitState(model.Running)
	w.Kill("KILL", w.AwaitDB())
	w.metric(restarts("process"), 1)
	w.awaitState(model.Running)
	require.Regexp(t, `db running yes yes yes \d+ \S+ 1 signaled, .* exec:true passing ready db$`, squeeze(w.Ask("status")))
	x := decode[whyJSON](t, w.Ask("why", "--json"))
	require.Equal(t, "KILL", x.Ending.Signal)
	require.Contains(t, x.Pattern, "(4 failed, 1 signaled), 4 before it became ready")
	require.Contains(t, x.Now, "db is ready")
	why, _ = w.Exec("env", "KUBERNETES_SERVICE_HOST=127.0.0.1", "candor", "why")
	require.Contains(t, why, "kubectl logs.", "the run that ended was in this container")
	list := decode[[]model.Ending](t, w.Ask("history", "--json"))
	require.Len(t, list, 5)
	require.Equal(t, *x.Ending, list[4])
	require.Equal(t, list, endings(t, dir))
}

func TestEveryAccountOfAnEndingAgrees(t *testing.T) {
	t.Parallel()
	dir, note := container.Dir(t), container.NewGate(t).Open().Path
	c := container.Script(t, "kill -SEGV $$", "--name=db", "--state-dir", dir, "--termination-log", note, "--exit-map", "SEGV=9")
	c.RequireEnding(9, "signaled")
	e := endings(t, dir)[0]
	require.Equal(t, model.Ending{
		Program: "db", Reason: exitcode.Signaled, ExitCode: new(9), Signal: "SEGV", Cause: "crash", StartedAt: e.StartedAt, EndedAt: e.EndedAt, Message: c.Verdict(),
	}, e)
	require.False(t, e.EndedAt.Before(e.StartedAt))
	require.Equal(t, e.Message+" [program=db cause=crash]\n", read(t, note))
	w := watch(t, server, "--state-dir", dir)
	w.metric(`candor_last_exit_info{cause="crash",program="db",reason="signaled",signal="SEGV"}`, 1)
	w.metric(`candor_last_exit_code{program="db"}`, 9)
	w.metric(`candor_last_exit_timestamp_seconds{program="db"}`, float64(e.EndedAt.UnixMilli())/1000)
}

func TestColourIsForATerminalOnly(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	crash(t, dir)
	onTerminal := func(command string, env ...string) string {
		c := container.Start(t, container.Spec{Terminal: true, Env: env, Args: strings.Fields("candor " + command + " --state-dir " + dir)})
		require.Zero(t, c.Wait())
		require.Contains(t, c.Output(), "failed")
		return c.Output()
	}
	for _, command := range []string{"status", "history"} {
		require.Contains(t, onTerminal(command), "\x1b[31m")
		require.NotContains(t, onTerminal(command, "NO_COLOR=1"), "\x1b")
		require.NotContains(t, onTerminal(command, "TERM=dumb"), "\x1b")
		require.NotContains(t, onTerminal(command+" --json"), "\x1b")
		require.NotContains(t, alone(t, command, "--state-dir", dir), "\x1b")
	}
}

// whyJSON is what `candor why --json` prints.
type whyJSON struct {
	Ending             *model.Ending
	Pattern, Now, Next string
}

func TestSubcommandsWithNothingToShow(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	require.Equal(t, "[]\n", alone(t, "history", "--json", "--state-dir", dir))
	require.Nil(t, decode[whyJSON](t, alone(t, "why", "--json", "--state-dir", dir)).Ending)
	require.Contains(t, alone(t, "status", "--state-dir", dir), "knows no program")
	require.Contains(t, watch(t, server, "--state-dir=off").Ask("why"), "the history is not being saved")
}

func TestSubcommandsRefuseClearly(t *testing.T) {
	t.Parallel()
	corrupt := container.Dir(t)
	path := container.Write(t, corrupt+"/state.json", "garbage")
	for _, c := range []struct {
		args []string
		code int
		text string
	}{
		{[]string{"why", "--state-dir", corrupt}, 1, "is not readable as candor's state"},
		{[]string{"history", "--state-dir", corrupt + "/missing"}, 1, "check --state-dir"},
		{[]string{"status", "--jsno"}, 125, "see candor status --help"},
		{[]string{"probe"}, 125, "live, ready and startup"},
		{[]string{"probe", "alive"}, 125, "live, ready and startup"},
	} {
		run := container.Candor(t, c.args...)
		require.Equal(t, c.code, run.Wait(), c.args)
		require.Contains(t, run.Output(), c.text)
	}
	require.Equal(t, "garbage", read(t, path), "reading changes nothing")
}

func TestSubcommandsFindTheStateDirectory(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	crash(t, dir)
	c := container.Start(t, container.Spec{Args: []string{"candor", "history"}, Env: []string{"CANDOR_STATE_DIR=" + dir}})
	require.Zero(t, c.Wait())
	require.Contains(t, c.Output(), "failed")

	c = container.Start(t, container.Spec{
		Setup: "mount -n -t tmpfs none /var/lib; candor why || echo refused; mkdir /var/lib/candor; candor -- false || :", Args: []string{"candor", "history"},
	})
	require.Zero(t, c.Wait())
	require.Regexp(t, `/var/lib/candor does not exist\) refused .* failed false 1 `, squeeze(c.Output()))
}
