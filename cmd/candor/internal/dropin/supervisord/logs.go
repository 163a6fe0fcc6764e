package supervisord

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/output"
)

// logFiles holds a pump (a pipe that is copied to a file) for each log file that candor writes itself. Those are supervisord's own log, and
// each program's log that is rotated or teed (also copied to candor's stdout or stderr). A program writes any other log file directly.
type logFiles struct {
	warn func(error)

	mutex sync.Mutex
	pumps map[string]*logPump // By path. All logs with one path share a pump, or their rotations would collide.
}

// acquire returns the pump for a log's path, and starts it if need be. It returns nil if no pipe can be created.
func (l *logFiles) acquire(log conf.Log) *logPump {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.pumps[log.Path] == nil {
		pump, err := startPump(log, diskTimeout, l.warn)
		if err != nil {
			l.warn(err)
			return nil
		}
		l.pumps[log.Path] = pump
	}
	l.pumps[log.Path].refCount++
	return l.pumps[log.Path]
}

// release undoes acquire, and closes the pump when its last user has released it.
func (l *logFiles) release(pump *logPump) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	pump.refCount--
	if pump.refCount == 0 {
		delete(l.pumps, pump.file.Path)
		// Close without a deadline, since a background child of the removed program may still be writing to the pipe.
		go func() { _ = pump.close(time.Now().Add(math.MaxInt64)) }()
	}
}

func (l *logFiles) all() map[string]*logPump {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.pumps)
}

// processOutput provides the stdout and stderr of one process, for all of its runs.
type processOutput struct {
	files   *logFiles
	process conf.Process
	pumps   []*logPump // The pumps that this process has acquired.
	// stdoutTee and stderrTee are pipes that candor copies both to the log's pump and to its own stdout or stderr. Nil if not teed.
	stdoutTee, stderrTee *output.Relay

	mutex       sync.Mutex // Guards directFiles: open may still be running, for a cancelled start, when open or release is called.
	directFiles []*os.File // The files that the latest run writes to without a pump.
}

func newProcessOutput(files *logFiles, p conf.Process) *processOutput {
	o := &processOutput{files: files, process: p}
	o.stdoutTee = o.acquirePumpAndTee(p.Stdout, os.Stdout)
	if !p.RedirectStderr {
		o.stderrTee = o.acquirePumpAndTee(p.Stderr, os.Stderr)
	}
	return o
}

// acquirePumpAndTee acquires a pump if the log needs one. For a teed log it also returns a pipe whose contents are copied to that
// pump and to ownStream, which is candor's stdout or stderr.
func (o *processOutput) acquirePumpAndTee(log conf.Log, ownStream *os.File) (tee *output.Relay) {
	if log.To == conf.ToFile && log.Auto {
		// log.Auto means that candor chose the path, usually in /tmp, so the file is created readable by its owner only. An error
		// is ignored here, because it is reported when the file is opened for writing.
		if file, err := os.OpenFile(log.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = file.Close()
		}
	}
	if log.To != conf.ToFile || log.MaxBytes == 0 && !log.Tee {
		return nil
	}
	pump := o.files.acquire(log)
	if pump == nil {
		return nil
	}
	o.pumps = append(o.pumps, pump)
	if !log.Tee {
		return nil
	}
	containerLog := &output.Destination{File: ownStream, OnError: func(error) {}} // Ignore errors: the log file still gets all output.
	tee, err := output.StartRelay(func(data []byte) {
		_, _ = pump.input().Write(data) // The pump itself warns if the log file cannot be written.
		containerLog.Deliver(data)
	}, nil)
	if err != nil {
		o.files.warn(err)
	}
	return tee
}

func (o *processOutput) tees() []*output.Relay {
	return slices.DeleteFunc([]*output.Relay{o.stdoutTee, o.stderrTee}, func(r *output.Relay) bool { return r == nil })
}

// flushTees waits until the tees have copied all that has been written so far, or until the deadline.
func (o *processOutput) flushTees(deadline time.Time) {
	for _, tee := range o.tees() {
		background.WaitClosed(tee.Flush(), time.Until(deadline))
	}
}

// release closes the output of a process that has been removed.
func (o *processOutput) release() {
	o.flushTees(time.Now().Add(logFlushTimeout))
	for _, tee := range o.tees() {
		_ = tee.WriteEnd().Close()
	}
	for _, pump := range o.pumps {
		o.files.release(pump)
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	closeAll(o.directFiles...)
	o.directFiles = nil
}

// open returns the streams for the next run, and closes the files that it opened for the last one.
func (o *processOutput) open() (stdout, stderr *os.File) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	closeAll(o.directFiles...)
	o.directFiles = nil
	stdout = o.openStream(o.process.Stdout, o.stdoutTee, os.Stdout)
	if o.process.RedirectStderr {
		return stdout, stdout
	}
	return stdout, o.openStream(o.process.Stderr, o.stderrTee, os.Stderr)
}

// openStream returns the file to give a program as its stdout or stderr. If the log file cannot be opened, openStream returns
// ownStream, candor's own stdout or stderr, so that the program can still start.
func (o *processOutput) openStream(log conf.Log, tee *output.Relay, ownStream *os.File) *os.File {
	switch {
	case tee != nil:
		return tee.WriteEnd()
	case log.To == conf.ToStdout:
		return os.Stdout
	case log.To == conf.ToStderr:
		return os.Stderr
	case log.To == conf.ToNowhere && log.Tee:
		return ownStream
	}
	if pump := o.files.all()[log.Path]; pump != nil {
		return pump.input()
	}
	file, err := os.OpenFile(cmp.Or(log.Path, os.DevNull), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		o.files.warn(fmt.Errorf("%s writes to the container's log instead of its file (%w); "+
			"check that file's directory", o.process.FullName(), err))
		return ownStream
	}
	o.directFiles = append(o.directFiles, file)
	return file
}
