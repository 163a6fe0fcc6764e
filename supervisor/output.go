package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/output"
)

// watchedOutput is a run's stdout and stderr, on their way through candor. A nil output is one that is not watched.
type watchedOutput struct {
	tail    database.Tail
	streams []stream
}

type stream struct {
	relay *output.Relay
	to    *output.Destination
}

// watches reports whether a program's output passes through candor.
func (l *loop) watches(p *model.Program) bool {
	if p.WatchOutput == model.WatchAuto {
		return l.cfg.QuoteTail || p.Preset != "" && l.terminal == nil && !linux.IsTerminal(syscall.Stdout) && !linux.IsTerminal(syscall.Stderr)
	}
	return p.WatchOutput == model.WatchOn
}

// streamsToWatch returns where a run's output goes, if that is watched. It runs off the loop.
func (l *loop) streamsToWatch(r *run) []*os.File {
	if !l.watches(r.cfg) {
		return nil
	}
	files := []*os.File{os.Stdout, os.Stderr}
	if r.streams[1] != nil {
		files = r.streams[1:]
	}
	stdout, outErr := files[0].Stat()
	stderr, errErr := files[1].Stat()
	if errors.Join(outErr, errErr) == nil && os.SameFile(stdout, stderr) {
		return files[:1] // two pipes would change the order of the lines
	}
	return files
}

// watchOutput puts relays between a command that is about to start and its streams. Without them it still starts.
func (l *loop) watchOutput(r *run) {
	if r.watched == nil {
		return
	}
	o := &watchedOutput{}
	for _, file := range r.watched {
		to := &output.Destination{File: file, Report: func(err error) {
			l.trouble(model.LogErrors, r.cfg.Name, fmt.Sprintf("some output of %s is lost, as it cannot be written to %s (%v); check what reads it", r.cfg.Name, file.Name(), err))
		}}
		started, err := output.StartRelay(to.Deliver, o.tail.Stream())
		if err != nil {
			o.closeInputs()
			l.trouble(model.LogErrors, r.cfg.Name, fmt.Sprintf("the output of %s is not watched: %v", r.cfg.Name, err))
			return
		}
		o.streams = append(o.streams, stream{started, to})
	}
	r.output = o
	r.command.Files[1], r.command.Files[2] = o.streams[0].relay.Input().Fd(), o.streams[len(o.streams)-1].relay.Input().Fd()
}

// closeInputs leaves the pipes to the program, so that each relay ends with its last writer.
func (o *watchedOutput) closeInputs() {
	if o == nil {
		return
	}
	for _, s := range o.streams {
		s.relay.Input().Close()
	}
}

// lines returns the end of all that the program has written since a time. It does not wait for the log's reader.
func (o *watchedOutput) lines(since time.Time) []database.LogLine {
	if o == nil {
		return nil
	}
	o.catchUp()
	return o.tail.Lines(since)
}

func (o *watchedOutput) catchUp() {
	for _, s := range o.streams {
		s.relay.CatchUp()
	}
}

// awaitBriefly lets the program's last lines go ahead of candor's own, unless the reader is slow.
func (o *watchedOutput) awaitBriefly() {
	if o == nil {
		return
	}
	for _, s := range o.streams {
		background.Await(s.relay.CatchUp(), 100*time.Millisecond)
	}
}

// outputPatience is how long candor's exit waits for a reader that takes nothing.
const outputPatience = 3 * time.Second

// drainOutput passes on what is still in candor's hands, for as long as the reader goes on taking it.
// A job's output is its result, so after a success only a stop request ends the wait.
func (l *loop) drainOutput(verdict exitcode.Ending) {
	var streams []stream
	var sent []<-chan struct{}
	for _, p := range l.programs.list {
		if p.run != nil && p.run.output != nil {
			for _, s := range p.run.output.streams {
				streams, sent = append(streams, s), append(sent, s.relay.CatchUp())
			}
		}
	}
	if streams == nil {
		return
	}
	written := func() (total uint64) {
		for _, s := range streams {
			total += s.to.Written()
		}
		return total
	}
	ticker := time.NewTicker(outputPatience)
	defer ticker.Stop()
	for before := written(); len(sent) > 0; {
		select {
		case <-sent[0]:
			sent = sent[1:]
		case sig := <-l.signals:
			if slices.Contains(l.cfg.StopOn, sig) {
				l.stopRequested = true
				return
			}
		case <-ticker.C:
			if written() == before && verdict.Reason != exitcode.Completed {
				return
			}
			before = written()
		}
	}
}
