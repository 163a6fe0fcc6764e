//go:build servers

package rpc

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestRealSupervisorctl(t *testing.T) {
	supervisorctl := need.Program(t, "supervisorctl", "supervisor")
	dir, backend := t.TempDir(), newFake()
	listener, err := ListenUnix(conf.UnixServer{Path: dir + "/s", Mode: 0o700, UID: -1, GID: -1})
	require.NoError(t, err)
	// The write timeout has passed before any reply; the handler has to replace it.
	server := &http.Server{Handler: &Handler{backend, "4.2.5", conf.Credentials{Username: "u", Password: "p"}}, WriteTimeout: 1}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	require.NoError(t, os.WriteFile(dir+"/c", []byte("[supervisorctl]\nserverurl=unix://%(here)s/s\nusername=u\npassword=p"), 0o600))

	for _, step := range []struct {
		line, output string
		exit         int
		calls        string
	}{
		{"version", "^4.2.5\n$", 0, ""},
		{"pid", "^1\n$", 0, ""},
		{"status", "^bad +FATAL     it <broke>\ndb +STOPPED   Not started\ng:a .*\ng:b .*\n$", 3, ""},
		{"start g:*", "^g:a: started\ng:b: started\n$", 0, "start g:a,start g:b,wait g:a,wait g:b"},
		{"start g:a", `^g:a: ERROR \(already started\)`, 0, ""},
		{"start all", `^db: started\nbad: ERROR \(spawn error\)`, 7, "start db,wait db"},
		{"restart db", "^db: stopped\ndb: started\n$", 0, "stop db,wait db,start db,wait db"},
		{"status db", "^db +RUNNING   pid 42, uptime ", 0, ""},
		{"pid db none", "^42\nNo such process none\n$", 1, ""},
		{"signal hup g:* db", "^g:a: signalled\ng:b: signalled\ndb: signalled\n$", 0, "signal g:a 1,signal g:b 1,signal db 1"},
		{"signal 10 all", "^(.*: signalled\n){3}$", 0, "signal g:a 10,signal g:b 10,signal db 10"},
		{"signal nope db", `bad signal name`, 1, ""},
		{"signal KILL db", `^FAILED: db: operation not permitted`, 1, ""},
		{"stop g:* none:*", `^g:a: stopped\ng:b: stopped\nnone: ERROR \(no such group\)`, 1, "stop g:a,stop g:b,wait g:a,wait g:b"},
		{"stop all", "^db: stopped\n$", 0, "stop db,wait db"},
		{"stop db", `not running`, 0, ""},
		{"avail", supportedHint, 1, ""},
		{"clear db", `^db: ERROR \(failed\)`, 1, ""},
		{"-p wrong start db", "^Server requires authentication\n", 1, ""},
		{"shutdown", "^Shut down\n$", 0, ""},
	} {
		cmd := exec.Command(supervisorctl, append([]string{"-c", dir + "/c"}, strings.Fields(step.line)...)...)
		output, _ := cmd.CombinedOutput()
		assert.Regexp(t, step.output, string(output), step.line)
		assert.Equal(t, step.exit, cmd.ProcessState.ExitCode(), step.line)
		backend.Lock()
		assert.Equal(t, step.calls, strings.Join(backend.calls, ","), step.line)
		backend.calls = nil
		backend.Unlock()
	}
	require.Eventually(t, func() bool { return backend.State() == SupervisorShutdown }, time.Minute, time.Millisecond)
}

func TestListenUnixOwner(t *testing.T) {
	need.Root(t)
	server := conf.UnixServer{Path: filepath.Join(t.TempDir(), "s"), Mode: 0o770, UID: 12, GID: 34}
	listener, err := ListenUnix(server)
	require.NoError(t, err)
	defer listener.Close()
	var stat syscall.Stat_t
	require.NoError(t, syscall.Stat(server.Path, &stat))
	assert.Equal(t, [2]uint32{12, 34}, [2]uint32{stat.Uid, stat.Gid})
}
