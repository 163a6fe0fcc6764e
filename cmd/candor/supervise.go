package main

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor"
)

// slowSettingsTimeout is how long reading the settings may take before exitOnStopSignal begins to handle signals. Until then,
// signals stay queued, because the settings (--stop-on) say which signals are requests to stop.
const slowSettingsTimeout = time.Second

// prepareToSupervise is called before the settings are read, and returns the function that runs the programs under those settings.
// Until that function is called, a watchdog lets SIGTERM, SIGINT or SIGQUIT end candor even if a settings file is on a hung volume.
func prepareToSupervise() (supervise func(*model.Config) int) {
	settingsRead := make(chan struct{})
	watchdog := time.AfterFunc(slowSettingsTimeout, func() { exitOnStopSignal(settingsRead) })
	return func(cfg *model.Config) int {
		if !watchdog.Stop() {
			settingsRead <- struct{}{} // This blocks if the watchdog is already exiting, so that nothing is started.
		}
		avoidOldPIDs(cfg.Programs)
		cfg.ShrinkRuntime = true
		return supervisor.New(config.Seal(cfg)).Run()
	}
}

// avoidOldPIDs keeps candor's threads off the pids that an earlier container's MySQL left in its socket lock files. MySQL would
// take such a thread for a running server, and refuse to start. If a thread has such a pid already, candor execs itself to get new
// threads. This is done here because package supervisor may be a library in another program, and so must not exec.
func avoidOldPIDs(programs []*model.Program) {
	const readTimeout = 2 * time.Second // limits the wait for lock files on a hung volume
	for _, p := range programs {
		if !database.HasSocketLocks(p.Preset) {
			continue
		}
		var old []int
		// A panic while reading the lock files is ignored, because package supervisor reads them again and will report it then.
		reader := background.Runner{OnPanic: func(any) {}}
		inTime := reader.RunWithTimeout(readTimeout, func() {
			old = linux.ReadPIDFiles(database.MySQLSocketLocks(p.Preset, p.Command, slices.Concat(p.Env, os.Environ()), p.Dir, linux.ReadGlob))
		})
		if !inTime || !linux.KeepPIDsFromThreads(old) {
			continue
		}
		// Skip the exec if a signal is queued, since the exec would lose it. At worst, MySQL then refuses to start in this one container.
		if self, err := os.Executable(); err == nil && !signals.AnyArrived() {
			_ = syscall.Exec(self, os.Args, os.Environ())
		}
	}
}

// exitOnStopSignal warns that reading the settings is slow, and exits if SIGTERM, SIGINT or SIGQUIT arrives before they are read.
func exitOnStopSignal(settingsRead <-chan struct{}) {
	go fmt.Fprintf(os.Stderr, "candor: still reading its settings after %s; check that the files they name are not on a volume that hangs\n",
		slowSettingsTimeout)
	for {
		select {
		case <-settingsRead:
			return
		case sig := <-signals.Receive():
			if sig == syscall.SIGTERM || sig == syscall.SIGINT || sig == syscall.SIGQUIT {
				fmt.Fprintf(os.Stderr, "candor: %s: SIG%s came while candor was still reading its settings, and nothing was started. Exit code 0.\n",
					exitcode.Stopped, signals.Name(sig))
				os.Exit(0)
			}
		}
	}
}
