//go:build servers

package causes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	crashABackend := func(c *container.Container) {
		c.AwaitFollowed(c.PIDLike("^postgres: checkpointer")) // candor sees a reset by the end of that process
		_, _ = servers.SQL(t, s, "copy (select 1) to program 'kill -SEGV $PPID'")
	}

	t.Run("a full disk, in a crash loop", func(t *testing.T) {
		p := newPod(t)
		p.setup, p.env = smallVolume(t, s.Dir, "40m")+fill(s.Dir), []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
		p.server(s).Wait()
		ending := p.requireCause(p.server(s), model.DiskFull, "^FATAL: could not write lock file")
		require.Regexp(t, `^candor: failed: postgres exited with code 1 after \S+: the disk is full \(`+s.Dir+`, 0 B free of 40.0 MiB\)\. `+
			`It said: FATAL: .*: No space left on device\. 2nd failure in \w+\. Exit code 1\.$`, ending.Message)
		require.Regexp(t, `(?s)failed \(disk-full\).*It said: +FATAL.*Next: +Grow the volume.*Never remove files from pg_wal`, p.ask("why"))
	})

	t.Run("the wrong owner", func(t *testing.T) {
		p := newPod(t)
		p.setup = smallVolume(t, s.Dir, "40m") + "chown 0 " + s.Dir
		ending := p.requireCause(p.server(s), model.Permission, "Permission denied")
		require.Regexp(t, s.Dir+` belongs to uid 0, with mode 0700, and it runs as uid [1-9]`, ending.Message)
	})

	t.Run("a cause that is only in its log file", func(t *testing.T) {
		p, collected := newPod(t), *s
		collected.Args = append(slices.Clone(s.Args), "-c", "logging_collector=on", "-c", "log_filename=log")
		p.setup = smallVolume(t, s.Dir, "40m") + "echo 'host all all all scram' >>" + s.Dir + "/pg_hba.conf"
		c := p.server(&collected)
		p.requireCause(c, model.BadConfig, `invalid authentication method "scram"`)
		require.NotContains(t, c.Output(), "LOG:  invalid authentication")
	})

	t.Run("a backend's crash, which the container survives", func(t *testing.T) {
		p := newPod(t)
		c := p.server(s)
		c.AwaitRoute(p.address, "/readyz", 200)
		crashABackend(c)
		c.AwaitMetric(p.address, `candor_last_exit_info{cause="crash",program="postgres",reason="failed",signal=""}`, 1)
		c.Await("It said: LOG: server process (PID")
		c.AwaitRoute(p.address, "/readyz", 200)
		c.Until("recovery", s.Serving)
		require.Zero(t, c.Stop())
	})

	for _, onCrash := range []string{"report", "exit"} {
		t.Run("a recovery that is over before candor gets any CPU, with --on-crash "+onCrash, func(t *testing.T) {
			p := newPod(t)
			c := p.server(s, "--on-crash", onCrash)
			c.AwaitRoute(p.address, "/readyz", 200)
			checkpointer := c.PIDLike("^postgres: checkpointer")
			c.AwaitFollowed(checkpointer)
			c.Signal(syscall.SIGSTOP)
			_, _ = servers.SQL(t, s, "copy (select 1) to program 'kill -SEGV $PPID'")
			c.AwaitGone(checkpointer)
			c.Until("recovery", s.Serving)
			c.Signal(syscall.SIGCONT)
			c.Await("Exit code 1")
			require.Contains(t, c.OutputSoFar(), "It said: LOG: server process (PID")
			c.SignalIfRunning(syscall.SIGTERM)
			c.Wait()
		})
	}

	t.Run("a backend's crash, which ends the container", func(t *testing.T) {
		p := newPod(t)
		p.env = []string{"CANDOR_ON_CRASH=exit"}
		c := p.server(s)
		c.AwaitRoute(p.address, "/readyz", 200)
		crashABackend(c)
		p.requireCause(c, model.Crash, "was terminated by signal 11")
	})

	t.Run("a client's words, and a shutdown from inside", func(t *testing.T) {
		p := newPod(t)
		c := p.server(s)
		c.AwaitRoute(p.address, "/readyz", 200)
		_, _ = servers.SQL(t, s, "select 'No space left on device\nPANIC:  could not locate a valid checkpoint record'::int")
		_, _ = servers.SQL(t, s, "create role app pasword 'hunter2'")
		c.Await("hunter2")
		c.Exec("sh", "-c", "kill -QUIT $(head -1 "+s.Dir+"/postmaster.pid)")
		p.requireCause(c, "", "^$")
	})
}

func TestRedisEchoesAPassword(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.Redis(t)
	s.Args = append(s.Args, "--requirepas", "hunter2")
	c := p.server(s, "--restart", "on-failure", "--backoff", "1h", "--backoff-max", "1h")
	c.AwaitMetric(p.address, `candor_last_exit_info{cause="bad-config",program="redis",reason="failed",signal=""}`, 1)
	for _, route := range []string{"/status", "/metrics", "/readyz", "/livez", "/startupz"} {
		_, body := c.Get(p.address, route)
		require.NotContains(t, body, "requirepas", "no quote reaches the port")
	}
	why, _ := c.Exec("candor", "why")
	require.Contains(t, why, ">>> 'requirepas ***' Bad directive")
	c.Stop()
	require.Contains(t, c.Output(), `>>> 'requirepas "hunter2"'`, "the server's own output is unchanged")
	require.NotContains(t, why+c.Verdict()+p.message()+p.ask("history", "--json"), "hunter2")
	require.Contains(t, p.message(), "Bad directive")
}

func TestARedisCrashReportBuriesItsCause(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.Redis(t)
	s.Args = append(s.Args, "--enable-debug-command", "yes")
	c := p.server(s)
	c.AwaitRoute(p.address, "/readyz", 200)
	_, _ = servers.RedisCommand(t, s, "debug", "segfault")
	p.requireCause(c, model.Crash, "crashed by signal: 11")
}

func TestACrashUnderAScriptThatRestartsTheServer(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.Redis(t)
	s.Args = slices.Concat([]string{"sh", "-c", `while :; do "$@"; done`, "sh"}, s.Args, []string{"--enable-debug-command", "yes"})
	c := p.server(s, "--on-crash", "report")
	c.AwaitRoute(p.address, "/readyz", 200)
	_, _ = servers.RedisCommand(t, s, "debug", "segfault")
	c.Await("It said: Redis ")
	why, _ := c.Exec("candor", "why")
	require.Regexp(t, `(?s)\(crash\).*crashed by signal: 11`, why)
}

func TestRedisRefusesAStopWhenItCannotSave(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, flags ...string) (*pod, *container.Container) {
		p, s := newPod(t), servers.Redis(t)
		p.setup = smallVolume(t, s.Dir, "1m") + fill(s.Dir)
		c := p.server(s, flags...)
		c.AwaitRoute(p.address, "/readyz", 200)
		c.Signal(syscall.SIGTERM)
		c.Await("redis refuses to stop, because it cannot save")
		return p, c
	}

	t.Run("until the container is killed", func(t *testing.T) {
		p, c := start(t)
		c.Until("the refusal being on record", func() bool {
			state, err := supervisor.ReadHistory(p.dir)
			return err == nil && state.Container.StopRefusal != "" && strings.Contains(p.message(), "could not save")
		})
		c.Signal(syscall.SIGKILL)
		c.Wait()
		require.Regexp(t, "refused at .* because it could not save.*No space left on device", p.message())
		require.NotContains(t, p.message(), "grace period")

		next := p.script("exec db 0 0", "--name", "redis")
		next.AwaitDB()
		why, _ := next.Exec("candor", "why")
		require.Regexp(t, `(?s)killed-while-stopping.*refused because it could not save.*No space left.*a longer grace period would not help`, why)
		require.NotContains(t, next.AwaitRoute(p.address, "/status", 200), "No space left")
	})

	t.Run("until candor kills it", func(t *testing.T) {
		// The hook asks Redis and waits for the test, so that the refusal does not race the KILL.
		refused := container.NewGate(t)
		p, c := start(t, "--pre-stop", "kill $(pgrep -x redis-server); "+refused.Wait(), "--pre-stop-timeout", "1h", "--stop-signal", "TERM,100ms,KILL")
		refused.Open()
		ending := p.requireCause(c, model.DiskFull, "No space left on device")
		require.Regexp(t, "^candor: stop-timeout: .*It had refused to stop, because it could not save", ending.Message)
		require.NotContains(t, p.ask("why"), "Give it longer")
	})
}

func TestEtcdFindsItsPortTaken(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.Etcd(t)
	s.Network.Listen(s.Address)
	p.requireCause(p.server(s), model.PortInUse, "address already in use")
}

func TestMariaDBFindsItsRedoLogDamaged(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.MariaDB(t)
	log, err := os.OpenFile(filepath.Join(s.Dir, "ib_logfile0"), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = log.WriteAt([]byte("not a header"), 20)
	require.NoError(t, err)
	require.NoError(t, log.Close())
	p.requireCause(p.server(s), model.CorruptData, "InnoDB: ")
	require.Contains(t, p.ask("why"), "Copy the data directory before anything else")
}

// ZooKeeper's launcher has the JVM kill itself. A buffer larger than the heap fills that at once.
func TestZooKeeperExhaustsItsHeap(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.ZooKeeper(t)
	s.Args = slices.Insert(s.Args, 1, "-XX:OnOutOfMemoryError=kill -9 %p", "-Djute.maxbuffer=2000000000")
	c := p.server(s)
	c.AwaitRoute(p.address, "/readyz", 200)
	_, err := c.Dial(s.Address).Write([]byte{0x40, 0, 0, 0}) // the length of a request
	require.NoError(t, err)
	c.RequireEnding(137, "oom")
	p.requireCause(c, model.HeapExhausted, "OutOfMemoryError: Java heap space")
	require.Contains(t, p.ask("why"), "a larger -Xmx")
}
