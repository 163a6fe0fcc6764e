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

// slowSettings is how long a signal waits for the settings that say what it means.
const slowSettings = time.Second

// superviseOnceRead is called before the settings are read, and returns what runs
// them. In between, a file on a hung volume cannot keep candor from stopping.
func superviseOnceRead() func(*model.Config) int {
	read := make(chan struct{})
	watch := time.AfterFunc(slowSettings, func() { exitOnStopUntil(read) })
	return func(cfg *model.Config) int {
		if !watch.Stop() {
			read <- struct{}{} // taken only if the watch is not exiting
		}
		avoidOldPIDs(cfg.Programs)
		cfg.ShrinkRuntime = true
		return supervisor.New(config.Seal(cfg)).Run()
	}
}

// avoidOldPIDs keeps candor's threads off the pids in MySQL's old socket locks, which the server would take for a live one's.
// Go's runtime has made some already, and those end only with an exec. After one, candor starts over with the next free pids.
// That is not for package supervisor to do, whose process may be an embedder's.
func avoidOldPIDs(programs []*model.Program) {
	const patience = 2 * time.Second // with a hung volume
	for _, p := range programs {
		if !database.LocksSockets(p.Preset) {
			continue
		}
		var old []int
		reader := background.Runner{OnPanic: func(any) {}} // The program's preparation reads the same files, and reports any fault.
		inTime := reader.Within(patience, func() {
			old = linux.PIDsIn(database.SocketLocks(p.Preset, p.Command, slices.Concat(p.Env, os.Environ()), p.Dir, linux.ReadFiles))
		})
		if !inTime || !linux.KeepFromThreads(old) {
			continue
		}
		// An exec would forget a signal that has come. Without the exec, the worst is one failed start.
		if self, err := os.Executable(); err == nil && !signals.AnyArrived() {
			_ = syscall.Exec(self, os.Args, os.Environ())
		}
	}
}

func exitOnStopUntil(read <-chan struct{}) {
	go fmt.Fprintf(os.Stderr, "candor: still reading its settings after %s; check that the files they name are not on a volume that hangs\n", slowSettings)
	for {
		select {
		case <-read:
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
