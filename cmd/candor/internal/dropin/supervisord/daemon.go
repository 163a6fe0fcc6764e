package supervisord

import (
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

// Go cannot fork and go on, so a daemon is candor executed again in a session of its own.
// Its stdout is a pipe to the launcher, on which it writes startedWord or why it could not
// start. From then on its streams are /dev/null, so that no caller waits for them to close,
// unless its log is to go to the caller's stdout.
const (
	// detachedFlag ends the daemon's command line. A variable would be inherited by every program.
	detachedFlag = "--detached-by-candor"
	startedWord  = "started"
	ownBinary    = "/proc/self/exe"
)

// cutDetachedFlag reports whether this process is the daemon.
func cutDetachedFlag(arguments []string) (rest []string, detached bool) {
	last := len(arguments) - 1
	if last < 0 || arguments[last] != detachedFlag {
		return arguments, false
	}
	// Scripts find the daemon by its name, which would now be "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	return arguments[:last], true
}

// mustStayInForeground is true where going into the background would end the container.
func mustStayInForeground() bool {
	parent := os.Getppid()
	if os.Getpid() == 1 || parent != 0 && parent == control.OuterPID() {
		return true
	}
	command, _, _ := strings.Cut(linux.ReadText("/proc/"+strconv.Itoa(parent)+"/cmdline"), "\x00")
	// A release of an init often keeps its version or its architecture in its name.
	inits := append([]string{"candor", "runsv", "s6-supervise"}, model.InitNames...)
	return command == "/dev/init" || slices.ContainsFunc(inits, func(name string) bool { return strings.HasPrefix(filepath.Base(command), name) })
}

// launchDaemon returns once the daemon serves its sockets and has written its pid file, or has failed to.
func launchDaemon(plan *Plan) (code int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, cannotDetach(err)
	}
	report, stdout, err := os.Pipe()
	if err != nil {
		return 0, cannotDetach(err)
	}
	// A file that sends the main log to stdout means the caller's, which supervisord opens before it detaches.
	sharesStdout, stderr := plan.file.Daemon.Log.To == conf.ToStdout, null
	if sharesStdout {
		stderr = os.Stdout
	}
	pid, err := syscall.ForkExec(ownBinary, append(slices.Clone(os.Args), detachedFlag), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{null.Fd(), stdout.Fd(), stderr.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	_, _ = null.Close(), stdout.Close()
	if err != nil {
		return 0, cannotDetach(fmt.Errorf("%s: %w", ownBinary, err))
	}
	text, _ := io.ReadAll(report)
	if string(text) == startedWord {
		if !sharesStdout {
			tellCaller(plan)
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

// tellCaller prints what the daemon writes at its start, since few will look in its log.
func tellCaller(plan *Plan) {
	log := output.NewLogger(plan.Config.LogLevel, plan.Config.LogJSON, func() {})
	for _, warning := range slices.Concat(plan.Ignored, plan.Config.Warnings) {
		log.Print(model.Warn, "", warning)
	}
	log.Announce(model.Info, plan.Main)
	log.Flush(logGrace)
}

func cannotDetach(err error) error {
	return fmt.Errorf("cannot go into the background (%w); mount /proc and /dev, or run it with -n", err)
}

// releaseLauncher lets the launcher return.
func releaseLauncher() {
	_, _ = os.Stdout.WriteString(startedWord) // a launcher that has gone needs no word
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)
}

// giveDaemonFiles finds files for the output that a daemon has no stream for.
func (r request) giveDaemonFiles(file *conf.Config) {
	file.Daemon.LogGiven = true
	dir := file.Daemon.ChildLogDir
	if dir == "" {
		dir = os.TempDir()
	}
	name := func(log *conf.Log, p *conf.Process, channel string) {
		if log.Auto {
			log.To, log.Path = conf.ToFile, filepath.Join(dir, fmt.Sprintf("%s-%s---%s-%s.log", p.Name, channel, file.Daemon.Identifier, r.logSuffix))
		}
	}
	for i := range file.Processes {
		p := &file.Processes[i]
		name(&p.Stdout, p, "stdout")
		if !p.RedirectStderr {
			name(&p.Stderr, p, "stderr")
		}
	}
}

// newLogSuffix cannot be guessed, since other users can plant a link in the temporary directory.
func newLogSuffix() string { return strings.ToLower(rand.Text()[:8]) }
