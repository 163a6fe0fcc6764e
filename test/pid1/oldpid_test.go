package pid1

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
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
