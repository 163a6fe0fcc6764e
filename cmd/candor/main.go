// Command candor is a PID 1 for database containers. Its exit code and last message say why the database ended, such as an OOM kill.
//
// Start reading at the function run, which does one of three things: act as tini, dumb-init, supervisord or supervisorctl
// (dropin.go), supervise a command (supervise.go), or run a subcommand (commands.go).
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/candor-init/candor/internal/config"
)

// The kernel prefers a process's first thread for a signal, even if that thread is blocked on a hung disk; the signal then waits.
// So init reserves the first thread for the main goroutine, which only sleeps while another goroutine does the work.
func init() { runtime.LockOSThread() }

func main() {
	go func() { os.Exit(run(os.Args)) }()
	select {}
}

func run(args []string) int {
	if code, ok := runDropIn(args); ok {
		return code
	}
	args = args[1:]
	if !asksToSupervise(args) {
		return runSubcommand(args)
	}
	// Supervising does not go through cobra, since building its commands would delay every start.
	supervise := prepareToSupervise()
	cfg, err := config.FromArguments(args, os.Environ())
	if errors.Is(err, config.ErrHelp) {
		return runSubcommand([]string{"--help"})
	} else if err != nil {
		return fail(hintAtSupervisord(err, args), config.BadSettingCode)
	}
	return supervise(cfg)
}

func asksToSupervise(args []string) bool {
	if len(args) == 0 {
		return os.Getenv(config.ConfigVariable) != ""
	}
	return config.LooksLikeFlag(args[0]) && args[0] != "--version"
}

// fail prints an error, and returns the exit code that it is given.
func fail(err error, code int) int {
	fmt.Fprintln(os.Stderr, "candor:", err)
	return code
}
