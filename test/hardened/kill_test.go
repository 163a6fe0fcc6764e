//go:build servers

package hardened

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestAServerOfAnotherUserStopsCleanlyWithoutCapKill(t *testing.T) {
	t.Parallel()
	need.Root(t)
	gosu := need.Program(t, "gosu", "gosu")
	for name, way := range map[string]struct {
		launch        servers.Launcher
		before, after []string
	}{
		"gosu":           {servers.Redis, []string{"--", gosu, "redis"}, nil},
		"--user":         {servers.Redis, []string{"--user", "redis", "--"}, nil},
		"--signal-group": {servers.Redis, []string{"--signal-group", "--", gosu, "redis"}, nil},
		"below a script": {servers.Redis, []string{"--preset", "redis", "--", "sh", "-c", `"$@"; exit $?`, "sh", gosu, "redis"}, nil},
		"by itself":      {servers.MariaDB, []string{"--"}, []string{"--user=mysql"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := way.launch(t)
			require.NoError(t, syscall.Chmod(s.Dir, 0o777))
			c := container.Start(t, container.Spec{Network: s.Network, Args: slices.Concat(hardened, []string{"candor"}, way.before, s.Args, way.after)})
			c.Until("the server answering", s.Serving)
			c.Signal(syscall.SIGTERM)
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))
		})
	}
}

// The kernel queues a real-time signal, and delivers the lower of two first. So a repeat would show before the second signal.
func TestEachMemberOfAGroupGetsASignalOnceWhateverItsUser(t *testing.T) {
	t.Parallel()
	member := need.Program(t, "perl", "perl-base") + " " + container.File(t, `use POSIX; $| = 1;
		for my $n (40, 41) { sigaction($n, POSIX::SigAction->new(sub { print "$> got $n\n" }, POSIX::SigSet->new(40, 41))) }
		print "up\n"; sleep while 1;`)
	c := startHardened(t, as("4100")+member+" & "+as("4200")+member+" & exec "+member, "--signal-group")
	c.AwaitCount("up\n", 3)
	c.Signal(40)
	c.AwaitCount("got 40", 3)
	c.Signal(41)
	c.AwaitCount("got 41", 3)
	require.Equal(t, 0, c.Stop())
	for _, uid := range []string{"0", "4100", "4200"} {
		require.Equal(t, 1, strings.Count(c.Output(), "\n"+uid+" got 40\n"), uid)
	}
}

func TestASignalIsForwardedAndCandorIsItselfAfterwards(t *testing.T) {
	t.Parallel()
	c := startHardened(t, "exec "+as("4100")+"sigecho")
	c.AwaitDB()
	capabilities := c.Field(1, "CapEff")
	c.Signal(syscall.SIGHUP)
	c.Await("got HUP.")
	threads, _ := filepath.Glob(c.ProcPath(1, "task/*/status"))
	require.NotEmpty(t, threads)
	c.Until("each thread being root again", func() bool {
		return !slices.ContainsFunc(threads, func(path string) bool {
			status := container.Read(path)
			return !strings.Contains(status, "Uid:\t0\t0\t0\t0\n") || !strings.Contains(status, "CapEff:\t"+capabilities)
		})
	})
	c.Until("a script being able to log to /proc/1/fd/1", func() bool {
		_, code := c.Exec(slices.Concat(hardened, []string{"sh", "-c", "echo >/proc/1/fd/1"})...)
		return code == 0
	})
}

func TestAFrozenServerOfAnotherUserIsContinuedForItsStop(t *testing.T) {
	t.Parallel()
	// Within one session, CONT needs no right.
	c := startHardened(t, "setsid "+as("4100")+"db 0 0; exit $?", "--server", "db")
	db := c.AwaitDB()
	c.Kill("STOP", db)
	c.Until("db being frozen", func() bool { return strings.HasPrefix(c.Field(db, "State"), "T") })
	require.Equal(t, 0, c.Stop())
	require.Contains(t, c.Output(), "flushed")
}

func TestTheStopTimeoutKillsAnotherUsersProcess(t *testing.T) {
	t.Parallel()
	c := startHardened(t, "exec "+as("4100")+"db 0 0 INT", "--stop-timeout", "50ms")
	c.AwaitDB()
	require.Equal(t, 137, c.Stop())
	require.NotContains(t, c.Output(), "CAP_KILL") // a process that is given up on is 137 too
}

func TestWhatAnotherUsersCheckLeavesIsKilled(t *testing.T) {
	t.Parallel()
	left := filepath.Join(container.Dir(t), "left")
	// Without its mark, the limit on file locks, the sleep is known only by its process group.
	check := container.File(t, fmt.Sprintf("#!/bin/bash\nulimit -x unlimited; sleep 1000 & [ -e %[1]s ] || echo $! >%[1]s\n", left))
	c := startHardened(t, "exec db 0 0", "--user", "4100", "--ready", "exec:"+check, "--check-timeout", "1h")
	c.AwaitReady()
	pid, err := strconv.Atoi(strings.TrimSpace(container.Read(left)))
	require.NoError(t, err)
	c.AwaitGone(pid)
}

func TestAnotherUsersProcessCanBeFrozenAndContinued(t *testing.T) {
	t.Parallel()
	c := startHardened(t, "exec "+as("4100")+"db 0 0", "--signal-map", "USR1=STOP,USR2=CONT")
	db := c.AwaitDB()
	isFrozen := func() bool { return strings.HasPrefix(c.Field(db, "State"), "T") }
	c.Signal(syscall.SIGUSR1)
	c.Until("db being frozen", isFrozen)
	c.Signal(syscall.SIGUSR2)
	c.Until("db going on", func() bool { return !isFrozen() })
}

// signalZeroVariable makes the test binary print the outcome of signal 0 to the pid that it holds.
const signalZeroVariable = "CANDOR_TEST_SIGNAL_ZERO"

func init() {
	if pid, err := strconv.Atoi(os.Getenv(signalZeroVariable)); err == nil {
		fmt.Print(linux.Kill(pid, 0))
		os.Exit(0)
	}
}

func TestSignalZeroTellsWhetherAProcessCanBeSignalled(t *testing.T) {
	t.Parallel()
	c := startHardened(t, "exec "+as("4100")+"db 0 0")
	db := c.AwaitDB()
	try := func(before []string, pid int) string {
		output, _ := c.Exec(slices.Concat(before, []string{"env", fmt.Sprint(signalZeroVariable, "=", pid), container.TestBinary})...)
		return output
	}
	for _, sign := range []int{1, -1} { // a process, and its group
		require.Equal(t, "<nil>", try(hardened, sign*db))
		require.Equal(t, syscall.ESRCH.Error(), try(hardened, sign*30000))
		require.Equal(t, syscall.EPERM.Error(), try([]string{"setpriv", "--bounding-set=-kill,-setuid", "--inh-caps=-all"}, sign*db))
	}
}
