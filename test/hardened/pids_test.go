//go:build servers

package hardened

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// minimumIn requires a refusal in one line, and returns the limit that it asks for.
func minimumIn(t *testing.T, c *container.Container) int {
	t.Helper()
	require.Equal(t, 125, c.Wait())
	match := regexp.MustCompile(`^.* is too low, .* at least (\d+), .*\n$`).FindStringSubmatch(c.Output())
	require.NotNil(t, match)
	least, _ := strconv.Atoi(match[1])
	return least
}

func TestTheProcessLimitThatCandorAsksForIsEnough(t *testing.T) {
	t.Parallel()
	need.Root(t)
	if container.Race() {
		t.Skip("the race detector has threads of its own")
	}
	// The kernel counts a user's processes on the whole machine, so this user is one of no other test.
	uid := strconv.Itoa(1<<30 + rand.N(1<<20))
	start := func(limit int) *container.Container {
		dir := container.Dir(t)
		return container.Start(t, container.Spec{Args: slices.Concat(strings.Fields(as(uid)), []string{
			"prlimit", fmt.Sprint("--nproc=", limit), "candor", "--preset", "redis", "--listen", container.Address(),
			"--state-dir", dir, "--termination-log", dir + "/message", "--", "sleep", "1000",
		})})
	}
	least := minimumIn(t, start(16))
	for _, limit := range []int{8, least - 1} {
		require.Equal(t, least, minimumIn(t, start(limit)))
	}
	c := start(least)
	c.PIDLike("^sleep")
	require.Equal(t, 0, c.Stop())
}

func TestAPidsLimitIsFoundInEachKindOfCgroup(t *testing.T) {
	t.Parallel()
	const v2, v1 = "cgroup2 none rw", "cgroup none rw,pids"
	for name, limit := range map[string]struct{ membership, filesystem, dir string }{
		"v2":          {"0::/pod/db", v2, "pod/db"},
		"v1":          {"5:pids:/pod/db", v1, "pod/db"},
		"of a parent": {"0::/pod/db", v2, "pod"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := func(most, current int) *container.Container {
				g := container.CgroupV2(t, 0)
				require.NoError(t, os.MkdirAll(g.Path("pod/db"), 0o755))
				container.Write(t, g.Path("cgroup"), limit.membership+"\n")
				container.Write(t, g.Path("mountinfo"), "1 0 0:1 / "+g.Path("")+" rw - "+limit.filesystem+"\n")
				g.Write("pod/db/pids.max", "max\n")
				container.Write(t, g.Path(limit.dir+"/pids.max"), fmt.Sprintln(most))
				g.Write(limit.dir+"/pids.current", fmt.Sprintln(current))
				return container.Start(t, container.Spec{Setup: g.Setup(), Args: container.ScriptArgs("true")})
			}
			least := minimumIn(t, start(8, 1))
			require.Equal(t, 0, start(least, 1).Wait())
			require.Greater(t, minimumIn(t, start(100, 100)), 100, "others have used up the limit")
		})
	}
}
