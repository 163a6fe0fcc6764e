package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/output"
)

// watchedOutput is the stdout and stderr of a run (one start of a program), which pass through candor so that their last lines can explain
// a failure. A nil *watchedOutput stands for output that goes straight to its destination.
type watchedOutput struct {
	tail    database.Tail
	streams []stream
}

// stream is one pipe from the program, and the file that candor copies it to.
type stream struct {
	relay       *output.Relay
	destination *output.Destination
}

func (l *loop) watchesOutput(p *model.Program) bool {
	if p.WatchOutput == model.WatchAuto {
		return l.cfg.QuoteTail || p.Preset != "" && !l.isInteractive()
	}
	return p.WatchOutput == model.WatchOn
}

func (l *loop) isInteractive() bool {
	return l.terminal != nil || linux.IsTerminal(syscall.Stdout) || linux.IsTerminal(syscall.Stderr)
}

// relayTargets returns the files that a run's output is copied to, or nil if the output does not pass through candor. It may block, so it
// must not run on the supervisor's event loop.
func (l *loop) relayTargets(r *run) []*os.File {
	if !l.watchesOutput(r.cfg) {
		return nil
	}
	files := []*os.File{os.Stdout, os.Stderr}
	if r.streams[1] != nil {
		files = r.streams[1:]
	}
	stdout, outErr := files[0].Stat()
	stderr, errErr := files[1].Stat()
	if errors.Join(outErr, errErr) == nil && os.SameFile(stdout, stderr) {
		return files[1:] // Give stdout and stderr one pipe, since two pipes to one file could reorder the lines.
	}
	return files
}

// startRelays replaces the stdout and stderr of a command that is about to start with pipes. Each pipe gets a relay, which copies it to one
// of r.relayTargets. If a relay cannot be started, the command writes to those files directly.
func (l *loop) startRelays(r *run) {
	if r.relayTargets == nil {
		return
	}
	o := &watchedOutput{}
	for _, file := range r.relayTargets {
		to := &output.Destination{File: file, OnError: func(err error) {
			l.warnAndCount(model.LogErrors, r.cfg.Name,
				fmt.Sprintf("some output of %s is lost, as it cannot be written to %s (%v); check what reads it", r.cfg.Name, file.Name(), err))
		}}
		relay, err := output.StartRelay(to.Deliver, o.tail.Stream())
		if err != nil {
			o.closeWriteEnds()
			l.warnAndCount(model.LogErrors, r.cfg.Name, fmt.Sprintf("the output of %s is not watched: %v", r.cfg.Name, err))
			return
		}
		o.streams = append(o.streams, stream{relay, to})
	}
	r.output = o
	r.command.Files[1], r.command.Files[2] = o.streams[0].relay.WriteEnd().Fd(), o.streams[len(o.streams)-1].relay.WriteEnd().Fd()
}

// closeWriteEnds closes candor's copy of each pipe's write end, so that a relay ends when the program's processes have closed theirs.
func (o *watchedOutput) closeWriteEnds() {
	if o == nil {
		return
	}
	for _, s := range o.streams {
		s.relay.WriteEnd().Close()
	}
}

// lines returns the last lines that the program has written since a time. It does not wait for them to reach their destination files.
func (o *watchedOutput) lines(since time.Time) []database.LogLine {
	if o == nil {
		return nil
	}
	o.catchUp()
	return o.tail.Lines(since)
}

// catchUp reads whatever is waiting in the pipes, so that o.tail has the program's latest lines.
func (o *watchedOutput) catchUp() {
	for _, s := range o.streams {
		s.relay.Flush()
	}
}

// flushBriefly waits a moment for the program's last lines to be delivered, so that they come before candor's line about its ending.
func (o *watchedOutput) flushBriefly() {
	if o == nil {
		return
	}
	for _, s := range o.streams {
		background.WaitClosed(s.relay.Flush(), 100*time.Millisecond)
	}
}

// stalledReaderTimeout is how long candor's exit waits for a reader of the output that makes no progress.
const stalledReaderTimeout = 3 * time.Second

// flushOutputAtExit delivers the output that is still buffered, and gives up if the reader stalls or a stop signal arrives. After a one-off
// command that succeeded, such as pg_dump, it waits even for a stalled reader, since the output is the command's result.
func (l *loop) flushOutputAtExit(finalEnding exitcode.Ending) {
	var streams []stream
	var sent []<-chan struct{}
	for _, p := range l.programs.list {
		if p.run != nil && p.run.output != nil {
			for _, s := range p.run.output.streams {
				streams, sent = append(streams, s), append(sent, s.relay.Flush())
			}
		}
	}
	if streams == nil {
		return
	}
	written := func() (total uint64) {
		for _, s := range streams {
			total += s.destination.Written()
		}
		return total
	}
	ticker := time.NewTicker(stalledReaderTimeout)
	defer ticker.Stop()
	for before := written(); len(sent) > 0; {
		select {
		case <-sent[0]:
			sent = sent[1:]
		case sig := <-l.signals:
			if l.isStopSignal(sig) {
				l.stopRequested = true
				return
			}
		case <-ticker.C:
			if written() == before && finalEnding.Reason != exitcode.Completed {
				return
			}
			before = written()
		}
	}
}
