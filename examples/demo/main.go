// Command demo runs a small server under candor, and ends it in four ways: demo PATH-TO-CANDOR.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	switch {
	case len(os.Args) == 3 && os.Args[1] == "serve":
		serve(os.Args[2])
	case len(os.Args) == 2:
		if err := play(os.Args[1]); err != nil {
			log.Fatal("demo: ", err)
		}
	default:
		log.Fatal("usage: demo PATH-TO-CANDOR")
	}
}

// A scene is one container's life. The scenes share a state directory, as the containers of a pod would.
type scene struct {
	title    string
	act      func(candor *os.Process, output io.Reader) error
	exitCode int
}

func play(candorPath string) error {
	self, selfErr := os.Executable()
	stateDir, dirErr := os.MkdirTemp("", "candor-demo")
	defer os.RemoveAll(stateDir)
	// The demo keeps the server's port through the first scene, and only reserves a number for candor's.
	taken, takenErr := net.Listen("tcp", "127.0.0.1:0")
	spare, spareErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(selfErr, dirErr, takenErr, spareErr); err != nil {
		return err
	}
	spare.Close()
	serverAddress, candorAddress := taken.Addr().String(), spare.Addr().String()
	flags := []string{"--name", "server", "--watch-output", "on", "--state-dir", stateDir, "--termination-log", "off"}
	probed := []string{"--ready", "tcp://" + serverAddress, "--listen", candorAddress}
	command := []string{"--", self, "serve", serverAddress}

	for _, s := range []scene{
		{"The server cannot start, and candor names the cause", nil, 1},
		{"The server crashes", signalServer(syscall.SIGUSR1), 134},
		{"Something in the container kills it (tini -e 143 would exit 0)", signalServer(syscall.SIGTERM), 143},
	} {
		if err := s.run(exec.Command(candorPath, slices.Concat(flags, command)...)); err != nil {
			return err
		}
		taken.Close()
	}
	last := scene{"It runs: a probe, a metric that outlived those failures, and a clean stop", lookAndStop(candorAddress), 0}
	return last.run(exec.Command(candorPath, slices.Concat(flags, probed, command)...))
}

func (s scene) run(candor *exec.Cmd) error {
	fmt.Printf("\n== %s\n", s.title)
	candor.Stderr = os.Stdout
	output, err := candor.StdoutPipe()
	if err != nil {
		return err
	}
	if err := candor.Start(); err != nil {
		return err
	}
	if s.act != nil {
		if err = s.act(candor.Process, output); err != nil {
			_ = candor.Process.Signal(syscall.SIGTERM)
		}
	}
	_ = candor.Wait()
	code := candor.ProcessState.ExitCode()
	fmt.Printf("=> exit code %d\n", code)
	if err == nil && code != s.exitCode {
		return fmt.Errorf("that should have been %d; please report it", s.exitCode)
	}
	return err
}

func signalServer(signal syscall.Signal) func(*os.Process, io.Reader) error {
	return func(_ *os.Process, output io.Reader) error {
		var pid int
		if _, err := fmt.Fscan(output, &pid); err != nil {
			return fmt.Errorf("the server did not start: %w", err)
		}
		return syscall.Kill(pid, signal)
	}
}

func lookAndStop(address string) func(*os.Process, io.Reader) error {
	return func(candor *os.Process, _ io.Reader) error {
		if err := show(address, "/readyz", ""); err != nil {
			return err
		}
		if err := show(address, "/metrics", "candor_consecutive_failures"); err != nil {
			return err
		}
		return candor.Signal(syscall.SIGTERM)
	}
}

// show waits until a route answers 200 with a line that has the prefix, and prints that line.
func show(address, route, prefix string) error {
	const patience = 30 * time.Second
	client := http.Client{Timeout: patience}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		reply, err := client.Get("http://" + address + route)
		if err != nil {
			continue
		}
		body, _ := io.ReadAll(reply.Body)
		reply.Body.Close()
		for line := range strings.Lines(string(body)) {
			if reply.StatusCode == http.StatusOK && strings.HasPrefix(line, prefix) {
				fmt.Printf("GET %s: %d %s\n", route, reply.StatusCode, strings.TrimSpace(line))
				return nil
			}
		}
	}
	return fmt.Errorf("%s did not answer as expected within %s; please report it", route, patience)
}
