package pid1

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/container"
)

// checksItsPIDFile is a launcher that refuses to start if the pid in its file, $1, is alive.
const checksItsPIDFile = `if [ -s "$1" ] && kill -0 $(cat "$1") 2>/dev/null; then echo already running; exit 1; fi
db 0 0 & echo $! >"$1"; echo launched; wait`

func TestALauncherNeverFindsItsOldPIDAlive(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	// The settings change from one container to the next, and with them the number of threads.
	settings := [][]string{nil, nil, {"--listen", container.Address(), "--state-dir", dir, "--termination-log", dir + "/message"}, nil}
	for range 20 {
		settings[3] = append(settings[3], "--ready", fmt.Sprintf("file:%s/%d", dir, len(settings[3])))
	}
	for round := range container.Rounds(12, 200) {
		c := container.Start(t, container.Spec{
			Args: slices.Concat([]string{"candor"}, settings[round%len(settings)], []string{"--", "sh", "-c", checksItsPIDFile, "sh", dir + "/pid"}),
		})
		c.Await("launched")
		c.AwaitDB()
		c.Signal(syscall.SIGKILL)
		c.Wait()
	}
}

func TestTheFirstProgramAlwaysHasTheSamePID(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"as usual": "", "without /proc": "mount -n -t tmpfs none /proc", "after a long script": "for i in $(seq 60); do /bin/true; done",
	} {
		pids := map[string]int{}
		for range container.Rounds(5, 200) {
			c := container.Start(t, container.Spec{Setup: setup, Args: container.ScriptArgs("echo pid $$")})
			require.Zero(t, c.Wait())
			pids[c.Output()]++
		}
		require.Len(t, pids, 1, name)
	}
}

func TestAStopIsNotLostToAnOldSocketLock(t *testing.T) {
	t.Parallel()
	// The settings come through a pipe, which holds candor until the signal has been sent.
	dir := container.Dir(t)
	require.NoError(t, syscall.Mkfifo(dir+"/settings", 0o600))
	c := container.Start(t, container.Spec{Setup: "echo 4 >/tmp/mysql.sock.lock", Args: []string{"candor", "--config", dir + "/settings"}})
	var pipe *os.File
	c.Until("candor opening its settings", func() bool {
		pipe, _ = os.OpenFile(dir+"/settings", os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	own := func(file string) string { return container.Read(fmt.Sprintf("/proc/%d/%s", c.PID(), file)) }
	writes := linux.NumberAfter(own("io"), "syscw:")
	c.Signal(syscall.SIGTERM)
	c.Until("candor's handler ringing its bell", func() bool {
		return !c.Running() || !strings.Contains(own("status"), "ShdPnd:\t0000000000004000") && linux.NumberAfter(own("io"), "syscw:") > writes
	})
	_, _ = pipe.WriteString("programs: {db: {preset: mysql, command: [sleep, '999']}}\n")
	require.NoError(t, pipe.Close())
	require.Zero(t, c.Wait())
	require.Contains(t, c.Output(), "stopped")
}

func TestAnOldSocketLockNamesNothingAlive(t *testing.T) {
	t.Parallel()
	// Like MySQL, this has threads or children by the time that it looks, and accepts its own pid.
	const server = `for i in $(seq 30); do sleep 999 & done; old=$(cat /tmp/mysql.sock.lock); [ $old = $$ ] || ! kill -0 $old 2>/dev/null`
	for _, old := range []int{3, 5, 9, 14, 43, 44, 60} {
		c := container.Start(t, container.Spec{Setup: fmt.Sprintf("echo %d >/tmp/mysql.sock.lock", old), Args: container.ScriptArgs(server, "--preset", "mysql")})
		require.Zero(t, c.Wait(), old)
	}
}
