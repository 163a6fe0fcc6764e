package supervisord

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/logfile"
	"github.com/candor-init/candor/internal/supervisord/conf"
)

// logs is where output goes. Only a rotated file, and candor's own, passes through candor.
type logs struct {
	pumps map[string]*logfile.Pump // by path

	mutex  sync.Mutex
	opened bool
	own    *logfile.Pump
	early  []byte // candor's lines from before it had changed user, and could open the file
}

func (l *logs) open(plan *Plan, warn func(error)) error {
	l.pumps = map[string]*logfile.Pump{}
	var pumped []conf.Log
	daemon := plan.file.Daemon
	if daemon.LogGiven && daemon.Log.To == conf.ToFile {
		pumped = append(pumped, daemon.Log)
	}
	for i, p := range plan.file.Processes {
		for _, log := range []conf.Log{p.Stdout, p.Stderr} {
			if log.To == conf.ToFile && log.MaxBytes > 0 {
				pumped = append(pumped, log)
			}
		}
		plan.Config.Programs[i].Compat.Output = (&output{logs: l, process: p, warn: warn}).open
	}
	for _, log := range pumped {
		if l.pumps[log.Path] != nil {
			continue
		}
		pump, err := logfile.Start(logfile.Options{Path: log.Path, MaxBytes: log.MaxBytes, Backups: log.Backups, Report: warn})
		if err != nil {
			return err
		}
		l.pumps[log.Path] = pump
	}
	l.mutex.Lock()
	if l.opened = true; daemon.LogGiven {
		l.own = l.pumps[daemon.Log.Path]
	}
	l.mutex.Unlock()
	return nil
}

func (l *logs) writeOwn(line []byte) {
	l.mutex.Lock()
	l.early = append(l.early, line...)
	own, text := l.own, l.early
	if l.opened {
		l.early = nil
	}
	l.mutex.Unlock()
	if own != nil {
		_, _ = own.Input().Write(text) // the pump reports what goes wrong with the file
	}
}

func (l *logs) reopen() {
	for _, pump := range l.pumps {
		pump.Reopen()
	}
}

func (l *logs) closePrograms(deadline time.Time, warn func(error)) {
	for _, pump := range l.pumps {
		if pump == l.own {
			continue // the last line is still to come
		}
		if err := pump.Close(deadline); err != nil {
			warn(err)
		}
	}
}

func (l *logs) closeOwn(deadline time.Time) {
	if l.own != nil {
		_ = l.own.Close(deadline) // there is nowhere left to say so
	}
}

// output is one program's two streams.
type output struct {
	logs    *logs
	process conf.Process
	warn    func(error)

	mutex  sync.Mutex // a start that was called off may still be opening
	direct []*os.File // of the last start
}

func (o *output) open() (stdout, stderr *os.File, _ error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, file := range o.direct {
		_ = file.Close()
	}
	o.direct = nil
	if stdout = o.stream(o.process.Stdout, os.Stdout); o.process.RedirectStderr {
		return stdout, stdout, nil
	}
	return stdout, o.stream(o.process.Stderr, os.Stderr), nil
}

// stream falls back on candor's own, since a log file is no reason to keep a database down.
func (o *output) stream(log conf.Log, fallback *os.File) *os.File {
	switch log.To {
	case conf.ToStdout:
		return os.Stdout
	case conf.ToStderr:
		return os.Stderr
	case conf.ToNowhere:
		log.Path = os.DevNull
	}
	if pump := o.logs.pumps[log.Path]; pump != nil {
		return pump.Input()
	}
	file, err := os.OpenFile(log.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		o.warn(fmt.Errorf("%s writes to the container's log instead of its file (%w); check that file's directory", o.process.FullName(), err))
		return fallback
	}
	o.direct = append(o.direct, file)
	return file
}
