package supervisord

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/supervisord/conf"
	"github.com/candor-init/candor/internal/supervisord/rpc"
	"github.com/candor-init/candor/internal/web"
	"github.com/candor-init/candor/signals"
)

// logGrace is how long the end of a log file may wait for its disk.
const logGrace = 5 * time.Second

// frontend is what lives beside the programs.
type frontend struct {
	*Plan
	controls     model.Controls
	servers      []server
	logs         logs
	since        time.Time
	shuttingDown atomic.Bool
}

type server struct {
	net.Listener
	credentials *conf.Credentials
}

// open does all that supervisord refuses to start without, so that a failure has its exit code.
func open(plan *Plan) (*frontend, error) {
	f, daemon := &frontend{Plan: plan, since: time.Now()}, plan.file.Daemon
	if u := daemon.User; u != nil && os.Geteuid() != 0 && os.Geteuid() != u.UID {
		return nil, fmt.Errorf("only root can become the user of [supervisord], %s; run as that user, or remove the key", u.Name)
	}
	err := raiseFileLimit(uint64(daemon.MinFDs))
	if err == nil {
		err = f.listen()
	}
	if err != nil {
		f.closeServers()
		return nil, err
	}
	f.Config.Frontend, f.Config.Warnings = f, slices.Concat(f.Ignored, f.Config.Warnings)
	return f, nil
}

func (f *frontend) listen() error {
	for _, s := range f.file.UnixServers {
		if u := f.file.Daemon.User; u != nil && s.UID == -1 && os.Geteuid() != u.UID {
			s.UID, s.GID = u.UID, u.GID // as if it were created after the change of user
		}
		listener, err := rpc.ListenUnix(s)
		if err != nil {
			return err
		}
		f.servers = append(f.servers, server{listener, s.Credentials})
	}
	for _, s := range f.file.InetServers {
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
	daemon := f.file.Daemon
	if err := become(daemon.User); err != nil {
		return err
	}
	if err := f.logs.open(f.Plan, f.warn); err != nil {
		return err
	}
	level := model.Info
	if !f.Config.Compat.OutliveFailures && !slices.ContainsFunc(f.Config.Programs, func(p *model.Program) bool { return p.Main }) {
		level = model.Warn
	}
	controls.Log(level, "", f.Main)
	if daemon.PidFileGiven {
		if err := os.WriteFile(daemon.PidFile, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
			f.warn(fmt.Errorf("cannot write the pid file: %w; check pidfile in [supervisord]", err))
		}
	}
	for _, s := range f.servers {
		go web.Serve(s, &rpc.Handler{Backend: backend{f}, Version: versionText(), Credentials: s.credentials}, 0, func() {})
	}
	return nil
}

func (f *frontend) warn(err error) { f.controls.Log(model.Warn, "", err.Error()) }

// Intercept keeps from the programs all but a stop, and what CANDOR_SIGNAL_MAP names.
func (f *frontend) Intercept(sig syscall.Signal) bool {
	switch {
	case slices.Contains(f.Config.StopOn, sig):
		f.shuttingDown.Store(true)
		return false
	case slices.ContainsFunc(f.Config.Programs, func(p *model.Program) bool { return p.SignalMap[sig] != 0 }):
		return false
	case sig == syscall.SIGUSR2:
		f.logs.reopen()
		f.controls.Log(model.Info, "", "reopening the rotated log files (SIGUSR2)")
	case sig == syscall.SIGHUP:
		f.controls.Log(model.Warn, "", "SIGHUP changes nothing, as candor has no reload; restart the container to apply a changed file")
	default:
		f.controls.Log(model.Debug, "", "ignoring SIG"+signals.Name(sig)+", as supervisord forwards no signal")
	}
	return true
}

func (f *frontend) Logged(line []byte) { f.logs.writeOwn(line) }

func (f *frontend) Close() {
	f.closeServers()
	f.logs.closePrograms(time.Now().Add(logGrace), f.warn)
	if path := f.file.Daemon.PidFile; f.file.Daemon.PidFileGiven {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() { // many files name /dev/null
			_ = os.Remove(path)
		}
	}
}
