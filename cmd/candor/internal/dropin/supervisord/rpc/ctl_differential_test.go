//go:build servers

package rpc_test

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

const config = `[supervisord]
nodaemon=true
logfile=%(here)s/log
pidfile=%(here)s/pid
childlogdir=%(here)s
[unix_http_server]
file=%(here)s/s
username=u
password={SHA}a9993e364706816aba3e25717850c26c9cd0d89d
[rpcinterface:supervisor]
supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
[supervisorctl]
serverurl=unix://%(here)s/s
username=u
password=abc
[group:g]
programs=a,a-name-that-is-longer-than-the-café-column
[program:db]` + idle + `sleep 1000
[program:a]` + idle + `sleep 1000
[program:a-name-that-is-longer-than-the-café-column]` + idle + `sleep 1000
[program:missing]` + idle + `/no/such/file
[program:plain]` + idle + `%(here)s/supervisord.conf
`

const idle = "\nautostart=false\nstartsecs=0\ncommand="

func theirs(args ...string) result {
	cmd := exec.Command("supervisorctl", args...)
	cmd.Env = append(os.Environ(), "PYTHONUTF8=1")
	output, _ := cmd.CombinedOutput()
	return result{string(output), cmd.ProcessState.ExitCode()}
}

// startSupervisord runs the real one as PID 1 of a new namespace.
func startSupervisord(t *testing.T, text string) (file string) {
	supervisord, unshare := need.Program(t, "supervisord", "supervisor"), need.Program(t, "unshare", "util-linux")
	namespace := []string{"--user", "--map-root-user", "--pid", "--kill-child"}
	if exec.Command(unshare, append(namespace, "true")...).Run() != nil {
		need.Skip(t, "user and PID namespaces")
	}
	file = writeConfig(t, text)
	cmd := exec.Command(unshare, append(namespace, supervisord, "-c", file)...)
	cmd.Env = append(os.Environ(), "PYTHONUTF8=1")
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	require.Eventually(t, func() bool { return ours("-c", file, "pid").exit == 0 }, time.Minute, 10*time.Millisecond)
	return file
}

func TestAgreesWithSupervisorctl(t *testing.T) {
	file := startSupervisord(t, config)
	// The original follows "Server requires authentication" with a Python exception.
	noise := regexp.MustCompile(`uptime \S+|error: <class 'xmlrpc.client.ProtocolError'>.*401.*\n`)
	run := func(client func(...string) result, line string) result {
		r := client(append([]string{"-c", file}, strings.Fields(line)...)...)
		r.output = noise.ReplaceAllString(r.output, "")
		return r
	}
	same := func(before, line string) {
		var results []result
		for _, client := range []func(...string) result{theirs, ours} {
			if before != "" {
				run(ours, "stop all")
				run(ours, before)
			}
			r := run(client, line)
			if before != "" { // the server reports processes in the order in which they happened to finish
				r.output = strings.Join(slices.Sorted(strings.Lines(r.output)), "")
			}
			results = append(results, r)
		}
		assert.Equal(t, results[0], results[1], line)
	}
	require.Zero(t, run(ours, "start db g:a").exit)
	for _, line := range []string{
		"status", "status all", "status db", "status g:*", "status g: db", "status none", "status none:* db", "status none plain", "status a",
		"pid", "pid all", "pid db g:a", "pid plain", "pid none", "pid g:*", "version",
		"start db", "start none", "start none:*", "start g:none", "start missing", "start plain", "stop plain", "stop none", "stop none:*",
		"restart none", "restart db", "signal CONT db", "signal 18 all", "signal cont g:*", "signal nope db", "signal nope all",
		"signal CONT plain", "signal CONT none", "signal CONT none:*", "-p wrong status", "--username=x --pass abc stop db",
	} {
		same("", line)
	}
	for _, line := range []string{"start g:*", "start all", "stop g:* db", "stop all", "restart g:*", "restart all"} {
		same("start db g:a", line)
	}
	// After the first line, each client prints its own help.
	for _, line := range []string{"start", "stop", "restart", "signal HUP", "version x", "shutdown x"} {
		want := run(theirs, line)
		first, _, _ := strings.Cut(want.output, "\n")
		assert.Equal(t, result{first + "\n", want.exit}, run(ours, line), line)
	}
	assert.Equal(t, result{"Shut down\n", 0}, run(ours, "shutdown"))
}

func TestAgreesOnAProgramThatDiesAtOnce(t *testing.T) {
	file := startSupervisord(t, config+"[program:crash]\ncommand=false\nstartsecs=1000\nstartretries=0\nautostart=false\n")
	got := ours("-c", file, "start", "crash")
	assert.Equal(t, result{"crash: ERROR (spawn error)\n", 7}, got)
	require.Eventually(t, func() bool { return ours("-c", file, "status", "crash").exit == 3 }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, theirs("-c", file, "start", "crash"), got)
}

func TestAgreesWithNoServer(t *testing.T) {
	need.Program(t, "supervisorctl", "supervisor")
	file, stale := writeConfig(t, config), t.TempDir()+"/stale"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: stale})
	require.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	require.NoError(t, listener.Close())
	for _, options := range [][]string{{"-c", file}, {"-c", file, "-s", "unix://" + stale}} {
		for _, action := range []string{"status", "restart db", "shutdown"} {
			args := append(slices.Clone(options), action)
			assert.Equal(t, theirs(args...), ours(args...), args)
		}
	}
}
