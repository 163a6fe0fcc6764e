//go:build dist

package dist

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/operators"
)

// recipe is a built image, unpacked.
type recipe struct {
	root            string
	User            string
	Entrypoint, Cmd []string
	Env             []string
}

// buildRecipes builds each Dockerfile of examples/recipes on the stand-in for its base.
func buildRecipes(t *testing.T) map[string]recipe {
	b, tools := newBuilder(t), t.TempDir()
	need.Program(t, "busybox", "busybox-static")
	shell(t, ".", `CGO_ENABLED=0 go build -ldflags '-s -w' -o "$TO/" `+operators.Standin, "TO="+tools)
	b.run("/", `image=$(buildah from scratch); buildah copy "$image" `+container.Bin("candor")+` /candor; buildah commit -q --rm "$image" candor:dev`)

	dockerfiles, _ := filepath.Glob("../../examples/recipes/*.Dockerfile")
	require.Len(t, dockerfiles, len(operators.Images), "each Dockerfile needs a stand-in for its base")
	recipes := map[string]recipe{}
	for _, base := range operators.Images {
		entrypoint, _ := json.Marshal(append([]string{}, base.Entrypoint...))
		b.run(".", fmt.Sprintf("testdata/operator-base base-%s %s %s/standin --user %s --env PATH=%s --entrypoint '%s' --cmd '%s'",
			base.Name, base.Files(), tools, base.UID, base.Path, entrypoint, strings.Join(base.Cmd, " ")))
		b.run("../../examples/recipes", fmt.Sprintf(
			"buildah bud --isolation chroot --pull-never --format docker -f %[1]s.Dockerfile --build-arg BASE=base-%[1]s -t %[1]s .", base.Name))
		var image struct{ Docker struct{ Config recipe } }
		require.NoError(t, json.Unmarshal([]byte(b.run("/", "buildah inspect --type image "+base.Name)), &image))
		require.Equal(t, base.UID, image.Docker.Config.User)
		image.Docker.Config.root = b.mount(base.Name)
		recipes[base.Name] = image.Docker.Config
	}
	return recipes
}

// start runs a command in the image, as its user and with its variables.
func (r recipe) start(t *testing.T, command []string, env ...string) *container.Container {
	return container.Start(t, container.Spec{
		Setup: fmt.Sprintf("mount --rbind /dev %[1]s/dev; mount --bind /proc %[1]s/proc", r.root),
		Args:  slices.Concat([]string{"chroot", "--userspec", r.User + ":0", r.root, "/bin/env", "-i"}, r.Env, env, command),
	})
}

func (r recipe) awaitReady(c *container.Container) {
	c.Until("candor probe ready passing", func() bool {
		_, code := c.Exec(slices.Concat([]string{"chroot", r.root, "/bin/env", "-i"}, r.Env, []string{"candor", "probe", "ready"})...)
		return code == 0
	})
}

// awaitServer returns the pid of one of the stand-in servers.
func awaitServer(c *container.Container, name string) int {
	c.Await(name + ": serving as ")
	pid, _ := strconv.Atoi(regexp.MustCompile(name + `: serving as (\d+)`).FindStringSubmatch(c.OutputSoFar())[1])
	return pid
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	recipes := buildRecipes(t)
	scyllaOperator := []string{"/usr/bin/bash", "-euEo", "pipefail", "-c", `exec /mnt/shared/scylla-operator sidecar -- "$@"`, "--", "--developer-mode=1"}

	for _, tc := range []struct {
		name, image string
		command     []string // if not the image's own
		env         []string // what the docs have the user put in the pod
		server      string
		hasCheck    bool
		strayCode   int // after a TERM from inside
		strayReason string
	}{
		{"ScyllaDB", "scylladb", nil, nil, "scylla", false, 70, "unexpected-exit"},
		{"ScyllaDB under its operator", "scylladb", scyllaOperator, nil, "scylla", true, 70, "unexpected-exit"},
		{"Strimzi", "strimzi", []string{"/opt/kafka/kafka_run.sh"}, []string{
			"CANDOR_PRESET=kafka", "CANDOR_READY=exec:/opt/kafka/kafka_readiness.sh", "CANDOR_LIVE=exec:/opt/kafka/kafka_readiness.sh",
		}, "kafka", true, 143, "failed"},
		{"k8ssandra", "k8ssandra", nil, nil, "cassandra", true, 143, "failed"},
		{"FoundationDB", "foundationdb", nil, []string{"CANDOR_ON_EXIT_ZERO=fail"}, "monitor", false, 70, "unexpected-exit"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			image, command := recipes[tc.image], tc.command
			if command == nil {
				command = slices.Concat(image.Entrypoint, image.Cmd)
			}
			boot := func() (*container.Container, int) {
				c := image.start(t, command, tc.env...)
				pid := awaitServer(c, tc.server)
				if tc.hasCheck {
					image.awaitReady(c)
				}
				return c, pid
			}

			c, pid := boot()
			c.Kill("KILL", pid)
			c.RequireEnding(137, "signaled")

			c, pid = boot()
			c.Kill("TERM", pid)
			c.RequireEnding(tc.strayCode, tc.strayReason)

			c, _ = boot()
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.Contains(t, c.Output(), tc.server+": flushed")

			c = image.start(t, []string{"candor", "version"})
			require.Zero(t, c.Wait(), "candor is on the image's PATH")
		})
	}

	t.Run("ScyllaDB's set-up fails", func(t *testing.T) {
		image := recipes["scylladb"]
		image.start(t, image.Entrypoint, "FAIL_SETUP=1").RequireEnding(70, "unexpected-exit")
	})
	t.Run("ScyllaDB's failures have a cause and a count", func(t *testing.T) {
		env := []string{"FAIL_FIRST_START=1", "CANDOR_STATE_DIR=/var/lib/scylla/candor"}
		c := recipes["scylladb"].start(t, scyllaOperator, env...)
		c.RequireEnding(1, "failed")
		require.Regexp(t, "disk is full.*Startup failed", c.Verdict())

		c = recipes["scylladb"].start(t, scyllaOperator, env...)
		c.Kill("KILL", awaitServer(c, "scylla"))
		c.RequireEnding(137, "signaled")
		require.Contains(t, c.Verdict(), "2nd failure in")
	})
	t.Run("another bash in ScyllaDB's image is left alone", func(t *testing.T) {
		c := recipes["scylladb"].start(t, []string{"bash", "-euc", "echo $$"})
		require.Zero(t, c.Wait())
		require.Equal(t, "1\n", c.Output())
	})
}
