package supervisord

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/output"
)

// logs is the files that candor writes: those that are rotated, or copied to its own streams, and its own.
type logs struct {
	warn func(error)

	mutex sync.Mutex
	pumps map[string]*sharedPump // by path
}

// sharedPump is a file's pump, which all who write to that path must share.
type sharedPump struct {
	*logPump
	users int
}

// share returns the pump for a log, or nil if there is no pipe to be had.
func (l *logs) share(log conf.Log) *sharedPump {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.pumps[log.Path] == nil {
		pump, err := startPump(pumpOptions{Path: log.Path, MaxBytes: log.MaxBytes, Backups: log.Backups, Report: l.warn})
		if err != nil {
			l.warn(err)
			return nil
		}
		l.pumps[log.Path] = &sharedPump{logPump: pump}
	}
	l.pumps[log.Path].users++
	return l.pumps[log.Path]
}

func (l *logs) unshare(path string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	pump := l.pumps[path]
	pump.users--
	if pump.users == 0 {
		delete(l.pumps, path)
		// There is no deadline, since a daemon that the program left may still write.
		go func() { _ = pump.Close(time.Now().Add(math.MaxInt64)) }()
	}
}

func (l *logs) all() map[string]*sharedPump {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return maps.Clone(l.pumps)
}

// processOutput is one process's two streams.
type processOutput struct {
	logs    *logs
	process conf.Process
	shared  []string // the paths whose pumps it uses
	// A stream that a listener would copy passes through a relay, to its file and to candor's own stream.
	stdoutCopy, stderrCopy *output.Relay

	mutex  sync.Mutex // a start that was called off may still be opening
	direct []*os.File // of the last start
}

func (l *logs) acquire(p conf.Process) *processOutput {
	o := &processOutput{logs: l, process: p}
	o.stdoutCopy = o.use(p.Stdout, os.Stdout)
	if !p.RedirectStderr {
		o.stderrCopy = o.use(p.Stderr, os.Stderr)
	}
	return o
}

// use takes a share of a log's pump if it needs one, and returns its relay if it is copied.
func (o *processOutput) use(log conf.Log, own *os.File) *output.Relay {
	if log.To == conf.ToFile && log.Auto {
		// It usually lies in /tmp, where every user could read it. Whoever writes to it reports a failure.
		if file, err := os.OpenFile(log.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = file.Close()
		}
	}
	if log.To != conf.ToFile || log.MaxBytes == 0 && !log.Copied {
		return nil
	}
	pump := o.logs.share(log)
	if pump == nil {
		return nil
	}
	o.shared = append(o.shared, log.Path)
	if !log.Copied {
		return nil
	}
	ownStream := &output.Destination{File: own, Report: func(error) {}} // the file still has it all
	copier, err := output.StartRelay(func(data []byte) {
		_, _ = pump.Input().Write(data) // the pump reports what goes wrong with the file
		ownStream.Deliver(data)
	}, nil)
	if err != nil {
		o.logs.warn(err)
	}
	return copier
}

func (o *processOutput) copiers() []*output.Relay {
	return slices.DeleteFunc([]*output.Relay{o.stdoutCopy, o.stderrCopy}, func(r *output.Relay) bool { return r == nil })
}

// catchUp waits until what has been written so far has been copied.
func (o *processOutput) catchUp(deadline time.Time) {
	for _, copier := range o.copiers() {
		background.Await(copier.CatchUp(), time.Until(deadline))
	}
}

func (o *processOutput) release() {
	o.catchUp(time.Now().Add(logGrace))
	for _, copier := range o.copiers() {
		_ = copier.Input().Close()
	}
	for _, path := range o.shared {
		o.logs.unshare(path)
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.closeDirect()
}

func (o *processOutput) closeDirect() {
	for _, file := range o.direct {
		_ = file.Close()
	}
	o.direct = nil
}

func (o *processOutput) open() (stdout, stderr *os.File) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.closeDirect()
	stdout = o.stream(o.process.Stdout, o.stdoutCopy, os.Stdout)
	if o.process.RedirectStderr {
		return stdout, stdout
	}
	return stdout, o.stream(o.process.Stderr, o.stderrCopy, os.Stderr)
}

// stream falls back on candor's own, since a log file is no reason to keep a database down.
func (o *processOutput) stream(log conf.Log, copier *output.Relay, own *os.File) *os.File {
	switch {
	case copier != nil:
		return copier.Input()
	case log.To == conf.ToStdout:
		return os.Stdout
	case log.To == conf.ToStderr:
		return os.Stderr
	case log.To == conf.ToNowhere && log.Copied:
		return own
	}
	if pump := o.logs.all()[log.Path]; pump != nil {
		return pump.Input()
	}
	file, err := os.OpenFile(cmp.Or(log.Path, os.DevNull), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		o.logs.warn(fmt.Errorf("%s writes to the container's log instead of its file (%w); check that file's directory", o.process.FullName(), err))
		return own
	}
	o.direct = append(o.direct, file)
	return file
}

// readFile returns a log that reads a file by its path, which is empty for output that goes to none.
func readFile(path string) rpc.Log {
	return func(offset int64, limit int) (rpc.Excerpt, error) {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return rpc.Excerpt{}, rpc.NoFile
		}
		if err != nil || !info.Mode().IsRegular() { // reading a pipe would take the output from its reader
			return rpc.Excerpt{}, rpc.Failed
		}
		file, err := os.Open(path)
		if err != nil {
			return rpc.Excerpt{}, err
		}
		defer file.Close()
		if offset < 0 {
			offset = max(0, info.Size()+offset)
		}
		data, err := io.ReadAll(io.NewSectionReader(file, offset, max(0, min(int64(limit), info.Size()-offset))))
		return rpc.Excerpt{Data: data, Next: offset + int64(len(data)), Size: info.Size(), Inode: info.Sys().(*syscall.Stat_t).Ino}, err
	}
}
