package supervisord

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/output"
)

// Without nodaemon=true, supervisord goes into the background. Go cannot fork without exec, so candor executes itself again in a
// new session; that copy is the daemon. Its stdout is at first a pipe to its parent, on which it writes startedMessage or why it
// could not start. Afterwards its streams are /dev/null, so that a caller such as $(supervisord) does not wait for them to close.
// The exception is logfile=/dev/stdout, with which the daemon keeps the caller's stdout.
const (
	// detachedFlag, as the last argument, tells the new copy of candor that it is the daemon. It is not an environment variable,
	// because every supervised program would inherit that.
	detachedFlag   = "--detached-by-candor"
	startedMessage = "started"
	ownBinary      = "/proc/self/exe"
)

// cutDetachedFlag removes detachedFlag, and reports whether it was there. If so, it also sets the process's name from os.Args[0].
func cutDetachedFlag(arguments []string) (rest []string, detached bool) {
	last := len(arguments) - 1
	if last < 0 || arguments[last] != detachedFlag {
		return arguments, false
	}
	// Scripts find the daemon by its name, which after an exec of /proc/self/exe is "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	return arguments[:last], true
}

// mustStayInForeground reports whether candor is PID 1 or the child of an init such as tini. Going into the background makes the
// original process exit, which would then end the container.
func mustStayInForeground() bool {
	parent := os.Getppid()
	if os.Getpid() == 1 || parent != 0 && parent == control.OuterPID() {
		return true
	}
	command, _, _ := strings.Cut(linux.ReadText("/proc/"+strconv.Itoa(parent)+"/cmdline"), "\x00")
	// Match by prefix, because a downloaded init often keeps its version or architecture in its name, as tini-amd64 does.
	inits := append([]string{"candor", "runsv", "s6-supervise"}, model.InitNames...)
	isInit := slices.ContainsFunc(inits, func(name string) bool { return strings.HasPrefix(filepath.Base(command), name) })
	return isInit || command == "/dev/init"
}

// launchDaemon starts the daemon. It returns once the daemon serves its sockets and has written its pid file, or has failed.
func launchDaemon(plan *Plan) (code int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, detachError(err)
	}
	report, stdout, err := os.Pipe()
	if err != nil {
		return 0, detachError(err)
	}
	// logfile=/dev/stdout means the caller's stdout, which supervisord opens before it detaches. The daemon gets it as its stderr.
	sharesStdout, stderr := plan.file.Daemon.Log.To == conf.ToStdout, null
	if sharesStdout {
		stderr = os.Stdout
	}
	pid, err := syscall.ForkExec(ownBinary, append(slices.Clone(os.Args), detachedFlag), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{null.Fd(), stdout.Fd(), stderr.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	_, _ = null.Close(), stdout.Close()
	if err != nil {
		return 0, detachError(fmt.Errorf("%s: %w", ownBinary, err))
	}
	text, _ := io.ReadAll(report)
	if string(text) == startedMessage {
		if !sharesStdout {
			printStartupLines(plan)
		}
		return 0, nil
	}
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(pid, &status, 0, nil)
	if len(text) == 0 {
		return 0, fmt.Errorf("the daemon ended before it had started; run it with -n to see why")
	}
	_, _ = os.Stderr.Write(text)
	return max(status.ExitStatus(), 1), nil
}

// printStartupLines prints the configuration warnings, and the line that says which programs end the container when they exit. The
// daemon's parent prints them because few users read a daemon's log file.
func printStartupLines(plan *Plan) {
	log := output.NewLogger(plan.Config.LogLevel, plan.Config.LogJSON, func() {})
	for _, warning := range slices.Concat(plan.Warnings, plan.Config.Warnings) {
		log.Print(model.Warn, "", warning)
	}
	log.PrintAlways(model.Info, plan.MainSummary)
	log.Flush(logFlushTimeout)
}

func detachError(err error) error {
	return fmt.Errorf("cannot go into the background (%w); mount /proc and /dev, or run it with -n", err)
}

// reportStartedToParent lets launchDaemon return in the parent: it writes startedMessage, and closes the pipe by replacing stdout.
func reportStartedToParent() {
	_, _ = os.Stdout.WriteString(startedMessage) // The write fails only if the parent has gone.
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)
}

// assignDaemonLogFiles sends supervisord's own log and each AUTO log (one with no path given) to a file, as a daemon has no stdout.
func assignDaemonLogFiles(file *conf.Config, suffix string) {
	file.Daemon.LogGiven = true
	dir := cmp.Or(file.Daemon.ChildLogDir, os.TempDir())
	assign := func(log *conf.Log, p *conf.Process, channel string) {
		if log.Auto {
			name := fmt.Sprintf("%s-%s---%s-%s.log", p.Name, channel, file.Daemon.Identifier, suffix)
			log.To, log.Path = conf.ToFile, filepath.Join(dir, name)
		}
	}
	for i := range file.Processes {
		p := &file.Processes[i]
		assign(&p.Stdout, p, "stdout")
		if !p.RedirectStderr {
			assign(&p.Stderr, p, "stderr")
		}
	}
}

// randomLogSuffix keeps the names of AUTO logs unpredictable, since other users can plant a link in the temporary directory.
func randomLogSuffix() string { return strings.ToLower(rand.Text()[:8]) }
