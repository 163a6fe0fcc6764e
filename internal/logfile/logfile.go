// Package logfile copies a program's output from a pipe to a rotated file.
// When the disk fails or hangs, output is dropped and the program runs on.
package logfile

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// MaxThreads is how many threads all pumps together can hold in file system
// calls. An idle pump holds none.
const MaxThreads = 4

const (
	bufferSize = 32 << 10
	// defaultPatience is how long one write may hold up the program.
	defaultPatience = 5 * time.Second
)

var diskSlots = make(chan struct{}, MaxThreads)

// Options describe a log file. Streams that share a path must share a Pump.
type Options struct {
	Path     string
	MaxBytes int64 // 0 never rotates
	Backups  int   // kept as Path.1 (the newest) to Path.N
	// Report, if set, gets the first failure, and the first after each Reopen. It must not block.
	Report func(error)

	patience time.Duration
}

// Pump owns a pipe and the file that it leads to.
type Pump struct {
	options          Options
	output, input    *os.File // the pipe's read and write ends
	file             rotatingFile
	reopen, reported atomic.Bool
	dropped          atomic.Uint64
	done             chan struct{}
}

// Start begins to pump. It does not wait for the disk, so it fails only when there is no pipe to be had.
func Start(options Options) (*Pump, error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot create a pipe for %s: %w; raise the limit on open files", options.Path, err)
	}
	// The read end waits in the poller. The write end stays blocking, as programs expect.
	_ = syscall.SetNonblock(fds[0], true) // cannot fail on a new pipe
	if options.patience == 0 {
		options.patience = defaultPatience
	}
	p := &Pump{
		options: options,
		output:  os.NewFile(uintptr(fds[0]), "log pipe"),
		input:   os.NewFile(uintptr(fds[1]), "log pipe"),
		done:    make(chan struct{}),
	}
	p.file = rotatingFile{path: options.Path, maxBytes: options.MaxBytes, backups: options.Backups, report: p.report}
	go p.run()
	return p, nil
}

// Input is the pipe's write end, for every start of the program. Only Close closes it.
func (p *Pump) Input() *os.File { return p.input }

// Dropped counts the bytes that did not reach the file.
func (p *Pump) Dropped() uint64 { return p.dropped.Load() }

// Reopen makes later output go to whatever the path names now. It does not block.
func (p *Pump) Reopen() {
	p.reported.Store(false)
	p.reopen.Store(true)
	_ = p.output.SetReadDeadline(time.Now()) // wakes the pump, unless that has ended
}

// Close waits until every writer has gone and its output is in the file, or until the deadline.
func (p *Pump) Close(deadline time.Time) error {
	p.input.Close()
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-p.done:
		return nil
	case <-timer.C:
		p.output.Close()
		return fmt.Errorf("the end of %s may be missing: the disk is slow, or a process still holds the output open", p.options.Path)
	}
}

func (p *Pump) run() {
	defer close(p.done)
	defer p.output.Close()
	// An abandoned write keeps the buffer, so the pipe is emptied into another meanwhile.
	buffer, spare := make([]byte, bufferSize), []byte(nil)
	written := make(chan struct{}, 1)
	timer := time.NewTimer(p.options.patience)
	// The first round has no data, and creates the file.
	for data, open := buffer[:0], true; open; {
		go p.write(data, written)
		timer.Reset(p.options.patience)
		select {
		case <-written:
			timer.Stop()
			data, open = p.read(buffer)
		case <-timer.C:
			p.report(errors.New("the disk does not answer, so output is dropped"))
			if spare == nil {
				spare = make([]byte, bufferSize)
			}
			data, open = p.dropUntil(written, spare)
			data = buffer[:copy(buffer, data)]
		}
	}
	diskSlots <- struct{}{}
	p.file.close()
	<-diskSlots
}

// read returns no data when Reopen wakes it.
func (p *Pump) read(buffer []byte) (data []byte, open bool) {
	n, err := p.output.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = p.output.SetReadDeadline(time.Time{})
	}
	return buffer[:n], err == nil
}

// dropUntil discards output until the pending write has ended, and returns the first that came after.
func (p *Pump) dropUntil(written <-chan struct{}, buffer []byte) (data []byte, open bool) {
	for {
		data, open = p.read(buffer)
		if !open || len(written) > 0 {
			<-written
			return data, open
		}
		p.dropped.Add(uint64(len(data)))
	}
}

func (p *Pump) write(data []byte, written chan<- struct{}) {
	diskSlots <- struct{}{}
	if p.reopen.Swap(false) {
		p.file.close()
	}
	lost, err := p.file.write(data)
	<-diskSlots
	p.dropped.Add(uint64(lost))
	if err != nil {
		p.report(fmt.Errorf("%w, so output is dropped", err))
	}
	written <- struct{}{}
}

func (p *Pump) report(err error) {
	if p.options.Report != nil && !p.reported.Swap(true) {
		p.options.Report(fmt.Errorf("log file %s: %w; check its directory and disk", p.options.Path, err))
	}
}
