package supervisord

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/candor-init/candor/internal/output"
)

// maxPumpThreads is how many threads all pumps together can hold in file system
// calls. An idle pump holds none.
const maxPumpThreads = 4

const (
	bufferSize = 32 << 10
	// defaultPatience is how long one write may hold up the program.
	defaultPatience = 5 * time.Second
)

var diskSlots = make(chan struct{}, maxPumpThreads)

// pumpOptions describe a log file. Streams that share a path must share a Pump.
type pumpOptions struct {
	Path     string
	MaxBytes int64 // 0 never rotates
	Backups  int   // kept as Path.1 (the newest) to Path.N
	// Report, if set, gets the first failure, and the first after each Reopen. It must not block.
	Report func(error)

	patience time.Duration
}

// logPump owns a pipe and the file that it leads to.
type logPump struct {
	options          pumpOptions
	relay            *output.Relay
	reopen, reported atomic.Bool
	hung             bool // the last write was given up on; only the relay's goroutine uses it

	// turn is held, by a goroutine that may hang with the disk, while it uses the file and the buffer.
	turn   chan struct{}
	file   rotatingFile
	buffer []byte
}

// startPump begins to pump. It does not wait for the disk, so it fails only when there is no pipe to be had.
func startPump(options pumpOptions) (*logPump, error) {
	if options.patience == 0 {
		options.patience = defaultPatience
	}
	p := &logPump{options: options, turn: make(chan struct{}, 1)}
	p.file = rotatingFile{path: options.Path, maxBytes: options.MaxBytes, backups: options.Backups, report: p.report}
	var err error
	p.relay, err = output.StartRelay(p.accept, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", options.Path, err)
	}
	p.Reopen() // which creates the file
	return p, nil
}

// Input is the pipe's write end, for every start of the program. Only Close closes it.
func (p *logPump) Input() *os.File { return p.relay.Input() }

// Reopen makes later output go to whatever the path names now. It does not block.
func (p *logPump) Reopen() {
	p.reported.Store(false)
	if !p.reopen.Swap(true) {
		go func() {
			p.turn <- struct{}{}
			p.flushReopen()
			<-p.turn
		}()
	}
}

// Close waits until every writer has gone and its output is in the file, or until the deadline.
func (p *logPump) Close(deadline time.Time) error {
	p.Input().Close()
	closed := make(chan struct{})
	go func() {
		<-p.relay.Done()
		p.turn <- struct{}{}
		p.flushReopen()
		diskSlots <- struct{}{}
		p.file.close()
		<-diskSlots
		<-p.turn
		close(closed)
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(time.Until(deadline)):
		p.relay.Abandon()
		return fmt.Errorf("the end of %s may be missing: the disk is slow, or a process still holds the output open", p.options.Path)
	}
}

// accept hands output to the disk. Once a write has outlasted its patience, output is dropped until that write ends.
func (p *logPump) accept(data []byte) {
	for piece := range slices.Chunk(data, bufferSize) {
		if !p.takeTurn() {
			continue
		}
		p.buffer = append(p.buffer[:0], piece...)
		go func() {
			p.write(p.buffer)
			<-p.turn
		}()
	}
}

func (p *logPump) takeTurn() bool {
	select {
	case p.turn <- struct{}{}:
		p.hung = false
		return true
	default:
	}
	if p.hung {
		return false
	}
	select {
	case p.turn <- struct{}{}:
	case <-time.After(p.options.patience):
		p.hung = true
	}
	return !p.hung
}

// flushReopen carries out a Reopen that no output has come to carry out.
func (p *logPump) flushReopen() {
	if p.reopen.Load() {
		p.write(nil)
	}
}

func (p *logPump) write(data []byte) {
	slow := time.AfterFunc(p.options.patience, func() { p.report(errors.New("the disk does not answer, so output is dropped")) })
	diskSlots <- struct{}{}
	if p.reopen.Swap(false) {
		p.file.close()
	}
	err := p.file.write(data)
	<-diskSlots
	slow.Stop()
	if err != nil {
		p.report(fmt.Errorf("%w, so output is dropped", err))
	}
}

func (p *logPump) report(err error) {
	if p.options.Report != nil && !p.reported.Swap(true) {
		p.options.Report(fmt.Errorf("log file %s: %w; check its directory and disk", p.options.Path, err))
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package logfile copies a program's output from a pipe to a rotated file.
// When the disk fails or hangs, output is dropped and the program runs on.
