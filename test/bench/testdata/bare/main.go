// Command bare is the floor for any init in Go with candor's libraries: it
// subscribes to two signals, forks, forwards and reaps, and does nothing else.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	_ "github.com/prometheus/client_golang/prometheus"
	_ "github.com/spf13/cobra"
	_ "go.yaml.in/yaml/v4"
)

func main() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	child, err := syscall.ForkExec(os.Args[2], os.Args[2:], &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		os.Exit(127)
	}
	runtime.GOMAXPROCS(1)
	go func() {
		for sig := range signals {
			_ = syscall.Kill(child, sig.(syscall.Signal))
		}
	}()
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == child {
			os.Exit(status.ExitStatus())
		}
	}
}
