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
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// volume is a data directory that does not exist yet, and a state directory beside it.
type volume struct {
	t          *testing.T
	dir, state string
}

func newVolume(t *testing.T) volume {
	return volume{t, container.Dir(t) + "/data", container.Dir(t)}
}

func (v volume) flags(more ...string) []string {
	return append([]string{"--data-dir", v.dir, "--state-dir", v.state}, more...)
}

// start runs set-up commands as the runtime would, and then the script under candor.
func (v volume) start(setup, script string, flags ...string) watched {
	return watch(v.t, func(flags ...string) *container.Container {
		return container.Start(v.t, container.Spec{
			Env: []string{"DIR=" + v.dir}, Setup: setup, Args: slices.Concat([]string{"candor"}, flags, []string{"--", "sh", "-c", script}),
		})
	}, v.flags(flags...)...)
}

const (
	fillAndServe = `mkdir -p "$DIR" && echo rows >"$DIR/table" && exec db 0 0`
	mountVolume  = `mkdir -p "$DIR"; mount -n -t tmpfs -o size=64k tmpfs "$DIR"`
)

func (v volume) remembers(word string) bool {
	files, _ := filepath.Glob(v.state + "/*.json")
	return slices.ContainsFunc(files, func(file string) bool { return strings.Contains(container.Read(file), `"`+word+`"`) })
}

// awaitFilled waits until candor has seen data under a ready database.
func (v volume) awaitFilled(c watched) {
	c.Until("the history knowing of data", func() bool { return v.remembers("filled") })
}

func (c watched) requireRefusal(why, wayOut string) {
	c.t.Helper()
	c.RequireEnding(74, "data-dir")
	require.Contains(c.t, c.Verdict(), why)
	require.Contains(c.t, c.Verdict(), wayOut)
	require.NotContains(c.t, c.Output(), "ran\n")
}

func (c watched) requireQuietRun() {
	c.t.Helper()
	require.Equal(c.t, 0, c.Wait())
	require.Contains(c.t, c.Output(), "ran\n")
	require.NotContains(c.t, c.Output(), "WARN")
}

// empty removes all that dir holds at one stroke, so that a server cannot refill it halfway.
func empty(t *testing.T, dir string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		require.NoError(t, os.Rename(dir+"/"+entry.Name(), container.Dir(t)+"/gone"))
	}
}

func TestZooKeeperLosesItsData(t *testing.T) {
	t.Parallel()
	lose := func(t *testing.T, flags ...string) (*servers.Server, volume, watched) {
		s := servers.ZooKeeper(t)
		v := volume{t, s.Dir, container.Dir(t)}
		c := watchServer(t, s, v.flags(flags...)...)
		c.await("/readyz", passing)
		v.awaitFilled(c)
		empty(t, s.Dir)
		return s, v, c
	}
	t.Run("and is unready", func(t *testing.T) {
		t.Parallel()
		s, _, c := lose(t, "--check-failures", "1000000") // a loss does not wait for that many
		require.Contains(t, c.await("/readyz", failing), "was emptied")
		c.requireRoute("/livez", passing)
		c.AwaitMetric(c.listen, "candor_data_dir_up", 0)
		require.True(t, s.Serving(), "ZooKeeper itself notices nothing")
	})
	t.Run("and ends, and does not start again", func(t *testing.T) {
		t.Parallel()
		s, v, c := lose(t, "--on-data-loss", "exit", "--restart", "always")
		c.RequireEnding(74, "data-dir")
		require.True(t, s.Clean(c.Output()))
		watchServer(t, s, v.flags("--require-data")...).requireRefusal("is empty now", "--require-data=false")
		require.NoDirExists(t, s.Dir+"/version-2")
	})
}

func TestEachKindOfLoss(t *testing.T) {
	t.Parallel()
	for _, loss := range []struct{ setup, cause, finding string }{
		{"", `rm "$DIR/table"`, "was emptied"},
		{"", `mv "$DIR" "$DIR.old"`, "was deleted"},
		{"", `mkdir "$DIR.new"; touch "$DIR.new/table"; mount -n --bind "$DIR.new" "$DIR"`, "was replaced"},
		{mountVolume, `umount -nl "$DIR"`, "was replaced"},
		{mountVolume, `mount -n -o remount,bind,ro "$DIR"`, "became read-only"},
	} {
		for _, action := range []string{"report", "exit"} {
			t.Run(loss.finding+"/"+action, func(t *testing.T) {
				v := newVolume(t)
				c := v.start(loss.setup, fillAndServe, "--on-data-loss", action)
				c.AwaitDB()
				v.awaitFilled(c)
				c.Exec("sh", "-c", loss.cause)
				if action == "exit" {
					c.RequireEnding(74, "data-dir")
					require.Contains(t, c.Verdict(), loss.finding)
				} else {
					c.awaitText("/readyz", loss.finding)
					c.requireRoute("/readyz", failing)
					c.requireRoute("/livez", passing)
					c.Stop()
					c.RequireEnding(0, "stopped")
				}
				require.Contains(t, c.Output(), "flushed")
			})
		}
	}
}

func TestSavingTheDataAgainEndsALoss(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	c := v.start("", fillAndServe)
	v.awaitFilled(c)
	empty(t, v.dir)
	c.await("/readyz", failing)
	container.Write(t, v.dir+"/table", "rows")
	c.await("/readyz", passing)
}

func TestAVolumeThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	c := v.start("", fillAndServe, "--require-data")
	c.AwaitDB()
	v.awaitFilled(c)
	require.Equal(t, 0, c.Stop())
	v.start("", "echo ran", "--require-data").requireQuietRun()

	require.NoError(t, os.RemoveAll(v.dir))
	v.start("", "echo ran", "--require-data").requireRefusal("held data before", "--require-data=false")
	freshDisk := mountVolume + `; mkdir "$DIR/lost+found"; touch "$DIR/lost+found/1"`
	v.start(freshDisk, "echo ran", "--require-data", "--restart", "always").requireRefusal("held data before", "--require-data=false")

	c = v.start("", "echo ran")
	require.Equal(t, 0, c.Wait())
	require.Contains(t, c.Output(), "starts from nothing")
	v.start("", "echo ran", "--require-data").requireQuietRun()
}

func TestDataThatRedisFirstSavesInItsStopIsRemembered(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	v := volume{t, s.Dir, container.Dir(t)}
	c := watchServer(t, s, v.flags()...)
	c.await("/readyz", passing)
	require.Equal(t, 0, c.Stop())
	require.NoError(t, os.Remove(s.Dir+"/dump.rdb"))
	watchServer(t, s, v.flags("--require-data")...).requireRefusal("held data before", "--require-data=false")
}

func TestOnlyASetUpThatNeverBecameReadyIsSuspect(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	v.start("", `mkdir "$DIR"; touch "$DIR/half"; exit 1`, "--ready", "file:"+v.dir+"/never").RequireEnding(1, "failed")
	v.start("", "echo ran").Await("its set-up may be incomplete")

	v = newVolume(t)
	c := v.start(`mkdir "$DIR"`, "exec db 0 0", "--ready", "file:"+v.dir+".ready")
	c.AwaitDB()
	c.Until("the history knowing of the set-up", func() bool { return v.remembers("filling") })
	container.Write(t, v.dir+".ready", "")
	c.Until("the history knowing of its end", func() bool { return !v.remembers("filling") })
	require.Equal(t, 0, c.Stop())
	container.Write(t, v.dir+"/restored", "rows")
	v.start("", "echo ran").requireQuietRun()
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	v.start(`touch "$DIR"`, "echo ran").requireRefusal("is not a directory", "--data-dir")

	v = newVolume(t)
	v.start(`mkdir "$DIR"`, "echo ran", "--require-file", "myid").requireRefusal("does not hold myid", "create that file")
	v.start(`touch "$DIR/myid"`, "echo ran", "--require-file", "myid").requireQuietRun()

	v.dir = "/candor-unmounted/data" // unlike a temporary directory, it is sure to lie on the root file system
	v.start("", "echo ran", "--require-mount").requireRefusal("not on a mounted volume", "drop --require-mount")
	v = newVolume(t)
	v.start(`mount -n --bind "${DIR%/*}" "${DIR%/*}"`, "echo ran", "--require-mount").requireQuietRun()
	require.NoDirExists(t, v.dir)

	v.state = v.dir + "/state"
	c := v.start("", "echo ran")
	require.Equal(t, 125, c.Wait())
	require.Contains(t, c.Output(), "lies inside data-dir")
}

func TestRequireDataWithoutAHistoryWarns(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	v.state = "off"
	c := v.start("", "echo ran", "--require-data")
	require.Equal(t, 0, c.Wait())
	require.Contains(t, c.Output(), "has no history to go by")
}

// another returns the volume as a second container has it, with a history of its own.
func (v volume) another() volume { return volume{v.t, v.dir, container.Dir(v.t)} }

func (v volume) requireLocked() {
	v.t.Helper()
	v.another().start("", "echo ran", "--lock-timeout", "100ms").requireRefusal("another container", "--lock-timeout")
}

func TestASecondContainer(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	require.NoError(t, os.Mkdir(v.dir, 0o700))
	first := v.start("", fillAndServe)
	v.awaitFilled(first)
	v.requireLocked()

	elsewhere := newVolume(t)
	elsewhere.start(`mkdir "$DIR"; mount -n --bind `+v.dir+` "$DIR"`, "echo ran", "--lock-timeout", "100ms").requireRefusal("another container", "Stop that one")

	require.NoError(t, os.Rename(v.dir, v.dir+".old"))
	require.NoError(t, os.Mkdir(v.dir, 0o700))
	first.awaitText("/readyz", "was replaced")
	v.requireLocked()

	stopped := v.another().start("", "echo ran", "--lock-timeout", "1h")
	stopped.awaitText("/readyz", "another container holds")
	stopped.Stop()
	stopped.RequireEnding(0, "stopped")
	require.NotContains(t, stopped.Output(), "ran\n")

	patient := v.another().start("", "echo ran", "--lock-timeout", "1h")
	patient.awaitText("/readyz", "another container holds")
	patient.requireRoute("/livez", passing)
	first.Signal(syscall.SIGKILL)
	patient.Await("ran\n")
}

func TestOneOfThreeWinsADirectoryThatDoesNotExistYet(t *testing.T) {
	t.Parallel()
	for range container.Rounds(5, 100) {
		v := newVolume(t)
		gate := v.dir + ".gate"
		v.dir += "/nested"
		var racers []watched
		for range 3 {
			racers = append(racers, v.another().start("echo set; until [ -e "+gate+" ]; do :; done", fillAndServe, "--lock-timeout", "1h"))
		}
		for _, c := range racers {
			c.Await("set\n")
		}
		container.Write(t, gate, "")
		for len(racers) > 0 {
			isUp := func(c watched) bool { return strings.Contains(c.OutputSoFar(), "\nup ") }
			racers[0].Until("a winner", func() bool { return slices.ContainsFunc(racers, isUp) })
			i := slices.IndexFunc(racers, isUp)
			winner := racers[i]
			racers = slices.Delete(racers, i, i+1)
			for _, loser := range racers {
				loser.awaitText("/readyz", "another container holds")
				require.False(t, isUp(loser))
			}
			require.Equal(t, 0, winner.Stop())
		}
	}
}

func TestAFullDiskFailsNoProbe(t *testing.T) {
	t.Parallel()
	c := newVolume(t).start(mountVolume, `cat /dev/zero >"$DIR/table"; exec db 0 0`, "--disk-timeout", "1h", "--check-failures", "1")
	c.awaitText("/status", "is full")
	c.await("/readyz", passing)
	c.requireRoute("/livez", passing)
	listing, _ := c.Exec("sh", "-c", `ls -A "$DIR"`)
	require.Equal(t, "table\n", listing)
}

func TestADirectoryThatCandorMayNotReadIsNoLoss(t *testing.T) {
	t.Parallel()
	need.Root(t)
	v := newVolume(t)
	require.NoError(t, os.Mkdir(v.dir, 0o700))
	c := container.Start(t, container.Spec{Args: slices.Concat(
		[]string{"setpriv", "--reuid=65534", "candor"}, v.flags("--require-data", "--on-data-loss", "exit"), []string{"--", "sh", "-c", "sleep .3; echo ran"})})
	require.Equal(t, 0, c.Wait())
	require.Contains(t, c.Output(), "ran\n")
	require.Contains(t, c.Output(), "candor cannot read "+v.dir)
}
