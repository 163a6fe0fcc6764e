//go:build servers

package databases

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

const (
	halfMade       = "did not finish"
	acceptHalfMade = "CANDOR_REQUIRE_SETUP=false"
	acceptEmptied  = "CANDOR_REQUIRE_DATA=false"
)

// killOnceMarked kills a container whose set-up has paused.
func (c watched) killOnceMarked(dir string) {
	c.t.Helper()
	c.Await("paused")
	c.Until("the mark", func() bool { return container.Read(filepath.Join(dir, markName)) != "" })
	c.Signal(syscall.SIGKILL)
	c.Wait()
}

func TestAKilledSetupOfMariaDBIsRefused(t *testing.T) {
	t.Parallel()
	i := newMariaDBImage(t)
	i.start().killOnceMarked(i.Dir)
	for range 2 {
		c := i.start()
		c.requireRefusal(i.Dir+" "+halfMade, acceptHalfMade)
		require.NotContains(t, c.Output(), "ready for connections")
	}

	empty(t, i.Dir)
	container.Write(t, i.Beside("gate"), "")
	i.start().await("/readyz", passing)
}

func TestAFailedInitScriptIsRefusedUntilItIsAccepted(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.start("FAIL_AT=half-seeded", "--restart=on-failure", "--state-dir=off")
	c.RequireEnding(3, "failed")
	require.Contains(t, c.Verdict(), halfMade)
	require.Equal(t, 1, strings.Count(c.Output(), "stage root"), "--restart does not try a set-up again")

	c = i.start("--restart=always")
	c.requireRefusal(halfMade, acceptHalfMade)
	require.NotContains(t, c.Output(), "stage root")

	check := flagless(t, container.Spec{}, append([]string{"candor", "config", "--"}, i.Args...)...)
	require.Equal(t, 74, check.Wait())
	require.Contains(t, check.Output(), halfMade)

	shell := flagless(t, container.Spec{Env: []string{"PGDATA=" + i.Dir}}, "candor", "--preset", "postgres", "--", "ls", i.Dir)
	require.Zero(t, shell.Wait(), "a command that starts no server may look at the data")
	require.Contains(t, shell.Output(), markName)

	for _, options := range [][]string{{acceptHalfMade}, nil} {
		c = i.start(options...)
		c.await("/readyz", passing)
		c.Stop()
		require.Equal(t, options != nil, strings.Contains(c.Output(), "accepts its data"))
	}
}

// ownScript boots Postgres through a script that alone knows the directory.
func (i image) ownScript(env ...string) watched {
	script := "#!/bin/sh\nexport PGDATA=$(echo " + i.Dir + ")\nexec " + i.Beside("entrypoint.sh") + " " + strings.Join(slices.Delete(slices.Clone(i.Args), 1, 3), " ")
	env = append(env, "PGHOST="+filepath.Dir(i.Dir), "PGPORT="+i.Port(), "GATE="+i.Beside("gate"), "CANDOR_STATE_DIR="+i.Beside("state"))
	spec := container.Spec{Setup: "PATH=" + servers.PostgresBin(i.t) + ":$PATH", Env: env, Network: i.Network}
	// As root without the right to override a file's mode, candor has to act as the directory's owner.
	return flagless(i.t, spec, "setpriv", "--bounding-set=-dac_override,-dac_read_search,-sys_ptrace", "candor", "--preset", "postgres", "--",
		"gosu", "postgres", container.File(i.t, script))
}

func TestASetupWhoseScriptAloneKnowsTheDirectory(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	c := i.ownScript("PAUSE_AT=half-seeded")
	c.Await("paused")
	c.awaitText("/readyz", "set-up of "+i.Dir)
	c.killOnceMarked(i.Dir)

	next := i.ownScript()
	next.requireRefusal(i.Dir+" "+halfMade, acceptHalfMade)
	require.NotContains(t, next.Output(), " is ready after")
	require.NotContains(t, c.Output()+next.Output(), "/var/lib/postgresql")
	require.FileExists(t, i.mark())
}

func TestAnInitContainerMayDoTheSetup(t *testing.T) {
	t.Parallel()
	for name, before := range map[string][]string{"with candor": {"candor", "--"}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := newImage(t)
			setup := container.Start(t, container.Spec{
				Setup: "PATH=" + servers.PostgresBin(t) + ":$PATH", Args: slices.Concat(before, []string{i.Beside("entrypoint.sh")}, i.Args),
				Env: []string{"PGDATA=" + i.Dir, "PGHOST=" + filepath.Dir(i.Dir), "PGPORT=" + i.Port(), "FINALLY=exit 0"},
			})
			require.Zero(t, setup.Wait())
			i.requireWholeNextBoot()
		})
	}
}

// onDisk moves a server that has no data yet off tmpfs, where a loss is no surprise.
func onDisk(t *testing.T, s *servers.Server) {
	dir := container.DiskDir(t) + "/data"
	s.Args[slices.Index(s.Args, s.Dir)], s.Dir = dir, dir
}

func TestAReplicaIsClonedAgain(t *testing.T) {
	t.Parallel()
	primary := servers.Postgres(t)
	serve(t, primary)
	replica := servers.EmptyPostgres(t)
	replica.Network = primary.Network
	onDisk(t, replica)
	state := "CANDOR_STATE_DIR=" + container.Dir(t)
	clone := func(options string) watched {
		return inShell(t, replica, "if [ ! -e "+replica.Dir+"/standby.signal ]; then rm -rf "+replica.Dir+"/*; gosu postgres "+servers.PostgresBin(t)+
			"/pg_basebackup --no-sync -R -c fast -h 127.0.0.1 -p "+primary.Port()+" -D "+replica.Dir+options+"; fi; exec SERVER", state)
	}
	slow := clone(" --max-rate=32k")
	slow.awaitText("/readyz", "first-time set-up")
	slow.Signal(syscall.SIGKILL)
	slow.Wait()
	for range 2 {
		c := clone("")
		c.await("/readyz", passing)
		require.Zero(t, c.Stop())
		require.NoError(t, os.RemoveAll(replica.Dir))
	}
}

func TestAPostgresThatComesBackEmptyIsRefused(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(image, ...string) watched{"with PGDATA": image.start, "with a script that alone knows": image.ownScript} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.EmptyPostgres(t)
			onDisk(t, s)
			installScript(t, "entrypoint.sh", s)
			i := image{s, t}
			boot := func(env ...string) {
				c := start(i, env...)
				c.await("/readyz", passing)
				require.Zero(t, c.Stop())
			}
			boot()
			backup := i.Dir + ".backup"
			require.NoError(t, os.Rename(i.Dir, backup))
			start(i).requireRefusal(i.Dir+" held data before", acceptEmptied)
			require.NoDirExists(t, i.Dir)

			require.NoError(t, os.Rename(backup, i.Dir))
			boot() // on the restored data
			require.NoError(t, os.RemoveAll(i.Dir))
			boot(acceptEmptied)
			boot()
		})
	}
}

func TestARefusedResumeLeavesTheProgramHeld(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := serve(t, s)
	c.Ask("hold")
	mark := container.Write(t, filepath.Join(s.Dir, markName), "")
	output, code := c.Exec("candor", "resume")
	require.NotZero(t, code)
	require.Contains(t, output, halfMade)
	require.NoError(t, os.Remove(mark))
	c.Ask("resume")
	c.await("/readyz", passing)
}

func TestAPostgresOnTmpfsMayComeBackEmpty(t *testing.T) {
	t.Parallel()
	i := newImage(t)
	for range 2 {
		c := i.start()
		c.await("/readyz", passing)
		require.Zero(t, c.Stop())
		require.NoError(t, os.RemoveAll(i.Dir))
	}
}
