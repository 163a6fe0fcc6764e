//go:build servers

package dropin

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// image has the shape of ScyllaDB's: candor, a parent that never watches its
// child, a script that discards the status, and candor as supervisord.
type image struct {
	site
	t             *testing.T
	redis         *servers.Server
	port, control string // the outer candor's, and supervisorctl's
}

func newImage(t *testing.T, redisArgs ...string) image {
	t.Helper()
	i := image{t: t, redis: servers.Redis(t), port: container.Address(), control: container.Address()}
	i.site = newSite(t, fmt.Sprintf("[inet_http_server]\nport=%s\n[program:redis]\ncommand=%s\n[program:helper]\ncommand=db 0 0\n",
		i.control, "'"+strings.Join(slices.Concat(i.redis.Args, redisArgs), "' '")+"'"))
	write(t, i.dir, "entry", fmt.Sprintf("#!/bin/sh\n%s -c %s\nexit 0\n", installed(t, "supervisord"), i.file))
	write(t, i.dir, "sidecar", fmt.Sprintf("#!/bin/sh\n%s &\nexec sleep 999\n", i.path("entry")))
	return i
}

func (i image) start(env []string, flags ...string) *container.Container {
	env = append(env, "CANDOR_CHECK_TIMEOUT=1h", "CANDOR_LISTEN="+i.port, "CANDOR_STATE_DIR="+i.dir, "CANDOR_TERMINATION_LOG="+i.path("message"))
	return container.Start(i.t, container.Spec{Network: i.redis.Network, Env: env, Args: slices.Concat([]string{"candor"}, flags, []string{"--", i.path("sidecar")})})
}

// up starts the container, and waits until both programs run and it is ready.
func (i image) up(env []string, flags ...string) *container.Container {
	c := i.start(env, flags...)
	c.AwaitDB()
	awaitState(c, i.port, "helper", model.Running)
	awaitState(c, i.port, "redis", model.Running)
	c.Until("Redis serving", i.redis.Serving)
	c.AwaitRoute(i.port, "/readyz", 200)
	return c
}

func (i image) preset() []string {
	return []string{"CANDOR_PRESET=redis", "CANDOR_DB_ADDRESS=" + i.redis.Address}
}

func (i image) history() (endings []string) {
	c := container.Candor(i.t, "history", "--json", "--state-dir", i.dir)
	require.Equal(i.t, 0, c.Wait())
	var list []model.Ending
	require.NoError(i.t, json.Unmarshal([]byte(c.Output()), &list))
	for _, e := range list {
		endings = append(endings, e.Program+" "+string(e.Reason))
	}
	return endings
}

func (i image) requireEnding(c *container.Container, code int, reason string) {
	i.t.Helper()
	c.RequireEnding(code, reason)
	c.RequireMessage(i.path("message"))
}

func TestAKilledDatabaseEndsTheWholeContainer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"no settings", "an inherited preset"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			var env []string
			if name != "no settings" {
				env = i.preset()
			}
			c := i.up(env)
			c.Kill("KILL", program(c, i.port, "redis").PID)
			i.requireEnding(c, 137, "signaled")
			require.Contains(t, c.Verdict(), "redis was killed by SIGKILL")
			require.Contains(t, c.Output(), "flushed")
			require.Equal(t, []string{"redis signaled", "helper stopped"}, i.history())

			metrics := i.up(env).Metrics(i.port)
			require.Equal(t, 1.0, metrics[exits("redis", "signaled")])
			require.Equal(t, 1.0, metrics[restarts("redis", "container")])
			require.Equal(t, 0.0, metrics[restarts("redis", "process")])
		})
	}
}

func TestACrashAtStartUpEndsTheWholeContainer(t *testing.T) {
	t.Parallel()
	i := newImage(t, "--no-such-directive", "1")
	c := i.start(nil)
	i.requireEnding(c, 1, "failed")
	require.Contains(t, c.Verdict(), "redis exited with code 1")
}

func TestABadFileEndsTheWholeContainer(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	write(t, i.dir, "supervisord.conf", "[supervisord]\n[program:redis]\nautostart=perhaps\n")
	c := i.start(nil)
	i.requireEnding(c, 2, "failed")
	require.Contains(t, c.Verdict(), "supervisord.conf:3")
	require.Equal(t, []string{"supervisord failed"}, i.history())
}

func TestAStopReachesTheNestedDatabase(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up(append(i.preset(), "CANDOR_PRE_STOP=sh -c 'echo >>"+i.path("drains")+"'"))
	c.Stop()
	i.requireEnding(c, 0, "stopped")
	require.True(t, i.redis.Clean(c.Output()))
	require.Equal(t, "\n", container.Read(i.path("drains")), "both candors have the variable, and one acts on it")
	require.Equal(t, []string{"redis stopped", "helper stopped"}, i.history())
}

func TestTheRealSupervisorctlRestartsTheNestedDatabase(t *testing.T) {
	t.Parallel()
	ctl, i := original(t, "supervisorctl"), newImage(t)
	c := i.up(i.preset())
	before := program(c, i.port, "redis").PID
	output, code := c.Exec(ctl, "-c", i.file, "-s", "http://"+i.control, "restart", "redis")
	require.Equal(t, "redis: stopped\nredis: started\n", output)
	require.Equal(t, 0, code)
	c.AwaitMetric(i.port, restarts("redis", "process"), 1)
	c.AwaitRoute(i.port, "/readyz", 200)
	require.NotEqual(t, before, program(c, i.port, "redis").PID)
	require.Equal(t, 0, c.Stop())
}

func TestANestedHelperIsRestartedAndCounted(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up(nil)
	c.Kill("KILL", program(c, i.port, "helper").PID)
	c.AwaitMetric(i.port, exits("helper", "signaled"), 1)
	c.AwaitMetric(i.port, restarts("helper", "process"), 1)
	c.AwaitRoute(i.port, "/readyz", 200)
	output, _ := c.Exec("candor", "status")
	require.Regexp(t, `(?s)helper.*redis`, output)
}

func TestAnAdministratorsStopDoesNotFailTheOuterLiveCheck(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	// The check goes by a file, so that the test decides how long the restarted database is silent.
	i.touch(t, "answers")
	c := i.up(nil, "--live", "file:"+i.path("answers"), "--on-unhealthy", "exit", "--check-interval", "10ms", "--check-failures", "2")
	check := func() model.CheckStatus { return append(program(c, i.port, "sidecar").Checks, model.CheckStatus{})[0] }
	awaitFailures := func() {
		before := check().Failures
		c.Until("the check failing", func() bool { return check().Failures > before+5 })
		c.AwaitRoute(i.port, "/livez", 200)
	}
	i.ctl(c, "stop redis")
	awaitState(c, i.port, "redis", model.Held)
	require.NoError(t, os.Remove(i.path("answers")))
	awaitFailures()
	c.AwaitRoute(i.port, "/readyz", 503)

	i.ctl(c, "start redis")
	awaitState(c, i.port, "redis", model.Running)
	awaitFailures()

	i.touch(t, "answers")
	c.Until("the check passing", func() bool { return check().Up })
	require.NoError(t, os.Remove(i.path("answers")))
	i.requireEnding(c, 69, "unhealthy")
}

func TestANestedServerThatExitsZeroHasFailed(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up(i.preset())
	_, _ = servers.RedisCommand(t, i.redis, "shutdown")
	i.requireEnding(c, 70, "unexpected-exit")
}

func TestInheritedVariablesActOnce(t *testing.T) {
	t.Parallel()
	i := newImage(t, "--no-such-directive", "1")
	c := i.start([]string{"CANDOR_RESTART=on-failure", "CANDOR_MAX_RESTARTS=2", "CANDOR_BACKOFF=1ms", "CANDOR_EXIT_MAP=1=2,2=3"})
	i.requireEnding(c, 2, "failed")
	require.Equal(t, 3, strings.Count(c.Output(), "FATAL CONFIG FILE ERROR"))
}

func TestOrdersReachTheNestedCandor(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up(i.preset())
	output, code := c.Exec("candor", "hold")
	require.Equal(t, 0, code, output)
	i.await(c, "redis", "STOPPED")
	output, code = c.Exec("candor", "resume")
	require.Equal(t, 0, code, output)
	i.await(c, "redis", "RUNNING")
}

func TestAKilledNestedCandorEndsTheWholeContainer(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up([]string{"CANDOR_WATCH_OUTPUT=off"}) // or Redis's last lines would go to the candor that is killed
	c.Kill("KILL", i.pid(c, ""))
	i.requireEnding(c, 1, "failed")
	require.True(t, i.redis.Clean(c.Output()))
}

func TestANestedCandorMayRunAsAnotherUser(t *testing.T) {
	t.Parallel()
	need.Root(t)
	i := newImage(t)
	write(t, i.dir, "supervisord.conf", "[supervisord]\n[program:redis]\ncommand=sh -c 'exit 3'\n")
	c := i.start(nil, "--user", "nobody")
	i.requireEnding(c, 3, "failed")
	require.Contains(t, c.Verdict(), "redis", "the verdict is the one that the nested candor has reported")
	require.NotContains(t, c.Output(), "cannot report")
}

func TestTheOuterReadyCheckTellsThatANestedProgramIsAServer(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.up(nil, "--ready", "redis://"+i.redis.Address, "--exit-map", "unexpected-exit=42")
	_, _ = servers.RedisCommand(t, i.redis, "shutdown")
	i.requireEnding(c, 42, "unexpected-exit")
}

func TestSupervisorctlGoesThroughTheOuterPreStopAndGuard(t *testing.T) {
	t.Parallel()
	s, data := newSite(t, "[program:redis]\ncommand=db 0 0\nstartsecs=0\n"+sleeper("web", "")), container.Dir(t)
	table := write(t, data, "table", "")
	c := s.script(t, installed(t, "supervisord"), "candor", "--pre-stop", "echo draining", "--data-dir", data, "--require-data", "--state-dir", s.dir, "--")
	c.AwaitDB()
	awaitOuter := func(state string) {
		c.Until("the outer candor seeing redis "+state, func() bool {
			output, _ := c.Exec("candor", "status")
			return matches(output, `^(redis) +`+state) != nil
		})
	}
	awaitOuter("running")
	s.ctl(c, "restart web")
	s.ctl(c, "stop redis")
	c.Await("pre-stop: draining")
	awaitOuter("held")

	require.NoError(t, os.Remove(table))
	output, code := c.Exec("candor", "resume")
	require.Equal(t, 1, code)
	require.Contains(t, output, "held data before and is empty now")
	output, _ = s.ctl(c, "start redis")
	require.Equal(t, "redis: ERROR (spawn error)\n", output)
	c.Await("the database stays held")

	write(t, data, "table", "")
	output, _ = s.ctl(c, "start redis")
	require.Equal(t, "redis: started\n", output)
	c.Await("pre-stop: draining")
	c.Await("flushed")
	require.Equal(t, 1, strings.Count(c.OutputSoFar(), "pre-stop: draining"))
	require.Len(t, matches(c.OutputSoFar(), `^(flushed)`), 1)
}
