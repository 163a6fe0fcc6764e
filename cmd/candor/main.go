// Command candor is a PID 1 for database containers, whose exit code and message tell the truth.
//
// Start at run, which chooses among three things to do: stand in for another init (dropin.go),
// supervise a command (supervise.go), or run a subcommand (commands.go).
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/candor-init/candor/internal/config"
)

// The kernel delivers a signal to the first thread even while that thread is blocked on a hung disk, and wakes no other.
// So this locks the first thread to the main goroutine, which does nothing and so is never blocked on a disk.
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
