package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

type fakeBackend struct {
	Backend // the verbs that it lacks are tested on the real binary
	sync.Mutex
	processes []ProcessInfo
	calls     []string
	down      chan struct{}
}

func newFake() *fakeBackend {
	id := func(group, name string) conf.ProcessID { return conf.ProcessID{Group: group, Name: name} }
	return &fakeBackend{down: make(chan struct{}), processes: []ProcessInfo{
		{ProcessID: id("g", "a")}, {ProcessID: id("g", "b")}, {ProcessID: id("db", "db")},
		{ProcessID: id("bad", "bad"), State: Fatal, SpawnError: "it <broke>"},
	}}
}

func (f *fakeBackend) record(call string) {
	f.Lock()
	defer f.Unlock()
	f.calls = append(f.calls, call)
}

func (f *fakeBackend) change(verb string, id conf.ProcessID, state ProcessState, pid int) (Wait, error) {
	f.record(verb + " " + id.FullName())
	f.Lock()
	defer f.Unlock()
	p := &f.processes[slices.IndexFunc(f.processes, func(p ProcessInfo) bool { return p.ProcessID == id })]
	p.State, p.PID = state, pid
	return func(context.Context) error { f.record("wait " + id.FullName()); return nil }, nil
}

func (f *fakeBackend) Processes() []ProcessInfo {
	f.Lock()
	defer f.Unlock()
	return slices.Clone(f.processes)
}

func (f *fakeBackend) StartProcess(id conf.ProcessID) (Wait, error) {
	if id.Name == "bad" {
		return func(context.Context) error { return errors.New("it broke") }, nil
	}
	return f.change("start", id, Running, 42)
}

func (f *fakeBackend) StopProcess(id conf.ProcessID) (Wait, error) {
	return f.change("stop", id, Stopped, 0)
}

func (f *fakeBackend) SignalProcess(id conf.ProcessID, sig syscall.Signal) error {
	if sig == syscall.SIGKILL {
		return syscall.EPERM
	}
	f.record(fmt.Sprintf("signal %s %d", id.FullName(), sig))
	return nil
}

func (f *fakeBackend) Shutdown() { close(f.down) }
func (f *fakeBackend) PID() int  { return 1 }

func (f *fakeBackend) State() SupervisorState {
	select {
	case <-f.down:
		return SupervisorShutdown
	default:
		return SupervisorRunning
	}
}

func post(h *Handler, body string, login ...string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/RPC2", strings.NewReader(body))
	if login != nil {
		r.SetBasicAuth(login[0], login[1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestCalls(t *testing.T) {
	backend := newFake()
	call := func(method string, params ...value) FaultCode {
		_, err := decodeResponse(post(&Handler{Backend: backend}, string(encodeCall("supervisor."+method, params...))).Body.Bytes())
		if f, ok := errors.AsType[*fault](err); ok {
			return f.code
		}
		require.NoError(t, err)
		return Success
	}
	assert.Equal(t, Success, call("startProcess", stringValue("db"), value{kind: kindBool}))
	assert.Equal(t, IncorrectParameters, call("stopProcess"))
	assert.Equal(t, IncorrectParameters, call("stopProcess", stringValue("db"), stringValue("no")))
	assert.Equal(t, IncorrectParameters, call("signalProcess", stringValue("db")))
	assert.Equal(t, IncorrectParameters, call("shutdown", stringValue("db")))
	assert.Equal(t, IncorrectParameters, call("addProcessGroup"))
	assert.Equal(t, IncorrectParameters, call("restart", stringValue("db")))
	assert.Equal(t, IncorrectParameters, call("readProcessStdoutLog"))
	assert.Equal(t, BadName, call("stopProcess", stringValue("")))
	assert.Equal(t, BadName, call("getProcessInfo", stringValue("g:*")))
	assert.Equal(t, Success, call("shutdown"))
	assert.Equal(t, ShutdownState, call("shutdown"))
	assert.Equal(t, ShutdownState, call("reloadConfig"))
	assert.Equal(t, ShutdownState, call("startAllProcesses"))
	assert.Equal(t, []string{"start db"}, backend.calls)
}

func TestPasswords(t *testing.T) {
	const hash = "{SHA}a9993e364706816aba3e25717850c26c9cd0d89d" // of abc
	body := string(encodeCall("supervisor.getPID"))
	for _, stored := range []string{"abc", hash} {
		h := &Handler{Backend: newFake(), Credentials: conf.Credentials{Username: "u", Password: stored}}
		assert.Equal(t, http.StatusOK, post(h, body, "u", "abc").Code)
		for _, login := range [][]string{nil, {"u", ""}, {"v", "abc"}, {"u", "abcd"}, {"u", hash}, {"u", hash[5:]}} {
			assert.Equal(t, http.StatusUnauthorized, post(h, body, login...).Code, login)
		}
	}
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		callWith(strings.Repeat("x", maxRequestSize)): "413 .*larger than 64 KiB",
		strings.Repeat("<a>", 10_000):                 "400 .*32 elements deep",
		"<!DOCTYPE a>" + callWith(""):                 "400 .*DOCTYPE",
		"":                                            "400 .*not XML-RPC",
	} {
		w := post(&Handler{}, body)
		assert.Regexp(t, want, fmt.Sprint(w.Code, " ", w.Body))
	}
}

func TestDescription(t *testing.T) {
	then := time.Date(2030, 3, 4, 15, 6, 0, 0, time.UTC)
	p := ProcessInfo{State: Running, PID: 7, StartedAt: then, StoppedAt: then}
	for up, want := range map[time.Duration]string{
		-time.Hour: "0:00:00", 3723 * time.Second: "1:02:03", 24 * time.Hour: "1 day, 0:00:00", 59 * time.Hour: "2 days, 11:00:00",
	} {
		assert.Equal(t, "pid 7, uptime "+want, p.description(then.Add(up)))
	}
	p.State = Exited
	assert.Equal(t, "Mar 04 03:06 PM", p.description(then))
}

func TestListenUnix(t *testing.T) {
	server := conf.UnixServer{Path: filepath.Join(t.TempDir(), "s"), Mode: 0o760, UID: -1, GID: -1}
	require.NoError(t, os.WriteFile(server.Path, []byte("data"), 0o600))
	_, err := ListenUnix(server)
	require.ErrorContains(t, err, "not a socket")

	require.NoError(t, os.Truncate(server.Path, 0))
	first, err := ListenUnix(server)
	require.NoError(t, err)
	info, err := os.Stat(server.Path)
	require.NoError(t, err)
	assert.Equal(t, os.ModeSocket|0o760, info.Mode())
	_, err = ListenUnix(server)
	require.ErrorContains(t, err, "another server")

	first.(*net.UnixListener).SetUnlinkOnClose(false)
	require.NoError(t, first.Close())
	second, err := ListenUnix(server)
	require.NoError(t, err)
	require.NoError(t, second.Close())
	assert.NoFileExists(t, server.Path)
}

func TestListenInet(t *testing.T) {
	listener, err := ListenInet(conf.InetServer{Host: "127.0.0.1"})
	require.NoError(t, err)
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	assert.Equal(t, "127.0.0.1", address.IP.String())
	_, err = ListenInet(conf.InetServer{Host: "127.0.0.1", Port: address.Port})
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
}
