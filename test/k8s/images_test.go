//go:build k8s

package k8s

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
)

const (
	dbImage          = "db:dev"
	supervisordImage = "supervisord:dev"
	imageUser        = "65534:65534" // of candor's own images
	searchPath       = "PATH=/usr/local/bin:/usr/bin:/bin"
)

// candorBinary is the one in CANDOR_TEST_BINARY, or else a fresh build.
func candorBinary(t testing.TB) string {
	binary := os.Getenv("CANDOR_TEST_BINARY")
	if binary == "" {
		return kubenode.Build(t, "github.com/candor-init/candor/cmd/candor")
	}
	require.FileExists(t, binary, "CANDOR_TEST_BINARY must be an absolute path")
	return binary
}

var dbEnv = []string{searchPath, "DB_IN_GUEST=1"}

// dbLayers returns the layers of dbImage.
func dbLayers(t testing.TB, binary string) (base, db, candor kubenode.Tree) {
	base, db, candor = kubenode.Busybox(t), kubenode.NewTree(t), kubenode.NewTree(t)
	db.Program("/usr/bin/db", kubenode.Build(t, "./db"))
	candor.Copy("/usr/local/bin/candor", binary)
	candor.Symlink("/opt/drop-in/tini", "/usr/local/bin/candor")
	return base, db, candor
}

// newSmallDisk has only dbImage, since a node loads every image as it boots.
func newSmallDisk(t testing.TB) *kubenode.Disk {
	base, db, candor := dbLayers(t, candorBinary(t))
	return kubenode.NewDisk(t, kubenode.Image{Name: dbImage, Layers: []kubenode.Tree{base, db, candor}, Env: dbEnv})
}

func newDisk(t testing.TB) *kubenode.Disk {
	binary, scratch := candorBinary(t), kubenode.NewTree(t)
	scratch.Copy("/candor", binary)
	base, db, candor := dbLayers(t, binary)
	base.Program("/usr/bin/tini", need.Program(t, "tini-static", "tini"))
	db.Program("/usr/bin/redis-server", need.Program(t, "redis-server", "redis-server"))

	official := postgresImage(t, base)
	return kubenode.NewDisk(t, append(operatorImages(t, base), official, exampleImage(official, candor), prometheusImage(t, base),
		kubenode.Image{Name: "candor:dev", Layers: []kubenode.Tree{scratch}, Entrypoint: []string{"/candor"}, User: imageUser},
		kubenode.Image{Name: dbImage, Layers: []kubenode.Tree{base, db, candor}, Env: dbEnv},
		kubenode.Image{Name: supervisordImage, Layers: []kubenode.Tree{base, db, supervisordLayer(t)}, Env: dbEnv})...)
}

func supervisordLayer(t testing.TB) kubenode.Tree {
	need.Program(t, "supervisord", "supervisor")
	python, err := filepath.EvalSymlinks("/usr/bin/python3")
	require.NoError(t, err)

	layer := kubenode.NewTree(t)
	layer.Program("/usr/bin/python3", python)
	layer.Mirror("/usr/lib/"+filepath.Base(python), "test")
	layer.Mirror("/usr/lib/python3/dist-packages/supervisor", "tests")
	layer.Mirror("/usr/lib/python3/dist-packages/pkg_resources", "tests")
	layer.Write("/usr/bin/supervisord", "#!/usr/bin/python3\nfrom supervisor.supervisord import main\nmain()\n")
	layer.Copy("/etc/supervisord.conf", "testdata/supervisord.conf")
	return layer
}

// emptyCluster is a tar file of initdb's work, which would take a minute under emulation.
func emptyCluster(t testing.TB, initdb string) string {
	dir, err := os.MkdirTemp("", "cluster") // t.TempDir's parent is closed to other users
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	cmd := exec.Command(initdb, "--no-sync", "--no-locale", "--wal-segsize", "1", "--username", "postgres",
		"--auth-local", "trust", "--auth-host", "scram-sha-256", dir)
	cmd.Dir, cmd.Env = dir, []string{"TZ=UTC"}
	if os.Geteuid() == 0 {
		const nobody = 65534
		require.NoError(t, os.Chown(dir, nobody, nobody))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	kubenode.Output(t, cmd)
	return kubenode.Output(t, exec.Command("tar", "-C", dir, "-cf", "-", "."))
}

// redisImage stands for the official image, whose entry point takes the server's options in place of a command.
func redisImage(t testing.TB, base kubenode.Tree) kubenode.Image {
	layer := kubenode.NewTree(t)
	layer.Program("/usr/bin/redis-server", need.Program(t, "redis-server", "redis-server"))
	layer.Write("/usr/local/bin/docker-entrypoint.sh", "#!/bin/sh\ncase $1 in -*) set -- redis-server \"$@\"; esac\nexec \"$@\"\n")
	return kubenode.Image{
		Name: "redis:7", Layers: []kubenode.Tree{base, layer}, Env: []string{searchPath, "REDIS_VERSION=7"},
		Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"redis-server"},
	}
}

// exampleImage stands for what Dockerfile.example makes of the official image.
func exampleImage(official kubenode.Image, candor kubenode.Tree) kubenode.Image {
	example := official
	example.Name, example.Layers = "candor-postgres:dev", append(slices.Clone(official.Layers), candor)
	example.Entrypoint = []string{"candor", "--", "docker-entrypoint.sh"}
	return example
}

// postgresImage stands for the official image.
func postgresImage(t testing.TB, base kubenode.Tree) kubenode.Image {
	initdb, err := filepath.EvalSymlinks(need.Program(t, "initdb", "postgresql", "/usr/lib/postgresql/*/bin"))
	require.NoError(t, err)
	bin := filepath.Dir(initdb)
	home := filepath.Dir(bin)

	layer := kubenode.NewTree(t)
	for _, file := range []string{"postgres", "pg_ctl", "pg_isready", "psql"} {
		layer.Program(bin+"/"+file, bin+"/"+file)
	}
	layer.Dir(home + "/lib")
	layer.Mirror("/usr/share/postgresql/" + filepath.Base(home) + "/timezonesets")
	layer.Write("/empty-cluster.tar", emptyCluster(t, initdb))
	layer.Dir("/var/run/postgresql")
	layer.Copy("/usr/share/zoneinfo/UTC", "/usr/share/zoneinfo/UTC")
	layer.Copy("/usr/local/bin/docker-entrypoint.sh", "testdata/docker-entrypoint.sh")
	layer.Write("/etc/passwd", "root:x:0:0::/:/bin/sh\npostgres:x:999:999::/var/lib/postgresql:/bin/sh\n")
	return kubenode.Image{
		Name: "postgres:17", Layers: []kubenode.Tree{base, layer}, Env: []string{searchPath + ":" + bin},
		Entrypoint: []string{"docker-entrypoint.sh"}, Cmd: []string{"postgres"}, StopSignal: "SIGINT",
	}
}
