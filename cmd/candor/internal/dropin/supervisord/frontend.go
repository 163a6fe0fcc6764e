package supervisord

import (
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// logGrace is how long the end of a log file may wait for its disk.
const logGrace = 5 * time.Second

// frontend is what lives beside the programs.
type frontend struct {
	request request
	first   *Plan // whose [supervisord] and server sections hold until the end
	latest  configuration

	controls model.Controls
	servers  []server
	logs     logs
	mainLog  mainLog
	mainPump *sharedPump // nil unless the main log goes to a file
	hub      *eventHub
	runner   background.Runner
	started  bool
	// stdin is every program's input. It never ends while stdinHolder is open, since a server with a console exits when it does.
	stdin, stdinHolder *os.File
	// readingForHUP keeps a storm of HUPs from reading the files many times at once.
	readingForHUP atomic.Bool

	// The loop takes this mutex, so nothing that may block is done under it.
	mutex       sync.Mutex
	active      []*activeProcess // in start order
	byName      map[string]*activeProcess
	serverState rpc.ServerState
}

type server struct {
	net.Listener
	credentials *conf.Credentials
}

// open does all that supervisord refuses to start without, so that a failure has its exit code.
func open(r request, plan *Plan) (*frontend, error) {
	daemon := plan.file.Daemon
	f := &frontend{request: r, first: plan, byName: map[string]*activeProcess{}, serverState: rpc.ServerRunning}
	f.latest.plan, f.latest.main = plan, plan.main
	f.runner.OnPanic = func(fault any) { f.warn(fmt.Errorf("internal error, please report it: %v %s", fault, debug.Stack())) }
	f.logs.warn, f.logs.pumps = f.warn, map[string]*sharedPump{}
	f.hub = newEventHub(daemon.Identifier, f.warn, f.runner)
	err := raiseFileLimit(uint64(daemon.MinFDs))
	if err == nil {
		f.stdin, f.stdinHolder, err = os.Pipe()
	}
	if err == nil {
		err = f.listen()
	}
	if err != nil {
		f.closeServers()
		return nil, err
	}
	plan.Config.Frontend, plan.Config.Warnings = f, slices.Concat(plan.Ignored, plan.Config.Warnings)
	if !daemon.NoDaemon && !r.detached {
		plan.Config.Warnings = append(plan.Config.Warnings, "nodaemon is off, but candor stays in the foreground, or the container would end at once; set nodaemon=true")
	}
	return f, nil
}

func (f *frontend) listen() error {
	for _, s := range f.first.file.UnixServers {
		if u := f.first.file.Daemon.User; u != nil && s.UID == -1 && os.Geteuid() != u.UID {
			s.UID, s.GID = u.UID, u.GID // as if it were created after the change of user
		}
		listener, err := rpc.ListenUnix(s)
		if err != nil {
			return err
		}
		f.servers = append(f.servers, server{listener, s.Credentials})
	}
	for _, s := range f.first.file.InetServers {
		listener, err := rpc.ListenInet(s)
		if err != nil {
			return err
		}
		f.servers = append(f.servers, server{listener, s.Credentials})
	}
	return nil
}

func (f *frontend) closeServers() {
	for _, s := range f.servers {
		_ = s.Close()
	}
}

// Start comes after candor has joined an outer one, which may take root.
func (f *frontend) Start(controls model.Controls) error {
	f.controls = controls
	daemon := f.first.file.Daemon
	if err := become(daemon.User); err != nil {
		return err
	}
	if f.request.detached && daemon.Umask != nil {
		syscall.Umask(int(*daemon.Umask))
	}
	if daemon.LogGiven && daemon.Log.To == conf.ToFile {
		f.mainPump = f.logs.share(daemon.Log)
	}
	if f.mainPump != nil {
		f.mainLog.copyTo(f.mainPump.Input())
	}
	for i, program := range f.activateAll(f.first) {
		f.first.Config.Programs[i].Traits.Streams = program.Traits.Streams
	}
	f.announce(f.first)
	if path := f.pidFile(); path != "" {
		if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
			f.warn(fmt.Errorf("cannot write the pid file: %w; check pidfile in [supervisord]", err))
		}
	}
	for _, s := range f.servers {
		go control.ServeHTTP(s, &rpc.Handler{Backend: backend{f}, Version: versionText(), Credentials: s.credentials}, 0, func() {})
	}
	f.started = true
	if f.request.detached {
		releaseLauncher()
	}
	return nil
}

// pidFile is empty where nobody can need one. Scripts stop a daemon by it, and so do listeners.
func (f *frontend) pidFile() string {
	file := f.first.file
	if file.Daemon.PidFileGiven || f.request.detached || slices.ContainsFunc(file.Processes, func(p conf.Process) bool { return p.Listener != nil }) {
		return file.Daemon.PidFile
	}
	return ""
}

func (f *frontend) announce(plan *Plan) {
	level := model.Info
	if plan.main.inDoubt {
		level = model.Warn
	}
	f.controls.Announce(level, plan.Main)
}

func (f *frontend) warn(err error) { f.controls.Log(model.Warn, "", err.Error()) }

// Intercept keeps from the programs all but a stop, and what CANDOR_SIGNAL_MAP names.
func (f *frontend) Intercept(sig syscall.Signal) bool {
	switch {
	case slices.Contains(f.first.Config.StopOn, sig):
		return false
	case slices.ContainsFunc(f.processes(), func(p *activeProcess) bool { return p.program.SignalMap[sig] != 0 }):
		return false
	case sig == syscall.SIGUSR2:
		for _, pump := range f.logs.all() {
			pump.Reopen()
		}
		f.controls.Log(model.Info, "", "reopening the rotated log files (SIGUSR2)")
	case sig == syscall.SIGHUP:
		if !f.readingForHUP.Swap(true) {
			f.runner.Go(f.reloadOnSignal)
		}
	default:
		f.controls.Log(model.Debug, "", "ignoring SIG"+signals.Name(sig)+", as supervisord forwards no signal")
	}
	return true
}

// StopRequested returns the failure that a listener is probably ending the container for.
func (f *frontend) StopRequested() *exitcode.Ending {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	first := f.serverState != rpc.ServerShutdown
	reaction := f.hub.Reacting()
	f.beginShutdown()
	if !first || reaction == nil || f.request.strict {
		return nil
	}
	f.controls.Log(model.Error, "", fmt.Sprintf("the stop request came %s after the event listener %s was told of a failure, so that listener probably sent it; the container ends with that failure",
		text.Duration(time.Since(reaction.Since)), reaction.Listener))
	return &reaction.Failure
}

// beginShutdown is called under the mutex.
func (f *frontend) beginShutdown() {
	if f.serverState == rpc.ServerRunning {
		f.hub.Publish(event{Type: conf.SupervisorStopping})
	}
	f.serverState = rpc.ServerShutdown
}

func (f *frontend) state() rpc.ServerState {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.serverState
}

func (f *frontend) changeState(from, to rpc.ServerState) (changed bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.serverState != from {
		return false
	}
	f.serverState = to
	return true
}

func (f *frontend) Logged(line []byte) {
	f.mainLog.add(line)
	f.mainLog.flush()
}

func (f *frontend) Close() {
	f.closeServers()
	deadline := time.Now().Add(logGrace)
	for _, p := range f.processes() {
		p.output.catchUp(deadline)
	}
	for _, pump := range f.logs.all() {
		if pump == f.mainPump {
			continue // the last line is still to come
		}
		if err := pump.Close(deadline); err != nil {
			f.warn(err)
		}
	}
	if info, err := os.Lstat(f.pidFile()); err == nil && info.Mode().IsRegular() { // many files name /dev/null
		_ = os.Remove(f.pidFile())
	}
}

// finish comes after candor's last line.
func (f *frontend) finish() {
	if f.request.detached && !f.started {
		f.closeServers()
		lines, _ := f.mainLog.read(0, maxRecent)
		_, _ = os.Stdout.Write(lines.Data) // to the launcher, which says why
	}
	if f.mainPump != nil {
		_ = f.mainPump.Close(time.Now().Add(logGrace)) // there is nowhere left to say so
	}
}
