package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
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
		cfg.ShrinkRuntime = true
		return supervisor.New(config.Seal(cfg)).Run()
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
