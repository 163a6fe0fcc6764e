package supervisor

import (
	"fmt"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// open does what has to come before the first program. Whatever may hang is given a deadline.
func (l *loop) open() error {
	if len(l.programs.list) == 0 && l.cfg.Frontend == nil {
		return errZeroConfig
	}
	l.terminationLog = record.NewTerminationLog(record.TerminationLogOptions{
		Path: l.cfg.TerminationLog, Program: l.programs.leadName(), QuoteTail: l.cfg.QuoteTail,
		Runner: l.background, Log: l.log.Print, CountError: l.counter(model.TerminationLogErrors),
	})
	// First, as any step below may take a thread. Until it has been looked for, a state directory counts as being there.
	if err := checkPIDLimits(l.threadsNeeded(), len(l.programs.list)); err != nil {
		return err
	}
	for _, warning := range l.cfg.Warnings {
		l.log.Print(model.Warn, "", warning)
	}
	for _, p := range l.programs.list {
		if p.cfg.Effective.From("preset") == model.FromPreset {
			l.log.Print(model.Info, p.cfg.Name, "inferred the preset "+p.cfg.Preset+" from the command; CANDOR_PRESET=none turns that off")
		}
	}
	l.warnOfPoorSight()
	if err := linux.Adopt(); err != nil {
		l.trouble(model.InternalErrors, "", fmt.Sprintf("cannot become a subreaper (%v), so orphans escape candor; run it as PID 1", err))
	}
	servePort, err := l.claimPort()
	if err != nil {
		return err
	}
	if l.cfg.Frontend != nil {
		if err := l.cfg.Frontend.Start(controls{l}); err != nil {
			return err
		}
	}
	l.watchMemory()
	socket, socketErr := control.Listen()
	l.recorder.Open(l.cfg.Programs)
	l.terminationLog.Running(l.programs.describe())
	l.terminationLog.Flush() // the program may write to the file at once
	l.publish()
	if l.cfg.ShrinkRuntime {
		linux.UseOneProcessor() // first, because with one processor no thread is still being made when the next call returns
	}
	background.ReserveThreads(l.threadsNeeded())
	linux.SkipThreadPIDs()
	l.startSampling()
	if socketErr != nil {
		l.trouble(model.ControlErrors, "", fmt.Sprintf("cannot open the local socket (%v), so candor status, probe and hold will not work; the program is not affected", socketErr))
	} else {
		l.background.Go(func() { control.Serve(socket, controls{l}, l.background.Go, l.counter(model.ControlErrors)) })
	}
	if servePort != nil {
		l.background.Go(servePort)
	}
	return nil
}

// threadsNeeded is the most threads that may run or block at once.
func (l *loop) threadsNeeded() int {
	n := 6 // for the loop, the poller, wait, the OOM watch, the log and a survey
	for _, blocks := range []bool{l.recorder.UsesDisk(), l.terminationLog.Enabled(), l.samplesMemory(), l.samplesMemory() && l.recorder.UsesDisk(), l.cfg.Listen != "", l.cfg.Listen != ""} {
		if blocks {
			n++
		}
	}
	if l.cfg.Frontend != nil {
		n += 4
	}
	for _, p := range l.programs.list {
		n += len(p.cfg.Checks)
		if l.watches(p.cfg) {
			n += 3 // a write to each stream, and a look at the volume
		}
		if p.cfg.PIDFile != "" {
			n++
		}
	}
	return min(n, linux.MostThreads)
}
