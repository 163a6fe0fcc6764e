//go:build slow

// Package jvm takes real Kafka and Cassandra through their endings under their presets.
package jvm

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

// node is one container of a server. All of a server's containers share one history.
type node struct {
	*container.Container
	t      *testing.T
	server *servers.Server
	listen string
}

// start runs a server under its preset, after the shell commands in setup.
func start(t *testing.T, s *servers.Server, setup string, flags ...string) node {
	t.Helper()
	listen := container.Address()
	// A JVM on a busy machine may be slow to answer, and to run nodetool.
	patient := []string{"--listen", listen, "--state-dir", s.Beside("state"), "--check-timeout", "1h", "--pre-stop-timeout", "1h"}
	return node{container.Start(t, container.Spec{
		Network: s.Network,
		Setup:   "PATH=" + s.Beside("") + ":$PATH\n" + setup,
		Args:    slices.Concat([]string{"candor"}, s.Flags(), patient, flags, []string{"--"}, s.Args),
	}), t, s, listen}
}

func (n node) passes(route string) node {
	n.t.Helper()
	n.AwaitRoute(n.listen, route, http.StatusOK)
	return n
}

func (n node) fails(route string) {
	n.t.Helper()
	n.AwaitRoute(n.listen, route, http.StatusServiceUnavailable)
}

func (n node) signalJVM(signal string) {
	n.t.Helper()
	n.Kill(signal, n.PIDOf("java"))
}

// quickChecks are flags for a run that freezes. Since they may time out at any time, its ending must not depend on them.
var quickChecks = []string{"--check-interval", "100ms", "--check-timeout", "1s"}

// freezeAndThaw requires the probes to follow.
func (n node) freezeAndThaw() {
	n.t.Helper()
	n.signalJVM("STOP")
	n.fails("/livez")
	n.fails("/readyz")
	n.signalJVM("CONT")
	n.passes("/readyz").passes("/livez")
}

// requireEnding also checks the cause that the history has for it.
func (n node) requireEnding(code int, reason, cause string) {
	n.t.Helper()
	n.RequireEnding(code, reason)
	n.t.Log(n.Verdict())
	n.RequireRecorded(n.server.Beside("state"), reason, cause)
}

// onSmallDisks is a set-up that gives one container its own copy of each directory, on a file system that fill can fill.
func onSmallDisks(dirs ...string) (setup string) {
	for _, dir := range dirs {
		setup += fmt.Sprintf("cd %[1]s; mount -t tmpfs -o size=64m small %[1]s; cp -r . %[1]s; cd /\n", dir)
	}
	return setup
}

// fill uses up a small disk. The server may notice, and end the container, before dd does.
func (n node) fill(dir string) { n.Exec("dd", "if=/dev/zero", "of="+dir+"/filler", "bs=4k") }

// addSetting appends a line to one of the server's files until the test ends.
func addSetting(t *testing.T, s *servers.Server, file, line string) {
	before, err := os.ReadFile(s.Beside(file))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.Beside(file), []byte(string(before)+line+"\n"), 0o644))
	t.Cleanup(func() { require.NoError(t, os.WriteFile(s.Beside(file), before, 0o644)) })
}
