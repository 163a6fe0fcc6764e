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

// slowSettingsTimeout is how long a signal waits for the settings, which say what it means. After that, exitOnStopSignal takes it.
const slowSettingsTimeout = time.Second

// prepareToSupervise is called before the settings are read, and returns the function that supervises with them.
// In between, a watchdog lets a stop signal end candor even if a settings file is on a hung volume.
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

// avoidOldPIDs keeps candor's threads from having a pid that one of MySQL's old socket lock files names, because MySQL would
// take the thread for a running server. If a thread has such a pid already, candor execs itself to get new threads.
// Package supervisor must not exec, since it may be a library in another program.
func avoidOldPIDs(programs []*model.Program) {
	const readTimeout = 2 * time.Second // for a hung volume
	for _, p := range programs {
		if !database.HasSocketLocks(p.Preset) {
			continue
		}
		var old []int
		// A panic is ignored here, because the supervisor reads the same files again and will report it.
		reader := background.Runner{OnPanic: func(any) {}}
		inTime := reader.RunWithTimeout(readTimeout, func() {
			old = linux.ReadPIDFiles(database.MySQLSocketLocks(p.Preset, p.Command, slices.Concat(p.Env, os.Environ()), p.Dir, linux.ReadGlob))
		})
		if !inTime || !linux.KeepPIDsFromThreads(old) {
			continue
		}
		// The exec is skipped if a signal has arrived, since it would lose the signal. At worst, MySQL then refuses to start this once.
		if self, err := os.Executable(); err == nil && !signals.AnyArrived() {
			_ = syscall.Exec(self, os.Args, os.Environ())
		}
	}
}

// exitOnStopSignal warns that the settings are slow, and exits if a stop signal arrives before they have been read.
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
