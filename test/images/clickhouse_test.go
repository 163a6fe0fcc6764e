//go:build slow

package images

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// clickhouseEntryPoint takes no arguments, and sets up a directory that has no data/ through a temporary server.
const clickhouseEntryPoint = `#!/bin/bash -e
if [ ! -d %[1]s/data ]; then
	gosu nobody %[2]s -- --listen_host=127.0.0.1 &
	until clickhouse-client -q 'create table first (n Int8) engine = Log'; do kill -0 $!; sleep 0.1; done
	echo 'between two tables'
	%[3]s
	clickhouse-client -q 'create table second (n Int8) engine = Log'
	kill $!
	wait $!
fi
exec gosu nobody %[2]s
`

// newClickHouse returns an image whose set-up waits for a gate.
func newClickHouse(t *testing.T) (image, container.Gate) {
	s, gate := servers.ClickHouse(t), container.NewGate(t)
	i := newImage(t, s, "^[/a-z]*clickhouse-server ")
	script := fmt.Sprintf(clickhouseEntryPoint, s.Dir, strings.Join(s.Args, " "), gate.Wait())
	i.command = []string{container.Write(t, s.Beside("entrypoint.sh"), script)}
	return i, gate
}

func TestClickHouse(t *testing.T) {
	t.Parallel()
	i, gate := newClickHouse(t)
	gate.Open()
	i.runCommonCases(t, 70, "unexpected-exit")

	t.Run("bad setting, which only its log file shows", func(t *testing.T) {
		i.editSettings(t, "config.xml", "<path>", "<max_connections>many</max_connections><path>")
		n := i.start(t, "")
		n.requireFailure(70, "failed", "bad-config")
		require.Contains(t, n.Verdict(), "Not a valid unsigned integer")
	})
	t.Run("full disk, on which it serves on", func(t *testing.T) {
		n := i.startReady(t, i.onFullDisk())
		output, _ := n.Exec("clickhouse-client", "-q", "insert into first select 1")
		require.Contains(t, output, "No space left on device")
		n.Ask("probe", "live")
		n.Stop()
		n.RequireEnding(0, "stopped")
	})
	t.Run("full disk at the first boot", func(t *testing.T) {
		fresh, _ := newClickHouse(t)
		n := fresh.start(t, fmt.Sprintf("mount -t tmpfs -o nr_inodes=2 full %s", fresh.Dir))
		require.NotZero(t, n.Wait())
		n.RequireRecorded(fresh.Beside("lib/candor"), "failed", "disk-full")
	})
	t.Run("lost data", func(t *testing.T) {
		n := i.startReady(t, "")
		n.Until("the watch of its directory", func() bool { return strings.Contains(n.Ask("status"), "data-dir") })
		require.NoError(t, os.Rename(i.Dir+"/data", i.Beside("moved")))
		n.awaitFailing("ready")
	})
}

func TestAStopWaitsForClickHousesFirstBoot(t *testing.T) {
	t.Parallel()
	i, gate := newClickHouse(t)
	n := i.start(t, "")
	n.Await("between two tables")
	n.awaitFailing("ready")
	n.Kill("TERM", 1)
	n.Await("the stop is waiting for the first-time set-up")
	gate.Open()
	n.RequireEnding(0, "stopped")

	tables, _ := i.startReady(t, "").Exec("clickhouse-client", "-q", "show tables")
	require.Equal(t, []string{"first", "second"}, strings.Fields(tables))
}

func TestAClickHouseOnLoopbackNeedNotBeTemporary(t *testing.T) {
	t.Parallel()
	i, _ := newClickHouse(t)
	i.command = []string{"bash", "-c", "gosu nobody " + strings.Join(i.Args, " ") + " -- --listen_host=127.0.0.1 2>&1 | cat"}
	n := i.start(t, "")
	n.Until("the server serving", i.Serving)
	require.NoFileExists(t, i.Dir+"/candor-setup-unfinished")
	n.Stop()
	n.RequireEnding(0, "stopped")
	require.True(t, i.Clean(n.Output()))
}

func TestAHalfMadeClickHouseIsRefused(t *testing.T) {
	t.Parallel()
	i, _ := newClickHouse(t)
	n := i.start(t, "")
	n.Await("between two tables")
	n.Until("the mark of the set-up", func() bool { return container.Read(i.Dir+"/candor-setup-unfinished") != "" })
	n.Signal(syscall.SIGKILL)
	n.Wait()
	i.start(t, "").RequireEnding(74, "data-dir")
}
