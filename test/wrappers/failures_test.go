//go:build servers

package wrappers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// eachCommonWrapper runs a test side by side behind one wrapper of each kind that reaps its server.
func eachCommonWrapper(t *testing.T, test func(t *testing.T, w wrapper)) {
	tests := map[string]func(*testing.T){}
	for _, name := range []string{"su", "bash", "log pipe", "bash with a trap that forwards", "loop"} {
		tests[name] = func(t *testing.T) { test(t, wrapperNamed(name)) }
	}
	sideBySide(t, tests)
}

func TestRedisThatFailsLateInLoadingACutOffDumpIsAFailure(t *testing.T) {
	t.Parallel()
	saved := redisForAnyUser(t)
	c := saved.Start(t)
	c.Until("Redis serving", saved.Serving)
	redis(t, saved, "eval", "for i = 1, 100 do redis.call('set', i, 'paid') end return 'OK'", "0")
	require.Zero(t, c.Stop())
	dump := container.Read(saved.Dir + "/dump.rdb")

	eachCommonWrapper(t, func(t *testing.T, w wrapper) {
		s, state := redisForAnyUser(t), container.Dir(t)
		require.NoError(t, os.WriteFile(s.Dir+"/dump.rdb", []byte(dump[:len(dump)-20]), 0o644))
		s.Args = append(s.Args, "--key-load-delay", "10000") // microseconds, so a second in all
		c := w.start(t, s, append(preset(s), "--state-dir", state))
		c.RequireWrappedFailure(1, "failed")
		c.RequireRecorded(state, "failed", "corrupt-data")
	})
}

func TestACrashOfAServerKnownOnlyByItsNameIsAFailure(t *testing.T) {
	t.Parallel()
	eachCommonWrapper(t, func(t *testing.T, w wrapper) {
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV} {
			name := strings.TrimPrefix(unix.SignalName(signal), "SIG")
			t.Run(name, func(t *testing.T) {
				s := redisForAnyUser(t)
				c := w.start(t, s, []string{"--server", "redis-server"})
				c.Until("Redis serving", s.Serving)
				c.Kill(name, c.server())
				c.RequireWrappedFailure(128+int(signal), "signaled")
			})
		}
	})
}

func TestAKillUnderAManagerThatHandlesTermIsAFailure(t *testing.T) {
	t.Parallel()
	const manager = `
import signal, subprocess, sys, time
stopping = False
def stop(*_):
    global stopping
    stopping = True
    server.terminate()
signal.signal(signal.SIGTERM, stop)
while not stopping:
    server = subprocess.Popen(sys.argv[1:])
    server.wait()
    time.sleep(1)
`
	s := servers.Redis(t)
	c := watch(t, on(s), append(s.Flags(), "--on-crash", "exit"), slices.Concat([]string{need.Program(t, "python3", "python3"), "-c", manager}, s.Args)...)
	c.awaitReady()
	c.Kill("KILL", c.server())
	c.RequireWrappedFailure(137, "signaled")
}

// Redis is gone within milliseconds, so in some starts candor sees it and in others only its last words.
func TestABadSettingBehindTeeIsAFailureInEveryStart(t *testing.T) {
	t.Parallel()
	text := need.Program(t, "redis-server", "redis-server") + " " + container.File(t, "nonsense\n") + " | tee /tmp/log"
	for range container.Rounds(20, 200) {
		state := container.Dir(t)
		c := script(t, text, "--preset", "redis", "--state-dir", state)
		c.RequireEnding(1, "failed")
		require.NotContains(t, c.Verdict(), "exited with code 0")
		c.RequireRecorded(state, "failed", "bad-config")
	}
}

func TestAnEtcdMemberThatWasRemovedHasNotCompleted(t *testing.T) {
	t.Parallel()
	stays, removed := servers.Etcd(t), servers.Etcd(t)
	removed.Network = stays.Network
	peer := func(s *servers.Server) string { return s.Args[slices.Index(s.Args, "--listen-peer-urls")+1] }
	cluster := fmt.Sprintf("stays=%s,removed=%s", peer(stays), peer(removed))
	// The strict check refuses a removal in a cluster's first seconds.
	stays.Args = append(stays.Args, "--name", "stays", "--initial-cluster", cluster, "--strict-reconfig-check=false")
	removed.Args = append(removed.Args, "--name", "removed", "--initial-cluster", cluster)
	other, c := stays.Start(t), removed.Start(t)
	c.Until("etcd serving", func() bool { return stays.Serving() && removed.Serving() })

	// A peer's port lists the members, each with its name once it has joined.
	var id uint64
	other.Until("the member being listed", func() bool {
		var members []struct {
			ID   uint64
			Name string
		}
		_, list := other.Get(strings.TrimPrefix(peer(stays), "http://"), "/members")
		_ = json.Unmarshal([]byte(list), &members)
		for _, m := range members {
			if m.Name == "removed" {
				id = m.ID
			}
		}
		return id != 0
	})
	request, err := http.NewRequest(http.MethodPost, "http://"+stays.Address+"/v3/cluster/member/remove", strings.NewReader(fmt.Sprintf(`{"ID":"%d"}`, id)))
	require.NoError(t, err)
	require.NoError(t, request.Write(other.Dial(stays.Address)))
	c.Wait()

	state := container.Dir(t)
	again := watch(t, on(removed), append(removed.Flags(), "--state-dir", state), removed.Args...)
	require.Contains(t, again.Output(), "permanently removed from the cluster")
	again.RequireEnding(70, "unexpected-exit")
	again.RequireRecorded(state, "unexpected-exit", "cluster")
}
