package supervisor

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/memory"
)

// validate returns an error if there is no program to run, or if a limit on pids leaves no room for candor's threads.
func (l *loop) validate() error {
	if len(l.programs.list) == 0 && l.cfg.Frontend == nil {
		return errZeroConfig
	}
	// The count may be a little high: it includes the threads that save candor's history to disk, although l.recorder.Open may
	// later find no directory to save it in.
	return checkPIDLimits(l.threadsNeeded(), len(l.programs.list))
}

// start does everything that comes before the supervisor's event loop runs and the first program starts. Whatever may hang has a timeout.
func (l *loop) start() error {
	if l.validationErr != nil {
		return l.validationErr
	}
	l.logSettings()
	if err := linux.BecomeSubreaper(); err != nil {
		l.warnAndCount(model.InternalErrors, "", fmt.Sprintf("cannot become a subreaper (%v), so orphans escape candor; run it as PID 1", err))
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
	l.watchOOMKills()
	socket, socketErr := control.Listen()
	l.recorder.Open(l.cfg.Programs)
	l.terminationLog.WriteRunning(l.programs.describe())
	l.terminationLog.Flush() // Finish writing Kubernetes's termination message file, as the program may write to it once it starts.
	l.publish()
	background.ReserveThreads(l.threadsNeeded())
	linux.SkipThreadPIDs()
	if l.cfg.ShrinkRuntime {
		linux.UseOneProcessor()
	}
	l.startMemorySampler()
	if socketErr != nil {
		l.warnAndCount(model.ControlErrors, "", fmt.Sprintf("cannot open the local socket (%v), "+
			"so candor status, probe and hold will not work; the program is not affected", socketErr))
	} else {
		l.background.Go(func() { control.Serve(socket, controls{l}, l.background.Go, l.errorCounter(model.ControlErrors)) })
	}
	if servePort != nil {
		l.background.Go(servePort)
	}
	return nil
}

// logSettings logs each preset (a database's built-in settings) that was inferred from a command, and warns of doubtful settings.
func (l *loop) logSettings() {
	for _, warning := range l.cfg.Warnings {
		l.log.Print(model.Warn, "", warning)
	}
	for _, p := range l.programs.list {
		if hasInferredPreset(p.cfg) {
			l.log.Print(model.Info, p.cfg.Name, "inferred the preset "+p.cfg.Preset+" from the command; CANDOR_PRESET=none turns that off")
		}
	}
	if !slices.ContainsFunc(l.programs.list, func(p *program) bool { return tracksServer(p.cfg) }) {
		return
	}
	if why := linux.WhyProcIsUnreadable(); why != "" {
		l.log.Print(model.Warn, "", why+", so a server behind a wrapper may miss its stop signal, and its crash may go unseen; "+
			"mount a plain /proc, or run the server as the command")
	}
}

func hasInferredPreset(p *model.Program) bool { return p.Effective.From("preset") == model.FromPreset }

// threadsNeeded returns the most threads that may run or block in a system call at once.
func (l *loop) threadsNeeded() int {
	n := 6 // for the event loop, Go's network poller, the wait for children, the OOM watch, the log and a scan of /proc
	add := func(threads int, needed bool) {
		if needed {
			n += threads
		}
	}
	add(1, l.recorder.UsesDisk())
	add(1, l.terminationLog.Enabled())
	add(1, l.samplesMemory())
	add(1, l.samplesMemory() && l.recorder.UsesDisk()) // to save the samples of memory use
	add(2, l.cfg.Listen != "")
	add(4, l.cfg.Frontend != nil)
	for _, p := range l.programs.list {
		n += len(p.cfg.Checks)
		add(3, l.watchesOutput(p.cfg)) // to relay stdout, to relay stderr, and to read the data volume after a failure
		add(1, p.cfg.PIDFile != "")
	}
	return min(n, linux.MaxThreads)
}

// checkPIDLimits returns an error if a cgroup's pids limit or RLIMIT_NPROC leaves no room for candor's threads and for each program's first
// process. Go's runtime dies with a stack dump if it cannot create a thread, and that would take the database along.
func checkPIDLimits(threads, programs int) error {
	const runtimeThreads = 7 // the first thread, sysmon, the template thread, two for os/signal, and two that the scheduler may add
	threads += runtimeThreads
	tooLow := func(what string, limit, least int, where string) error {
		return fmt.Errorf("%s of %d is too low, as candor needs up to %d threads with these settings; "+
			"raise it (%s) to at least %d, plus the server's own threads and processes", what, limit, threads, where, least)
	}
	for _, limit := range memory.PIDLimits() {
		others := max(0, limit.Current-int(linux.NumberAfter(linux.ReadText("/proc/self/status"), "Threads:")))
		if least := others + threads + programs; limit.Max < least {
			return tooLow("the pids limit", limit.Max, least, "docker run --pids-limit, or the kubelet's podPidsLimit")
		}
	}
	// RLIMIT_NPROC does not bind root. It also counts the user's processes in other containers, which cannot be seen from here.
	var nproc unix.Rlimit
	if least := threads + programs; os.Getuid() != 0 && unix.Getrlimit(unix.RLIMIT_NPROC, &nproc) == nil && nproc.Cur < uint64(least) {
		return tooLow("the user's process limit", int(nproc.Cur), least, "ulimit -u, or docker run --ulimit nproc")
	}
	return nil
}
