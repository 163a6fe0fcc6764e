//go:build dist

// Package dist tests candor as it reaches users: archives, images and go install.
package dist

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

const version = "v0.0.1-test"

func TestMain(m *testing.M) { container.Main(m) }

// shell runs a script in dir, and returns its stdout.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", script, output, &stderr)
	return strings.TrimSpace(string(output))
}

// export copies the project's tracked files to a new directory.
func export(t *testing.T) string {
	dir := t.TempDir()
	shell(t, "../..", `git ls-files -z | tar --null --ignore-failed-read -cT - | tar -xC "$TO"`, "TO="+dir)
	return dir
}

// doesTheMainJob has a candor, as PID 1, pass a stop on, tell it from a kill, and reap an orphan.
func doesTheMainJob(t *testing.T, candor ...string) {
	t.Helper()
	spec := container.Spec{Args: slices.Concat(candor, []string{"--", container.Bin("db"), "0", "143"})}
	stopped := container.Start(t, spec)
	stopped.AwaitDB()
	stopped.Stop()
	stopped.RequireEnding(0, "stopped")
	require.Contains(t, stopped.Output(), "flushed")

	killed := container.Start(t, spec)
	killed.Kill("TERM", killed.AwaitDB())
	killed.RequireEnding(143, "failed")

	// An orphan stays in /proc until it is reaped. The subshell that starts this one never waits for it.
	gate := container.NewGate(t)
	script := fmt.Sprintf(`orphan=$( (%s) >/dev/null & echo $! ); touch %s; while [ -e /proc/$orphan ]; do sleep 0.02; done; exit 7`, gate.Wait(), gate.Path)
	container.Start(t, container.Spec{Args: slices.Concat(candor, []string{"--", "sh", "-c", script})}).RequireEnding(7, "failed")
}

func TestSignalsArriveOnArm64(t *testing.T) {
	t.Parallel()
	emulator, binary := need.Program(t, "qemu-aarch64", "qemu-user"), filepath.Join(container.DiskDir(t), "signals.test")
	shell(t, "../..", `GOARCH=arm64 go test -c -o "$BINARY" ./signals; go test -count=1 ./signals`,
		"BINARY="+binary, "SIGNALS_TEST_EMULATED="+emulator+" "+binary)
}

func TestGoInstallFromGit(t *testing.T) {
	t.Parallel()
	repository, work := export(t), container.Dir(t)
	shell(t, repository, "git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm test; git tag "+version+
		"; git tag kubernetes/"+version)
	// Libraries come from this machine's module cache, and the test's version stays out of it.
	libraries := shell(t, "../..", "go mod download; go -C kubernetes mod download; go env GOMODCACHE")
	shell(t, work, `for program in cmd/candor kubernetes/cmd/kubectl-candor; do go install -trimpath "github.com/candor-init/candor/$program@`+version+`"; done`,
		"GOBIN="+work, "GOMODCACHE="+work+"/modules", "GOFLAGS=-modcacherw", "CGO_ENABLED=0",
		"GOPROXY=file://"+libraries+"/cache/download", "GONOPROXY=github.com/candor-init", "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/candor-init/candor")
	require.Equal(t, "candor version "+version, shell(t, work, "./candor version"))
	doesTheMainJob(t, work+"/candor")
	requireInjects(t, work+"/kubectl-candor", "candor:dev")
}

// requireInjects runs a kubectl-candor outside the checkout, and checks its version and the image that it injects by default.
func requireInjects(t *testing.T, program, image string) {
	t.Helper()
	require.Equal(t, "kubectl candor version "+version, shell(t, "/", program+" --version"))
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db"},
		"spec": {"containers": [{"name": "db", "image": "redis", "command": ["redis-server"]}]}}`
	var injected struct {
		Spec struct {
			InitContainers []struct{ Image string } `yaml:"initContainers"`
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(shell(t, "/", program+` inject -f - <<<"$POD"`, "POD="+pod, "KUBECONFIG=/dev/null")), &injected))
	require.Equal(t, []struct{ Image string }{{image}}, injected.Spec.InitContainers)
}

func TestExampleImage(t *testing.T) {
	t.Parallel()
	b := newBuilder(t)
	need.Program(t, "busybox", "busybox-static")
	bases, err := filepath.Abs("testdata/bases")
	require.NoError(t, err)
	b.run("/", bases+" "+servers.PostgresBin(t))
	// The stand-in for the Go image borrows this machine's toolchain and caches.
	b.run(export(t), `go mod download
		buildah bud --isolation chroot --pull-never --format docker -f Dockerfile.example -t example \
			--build-arg GO_IMAGE=go-stand-in --build-arg POSTGRES_IMAGE=postgres-stand-in \
			-v "$(go env GOROOT):/usr/local/go:ro" -v "$(go env GOMODCACHE):/modules:ro" -v "$(go env GOCACHE):/cache" .`)

	var image struct {
		Docker struct {
			Config struct {
				Entrypoint, Cmd, Env []string
				Healthcheck          struct{ Test []string }
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(b.run("/", "buildah inspect --type image example")), &image))
	config, root, port := image.Docker.Config, b.mount("example"), container.Port()
	inImage := append([]string{"chroot", root, "env"}, append(config.Env, "PGPORT="+port, "CANDOR_DB_ADDRESS=:"+port)...)
	run := func(args ...[]string) (line []string) {
		for _, part := range append([][]string{inImage}, args...) {
			line = append(line, part...)
		}
		return line
	}
	boot := func() *container.Container {
		c := container.Start(t, container.Spec{
			Setup: fmt.Sprintf("mount --rbind /dev %[1]s/dev; mount --bind /proc %[1]s/proc", root), Args: run(config.Entrypoint, config.Cmd),
		})
		c.Until("the HEALTHCHECK passing", func() bool {
			_, code := c.Exec(run(config.Healthcheck.Test[1:])...)
			return code == 0
		})
		return c
	}

	crashed := boot()
	var postmaster int
	_, err = fmt.Sscan(shell(t, root, "head -1 data/postmaster.pid"), &postmaster)
	require.NoError(t, err)
	crashed.Kill("KILL", postmaster)
	crashed.RequireEnding(137, "signaled")

	next := boot()
	why, _ := next.Exec(run([]string{"candor", "why"})...)
	require.Contains(t, why, "postgres was killed by SIGKILL")
	next.Stop()
	next.RequireEnding(0, "stopped")
	require.Contains(t, next.Output(), "database system is shut down")
}

func TestWorkflows(t *testing.T) {
	shell(t, "../..", need.Program(t, "actionlint", "github.com/rhysd/actionlint")+" .github/workflows/*.yml")
	require.Empty(t, shell(t, "../..", `grep -h uses: .github/workflows/*.yml | sed -E '\|uses: \./|d; /@[0-9a-f]{40} /d'`),
		"a tag can be moved, so name each action by its commit")
}

// builder is buildah with a store of its own.
type builder struct {
	t    *testing.T
	conf string
}

func newBuilder(t *testing.T) builder {
	need.Root(t)
	need.Program(t, "buildah", "buildah")
	dir := container.Dir(t)
	conf := fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = \"%[1]s/graph\"\nrunroot = \"%[1]s/run\"\n", dir)
	require.NoError(t, os.WriteFile(dir+"/storage.conf", []byte(conf), 0o644))
	return builder{t, dir + "/storage.conf"}
}

func (b builder) run(dir, script string, env ...string) string {
	b.t.Helper()
	return shell(b.t, dir, script, append(env, "CONTAINERS_STORAGE_CONF="+b.conf)...)
}

// mount returns the root directory of a new container of an image.
func (b builder) mount(image string) string {
	return b.run("/", `buildah mount "$(buildah from --pull-never `+image+`)"`)
}
