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

// logFlushTimeout is how long candor waits for the last output to reach a log file.
const logFlushTimeout = 5 * time.Second

// frontend provides supervisord's features while the programs run. It is the rpc.Backend that serves supervisorctl. It is also the
// model.Frontend of the supervisor, the part of candor that runs the programs; the loop is the supervisor's goroutine that handles
// signals and exits, and must never block. A plan is supervisord.conf translated into candor's config.
type frontend struct {
	planner     planner
	initialPlan *Plan // The plan read at the start. Its HTTP servers, pid file, user and logfile= stay in force after a reload.

	controls     model.Controls
	httpServers  []httpServer
	logFiles     logFiles
	activityLog  activityLog
	activityPump *logPump // Copies the activity log (supervisord's own log) to its file; nil if it has none.
	hub          *eventHub
	runner       background.Runner
	started      bool // Start has succeeded.
	// stdin is every program's input. stdinWriter stays open so that it never ends, since a server with a console exits on EOF.
	stdin, stdinWriter *os.File
	// sighupPending is set while a SIGHUP's reload is reading the configuration files. Further SIGHUPs are dropped meanwhile.
	sighupPending atomic.Bool

	// reconfigureMutex lets one supervisorctl reread, add, remove or reload run at a time. It guards latestPlan and mainChoice. The
	// loop never takes it.
	reconfigureMutex sync.Mutex
	latestPlan       *Plan      // The plan that was read last.
	mainChoice       mainChoice // The programs whose end ends the container, as chosen at the start or at the last reload.

	// mutex guards the fields below. The loop takes it, so nothing that may block is done under it.
	mutex  sync.Mutex
	active []*activeProcess          // The processes that have been added to the supervisor, running or not, in start order.
	byName map[string]*activeProcess // The active processes by their full names.
	state  rpc.SupervisorState
}

// httpServer is the socket of a [unix_http_server] or [inet_http_server] section.
type httpServer struct {
	net.Listener
	credentials conf.Credentials
}

// newFrontend makes a frontend and sets it in the plan's config. It raises the limit on open files and opens the sockets here, so
// that a failure exits with 2, as in supervisord. An error from Start would exit with candor's own code, 125.
func newFrontend(pl planner, plan *Plan) (*frontend, error) {
	daemon := plan.file.Daemon
	f := &frontend{
		planner: pl, initialPlan: plan, latestPlan: plan, mainChoice: plan.mainChoice,
		byName: map[string]*activeProcess{}, state: rpc.SupervisorRunning,
	}
	f.runner.OnPanic = func(value any) { f.warn(fmt.Errorf("internal error, please report it: %v %s", value, debug.Stack())) }
	f.logFiles = logFiles{warn: f.warn, pumps: map[string]*logPump{}}
	f.hub = &eventHub{identifier: daemon.Identifier, warn: f.warn, runner: f.runner}
	err := raiseFileLimit(uint64(daemon.MinFDs))
	if err == nil {
		f.stdin, f.stdinWriter, err = os.Pipe()
	}
	if err == nil {
		err = f.listen()
	}
	if err != nil {
		f.closeServers()
		return nil, err
	}
	plan.Config.Frontend, plan.Config.Warnings = f, slices.Concat(plan.Warnings, plan.Config.Warnings)
	if !daemon.NoDaemon && !pl.isDaemon {
		plan.Config.Warnings = append(plan.Config.Warnings,
			"nodaemon is off, but candor stays in the foreground, or the container would end at once; set nodaemon=true")
	}
	return f, nil
}

func (f *frontend) listen() error {
	for _, s := range f.initialPlan.file.UnixServers {
		if u := f.initialPlan.file.Daemon.User; u != nil && s.UID == -1 && os.Geteuid() != u.UID {
			s.UID, s.GID = u.UID, u.GID // The socket gets the owner that it would have if it were created after the change of user.
		}
		listener, err := rpc.ListenUnix(s)
		if err != nil {
			return err
		}
		f.httpServers = append(f.httpServers, httpServer{listener, s.Credentials})
	}
	for _, s := range f.initialPlan.file.InetServers {
		listener, err := rpc.ListenInet(s)
		if err != nil {
			return err
		}
		f.httpServers = append(f.httpServers, httpServer{listener, s.Credentials})
	}
	return nil
}

func (f *frontend) closeServers() {
	for _, s := range f.httpServers {
		_ = s.Close()
	}
}

// Start switches to the user= of [supervisord], opens the log files and begins to serve supervisorctl. The user is not switched in
// newFrontend, because a candor that descends from another candor connects to that ancestor before Start, and may need root to do so.
func (f *frontend) Start(controls model.Controls) error {
	f.controls = controls
	daemon := f.initialPlan.file.Daemon
	if err := switchUser(daemon.User); err != nil {
		return err
	}
	if f.planner.isDaemon && daemon.Umask != nil {
		syscall.Umask(*daemon.Umask)
	}
	if daemon.LogGiven && daemon.Log.To == conf.ToFile {
		f.activityPump = f.logFiles.acquire(daemon.Log)
	}
	if f.activityPump != nil {
		f.activityLog.setFile(f.activityPump.input())
	}
	for i, program := range f.activateAll(f.initialPlan) {
		f.initialPlan.Config.Programs[i].Traits.Streams = program.Traits.Streams
	}
	f.announceMain(f.initialPlan)
	if path := f.pidFile(); path != "" {
		if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
			f.warn(fmt.Errorf("cannot write the pid file: %w; check pidfile in [supervisord]", err))
		}
	}
	for _, s := range f.httpServers {
		handler := &rpc.Handler{Backend: f, Version: versionText(), Credentials: s.credentials}
		go control.ServeHTTP(s, handler, 0, func() {})
	}
	f.started = true
	if f.planner.isDaemon {
		reportStartedToParent()
	}
	return nil
}

// pidFile returns the path of the pid file, or "" if nothing is likely to read one.
// Scripts use the file to stop a daemon, and event listeners use it to stop supervisord.
func (f *frontend) pidFile() string {
	file := f.initialPlan.file
	hasListener := slices.ContainsFunc(file.Processes, func(p conf.Process) bool { return p.Listener != nil })
	if file.Daemon.PidFileGiven || f.planner.isDaemon || hasListener {
		return file.Daemon.PidFile
	}
	return ""
}

func (f *frontend) announceMain(plan *Plan) {
	level := model.Info
	if plan.mainChoice.needsWarning {
		level = model.Warn
	}
	f.controls.Announce(level, plan.MainSummary)
}

func (f *frontend) warn(err error) { f.controls.Log(model.Warn, "", err.Error()) }

// Intercept handles a signal as supervisord does, and returns true. It returns false, so that the supervisor handles the signal
// instead, for a signal that asks the container to stop, such as SIGTERM, and for one that CANDOR_SIGNAL_MAP says to forward.
func (f *frontend) Intercept(sig syscall.Signal) bool {
	switch {
	case slices.Contains(f.initialPlan.Config.StopOn, sig):
		return false
	case slices.ContainsFunc(f.activeProcesses(), func(p *activeProcess) bool { return p.program.SignalMap[sig] != 0 }):
		return false
	case sig == syscall.SIGUSR2:
		for _, pump := range f.logFiles.all() {
			pump.reopen()
		}
		f.controls.Log(model.Info, "", "reopening the rotated log files (SIGUSR2)")
	case sig == syscall.SIGHUP:
		if !f.sighupPending.Swap(true) {
			f.runner.Go(f.reloadOnSIGHUP)
		}
	default:
		f.controls.Log(model.Debug, "", "ignoring SIG"+signals.Name(sig)+", as supervisord forwards no signal")
	}
	return true
}

// StopRequested begins the shutdown. If an event listener was just told of a program's failure, it has probably
// sent the stop signal, so StopRequested returns that failure for the container to end with. Otherwise it returns nil.
func (f *frontend) StopRequested() *exitcode.Ending {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	isFirstRequest := f.state != rpc.SupervisorShutdown
	delivery := f.hub.failureBeingHandled()
	f.beginShutdown()
	if !isFirstRequest || delivery == nil || f.planner.strict {
		return nil
	}
	delay := text.Duration(time.Since(delivery.sentAt))
	f.controls.Log(model.Error, "", fmt.Sprintf("the stop request came %s after the event listener %s was told of a failure, "+
		"so that listener probably sent it; the container ends with that failure", delay, delivery.listener))
	return &delivery.failure
}

// beginShutdown enters the state SHUTDOWN. The caller holds f.mutex.
func (f *frontend) beginShutdown() {
	if f.state == rpc.SupervisorRunning {
		f.hub.publish(event{eventType: conf.EventSupervisorStopping})
	}
	f.state = rpc.SupervisorShutdown
}

func (f *frontend) State() rpc.SupervisorState {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.state
}

func (f *frontend) compareAndSwapState(from, to rpc.SupervisorState) (swapped bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.state != from {
		return false
	}
	f.state = to
	return true
}

// Logged copies each of candor's own log lines to the activity log.
func (f *frontend) Logged(line []byte) {
	f.activityLog.add(line)
	f.activityLog.flush()
}

// Close closes the sockets and the programs' log files, and removes the pid file.
func (f *frontend) Close() {
	f.closeServers()
	deadline := time.Now().Add(logFlushTimeout)
	for _, p := range f.activeProcesses() {
		p.output.flushTees(deadline)
	}
	for _, pump := range f.logFiles.all() {
		if pump == f.activityPump {
			continue // This file stays open until closeActivityLog, because candor has yet to log why the container ends.
		}
		if err := pump.close(deadline); err != nil {
			f.warn(err)
		}
	}
	if info, err := os.Lstat(f.pidFile()); err == nil && info.Mode().IsRegular() { // Many configurations have pidfile=/dev/null.
		_ = os.Remove(f.pidFile())
	}
}

// closeActivityLog flushes and closes supervisord's own log, once candor has logged its last line. If this candor is the background
// copy (the daemon) and failed to start, the log also goes to stdout, which is a pipe to the candor that launched it.
func (f *frontend) closeActivityLog() {
	if f.planner.isDaemon && !f.started {
		f.closeServers()
		lines, _ := f.activityLog.read(0, activityLogTailSize)
		_, _ = os.Stdout.Write(lines.Data) // The daemon's parent prints these lines, which say why the start failed.
	}
	if f.activityPump != nil {
		_ = f.activityPump.close(time.Now().Add(logFlushTimeout)) // No log is left in which to report an error.
	}
}
