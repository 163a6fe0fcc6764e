// Command candor is a PID 1 for database containers, whose exit code and message tell the truth.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/candor-init/candor/internal/config"
)

// The kernel hands a signal to the first thread even while that waits for a hung disk, and then wakes no other.
// So that thread is kept for the main goroutine, which does nothing.
func init() { runtime.LockOSThread() }

func main() {
	go func() { os.Exit(run(os.Args)) }()
	select {}
}

func run(args []string) int {
	if code, ok := standIn(args); ok {
		return code
	}
	// Running a command does not go through cobra, whose set-up would delay every start.
	if len(args) > 1 && config.LooksLikeFlag(args[1]) && args[1] != "--version" || len(args) == 1 && os.Getenv(config.ConfigVariable) != "" {
		supervise := superviseOnceRead()
		cfg, err := config.FromArguments(args[1:], os.Environ())
		if err == nil {
			return supervise(cfg)
		}
		if !errors.Is(err, config.ErrHelp) {
			return fail(explainFile(err, args[1:]), config.BadSettingCode)
		}
		args = []string{args[0], "--help"}
	}
	return runSubcommand(args[1:])
}

func fail(err error, code int) int {
	fmt.Fprintln(os.Stderr, "candor:", err)
	return code
}
