//go:build dist

// Package dist tests candor as it reaches users: archives, images and go install.
package dist

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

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

// doesTheMainJob has a candor, as PID 1, tell a stop from a kill.
func doesTheMainJob(t *testing.T, candor ...string) {
	t.Helper()
	spec := container.Spec{Args: append(candor, "--", container.Bin("db"), "0", "143")}
	stopped := container.Start(t, spec)
	stopped.AwaitDB()
	stopped.Stop()
	stopped.RequireEnding(0, "stopped")

	killed := container.Start(t, spec)
	killed.Kill("TERM", killed.AwaitDB())
	killed.RequireEnding(143, "failed")
}

func TestDist(t *testing.T) {
	t.Parallel()
	source, other := export(t), export(t)
	shell(t, source, "make dist VERSION="+version)
	dist := filepath.Join(source, "dist")
	shell(t, dist, "sha256sum --check SHA256SUMS")
	unpack := func(arch string) string {
		dir := container.Dir(t)
		shell(t, dir, `tar -xzf "$DIST/candor-linux-`+arch+`.tar.gz"`, "DIST="+dist)
		return filepath.Join(dir, "candor")
	}

	t.Run("is reproducible", func(t *testing.T) {
		shell(t, other, "umask 077; make dist VERSION="+version)
		require.Equal(t, shell(t, dist, "cat SHA256SUMS"), shell(t, other, "cat dist/SHA256SUMS"))
	})
	t.Run("archive", func(t *testing.T) {
		candor := unpack(runtime.GOARCH)
		require.Equal(t, "candor version "+version, shell(t, "/", candor+" version"))
		doesTheMainJob(t, candor)
		info, err := os.Stat(candor)
		require.NoError(t, err)
		require.LessOrEqual(t, info.Size(), int64(12.5*(1<<20)))
	})
	t.Run("arm64 under qemu-user", func(t *testing.T) {
		doesTheMainJob(t, need.Program(t, "qemu-aarch64", "qemu-user"), unpack("arm64"))
	})
	t.Run("image for COPY --from", func(t *testing.T) {
		b := newBuilder(t)
		b.run(dist, "buildah pull docker-archive:candor-image-"+runtime.GOARCH+".tar")
		b.run(t.TempDir(), `printf 'FROM scratch\nCOPY --from=candor:dev /candor /usr/bin/candor\n' >Dockerfile
			buildah bud --isolation chroot --pull-never -t user .`)
		doesTheMainJob(t, b.mount("user")+"/usr/bin/candor")
	})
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
	shell(t, repository, "git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm test; git tag "+version)
	// Libraries come from this machine's module cache, and the test's version stays out of it.
	libraries := shell(t, "../..", "go mod download; go env GOMODCACHE")
	shell(t, work, "go install -trimpath github.com/candor-init/candor/cmd/candor@"+version,
		"GOBIN="+work, "GOMODCACHE="+work+"/modules", "GOFLAGS=-modcacherw", "CGO_ENABLED=0",
		"GOPROXY=file://"+libraries+"/cache/download", "GONOPROXY=github.com/candor-init", "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/candor-init/candor")
	require.Equal(t, "candor version "+version, shell(t, work, "./candor version"))
	doesTheMainJob(t, work+"/candor")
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

func TestReleaseWorkflow(t *testing.T) {
	shell(t, "../..", need.Program(t, "actionlint", "github.com/rhysd/actionlint")+" .github/workflows/*.yml")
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

func (b builder) run(dir, script string) string {
	b.t.Helper()
	return shell(b.t, dir, script, "CONTAINERS_STORAGE_CONF="+b.conf)
}

// mount returns the root directory of a new container of an image.
func (b builder) mount(image string) string {
	return b.run("/", `buildah mount "$(buildah from --pull-never `+image+`)"`)
}
