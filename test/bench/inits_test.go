//go:build bench

package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/need"
)

type initName string

const (
	candor      initName = "candor"
	bareGo      initName = "bare-go"
	tini        initName = "tini"
	dumbInit    initName = "dumb-init"
	catatonit   initName = "catatonit"
	supervisord initName = "supervisord"
)

var (
	forwarders = []initName{candor, bareGo, tini, dumbInit, catatonit}
	allInits   = []initName{candor, bareGo, tini, dumbInit, catatonit, supervisord}
)

// lab starts inits as PID 1.
type lab struct {
	b            *testing.B
	dir, subject string
	candor       string
}

func newLab(b *testing.B) *lab {
	need.Root(b)
	l := &lab{b: b, dir: b.TempDir()}
	l.subject = filepath.Join(l.dir, "subject")
	output, err := exec.Command(need.Program(b, "cc", "gcc"), "-O2", "-static", "-o", l.subject, "testdata/subject.c").CombinedOutput()
	require.NoError(b, err, "%s", output)
	// These are the Makefile's options for candor.
	build := exec.Command("go", "build", "-tags=nethttpomithttp2", "-trimpath", "-ldflags=-s -w -X runtime.godebugDefault=disablethp=1",
		"-o", filepath.Join(l.dir, string(bareGo)), "./testdata/bare")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err = build.CombinedOutput()
	require.NoError(b, err, "%s", output)
	l.candor, err = filepath.Abs("../../bin/candor")
	require.NoError(b, err)
	require.FileExists(b, l.candor, "run: make bench")
	return l
}

// commandLine is how an init runs a command. The flags are candor's.
func (l *lab) commandLine(name initName, flags []string, command ...string) []string {
	switch name {
	case candor:
		return append(append(append([]string{l.candor}, flags...), "--"), command...)
	case bareGo:
		return append([]string{filepath.Join(l.dir, string(bareGo)), "--"}, command...)
	case supervisord:
		conf := filepath.Join(l.dir, "supervisord.conf")
		text := fmt.Sprintf("[supervisord]\nnodaemon=true\nlogfile=/dev/null\nlogfile_maxbytes=0\npidfile=%[1]s/pid\nchildlogdir=%[1]s\n[program:p]\ncommand=%[2]s\n",
			l.dir, strings.Join(command, " "))
		require.NoError(l.b, os.WriteFile(conf, []byte(text), 0o644))
		return []string{need.Program(l.b, "supervisord", "supervisor"), "-c", conf}
	}
	return append([]string{need.Program(l.b, string(name), string(name)), "--"}, command...)
}

// instance is one init at work.
type instance struct {
	b       *testing.B
	cmd     *exec.Cmd
	fifos   [2]*os.File // stamps from the subject, and orders to it
	stamps  *bufio.Reader
	execdAt time.Duration
}

func (l *lab) start(line []string, env ...string) *instance {
	dir, err := os.MkdirTemp(l.dir, "")
	require.NoError(l.b, err)
	in := &instance{b: l.b, cmd: exec.Command(l.subject, append([]string{"enter"}, line...)...)}
	in.cmd.Env = append(env, "PATH=/usr/bin:/bin")
	for i, name := range []string{"STAMPS", "ORDERS"} {
		path := filepath.Join(dir, name)
		require.NoError(l.b, unix.Mkfifo(path, 0o600))
		// Blocking descriptors, so that no poller stands between an event and its reader.
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
		require.NoError(l.b, err)
		in.fifos[i], in.cmd.Env = os.NewFile(uintptr(fd), path), append(in.cmd.Env, name+"="+path)
	}
	in.stamps = bufio.NewReader(in.fifos[0])
	in.cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Setsid: true}
	require.NoError(l.b, in.cmd.Start())
	l.b.Cleanup(in.end)
	in.execdAt = in.stamp()
	return in
}

// run starts the subject in one of its modes, and returns how long the init took to get it running.
func (l *lab) run(name initName, mode string, env ...string) (*instance, time.Duration) {
	in := l.start(l.commandLine(name, nil, l.subject, mode), env...)
	return in, in.stamp() - in.execdAt
}

func (in *instance) stamp() time.Duration {
	if in.stamps.Buffered() == 0 {
		for ready := -1; ready < 0; {
			ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(in.fifos[0].Fd()), Events: unix.POLLIN}}, 120_000)
			require.NotZero(in.b, ready, "no word from %v", in.cmd.Args)
		}
	}
	var stamp time.Duration
	_, err := fmt.Fscanln(in.stamps, &stamp)
	require.NoError(in.b, err)
	return stamp
}

// order has the subject leave that many orphans or, with 0, exit.
func (in *instance) order(orphans int) {
	_, err := fmt.Fprint(in.fifos[1], orphans)
	require.NoError(in.b, err)
}

func (in *instance) end() {
	_ = in.cmd.Process.Kill()
	_ = in.cmd.Wait()
	_, _ = in.fifos[0].Close(), in.fifos[1].Close()
}

func now() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return time.Duration(t.Nano())
}

// cpu sums the scheduler's account of all the init's threads.
func (in *instance) cpu() (sum time.Duration) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", in.cmd.Process.Pid))
	require.NotEmpty(in.b, paths)
	for _, path := range paths {
		var ran time.Duration
		_, err := fmt.Sscan(linux.ReadText(path), &ran)
		require.NoError(in.b, err)
		sum += ran
	}
	return sum
}

func (in *instance) privateMiB() float64 {
	return float64(linux.NumberAfter(linux.ReadText("/proc/"+strconv.Itoa(in.cmd.Process.Pid)+"/status"), "RssAnon:")) / 1024
}
