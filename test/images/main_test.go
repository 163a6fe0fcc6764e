//go:build slow

// Package images starts real RabbitMQ, OpenSearch, Elasticsearch and ClickHouse as their images do, under a candor with no flags.
package images

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

// image is a server behind an entry point. All its containers share the data, and a volume at /var/lib/candor.
type image struct {
	*servers.Server
	command []string
	process string // a pattern for the command line of the server's process
	wrapped bool   // the server is not candor's child, so an old kernel hides its exit status
}

// newImage puts a server behind an entry point that drops root, and behind these wrappers.
func newImage(t *testing.T, s *servers.Server, process string, wrappers ...string) image {
	entryPoint := container.Write(t, s.Beside("docker-entrypoint.sh"), "#!/bin/sh\nexec gosu "+s.User+` "$@"`+"\n")
	require.NoError(t, os.MkdirAll(s.Beside("lib/candor"), 0o755))
	return image{s, slices.Concat(wrappers, []string{entryPoint}, s.Args), process, len(wrappers) > 0 || s.Preset == "rabbitmq"}
}

type node struct {
	*container.Container
	t     *testing.T
	image image
}

// start runs the image, after the shell commands in setup.
func (i image) start(t *testing.T, setup string, flags ...string) node {
	t.Helper()
	setup = fmt.Sprintf("mount --bind %s /var/lib\n%s\n", i.Beside("lib"), setup)
	for _, variable := range i.Env {
		if strings.HasPrefix(variable, "PATH=") {
			variable += ":$PATH" // where candor is
		}
		setup += "export " + variable + "\n"
	}
	args := slices.Concat([]string{"candor"}, flags, []string{"--"}, i.command)
	return node{container.Start(t, container.Spec{Network: i.Network, Setup: setup, Args: args}), t, i}
}

func (i image) startReady(t *testing.T, setup string) node {
	t.Helper()
	n := i.start(t, setup)
	n.AwaitReady()
	require.True(t, i.Serving())
	return n
}

func (n node) signalServer(signal string) {
	n.t.Helper()
	n.Kill(signal, n.PIDLike(n.image.process))
}

func (n node) awaitFailing(probe string) {
	n.t.Helper()
	n.Until("a failing probe: "+probe, func() bool {
		_, code := n.Exec("candor", "probe", probe)
		return code == 1
	})
}

// requireFailure is for a server that exits with code, or is killed, for this cause.
func (n node) requireFailure(code int, reason, cause string) {
	n.t.Helper()
	n.t.Log(n.Verdict())
	if n.image.wrapped && container.OldKernel() && (n.Wait() != code || !strings.HasPrefix(n.Verdict(), "candor: "+reason+": ")) {
		n.RequireWrappedFailure(code, reason)
		reason = "failed"
	} else {
		n.RequireEnding(code, reason)
	}
	n.RequireRecorded(n.image.Beside("lib/candor"), reason, cause)
}

// onFullDisk is a set-up that gives one container its own copy of the data, on a file system with no room.
func (i image) onFullDisk() string {
	return fmt.Sprintf("cd %[1]s; mount -t tmpfs -o size=64m full %[1]s; cp -a . %[1]s; cd /; cat /dev/zero >%[1]s/filler || :", i.Dir)
}

// editSettings changes one of the server's files until the test ends.
func (i image) editSettings(t *testing.T, file, old, replacement string) {
	before := container.Read(i.Beside(file))
	require.Contains(t, before, old)
	container.Write(t, i.Beside(file), strings.Replace(before, old, replacement, 1))
	t.Cleanup(func() { container.Write(t, i.Beside(file), before) })
}

// runCommonCases takes an image through what is the same for every server. After a stray SIGTERM, it ends with this code and reason.
func (i image) runCommonCases(t *testing.T, codeAfterTerm int, reasonAfterTerm string) {
	require.True(t, t.Run("start, freeze and stop", func(t *testing.T) {
		n := i.startReady(t, "")
		n.Await("inferred the preset " + i.Preset)
		n.signalServer("STOP")
		n.awaitFailing("ready")
		if i.Preset != "rabbitmq" { // which has no live check
			n.awaitFailing("live")
		}
		n.signalServer("CONT")
		n.AwaitReady()
		n.Stop()
		n.RequireEnding(0, "stopped")
		require.True(t, i.Clean(n.Output()))
	}))
	t.Run("stray TERM", func(t *testing.T) {
		n := i.startReady(t, "")
		n.signalServer("TERM")
		n.requireFailure(codeAfterTerm, reasonAfterTerm, "")
	})
	t.Run("kill -9", func(t *testing.T) {
		n := i.startReady(t, "")
		n.signalServer("KILL")
		n.requireFailure(137, "signaled", "")
		require.False(t, i.Clean(n.Output()))
	})
}
