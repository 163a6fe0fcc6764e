package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"testing"
)

// scratchVariable names the scratch directory to the copy of the test binary that runs the tests.
const scratchVariable = "CANDOR_TEST_SCRATCH"

var (
	// scratch holds the binaries and every Dir. It is the one part of the tests' /tmp that containers see.
	scratch string
	// errUnavailable says why no container can be started, if so.
	errUnavailable = errors.New("TestMain does not call container.Main")
)

// Main builds candor and the stand-in programs, and runs a package's tests.
//
// The tests run in a copy of this process that is itself a PID 1, and root at least in a user namespace.
// So they need no privilege, and however they end, the kernel removes their containers and every Dir.
func Main(m *testing.M) {
	syscall.Umask(0o022) // as under a container runtime; servers that change user have to read the tests' files
	run := runInNamespaces
	if os.Getpid() == 1 && os.Getenv(scratchVariable) != "" {
		run = runAsPID1
	}
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot run the tests:", err)
		code = 1
	}
	os.Exit(code)
}

func runInNamespaces(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("/tmp", "candor"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	defer os.RemoveAll(diskScratch())
	// This process outlives a Ctrl-C, to remove those.
	interrupted, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd := exec.CommandContext(interrupted, "/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), scratchVariable+"="+scratch), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig comes with the end of the thread that forked.
	if errUnavailable = cmd.Start(); errUnavailable != nil {
		stop()
		return m.Run(), nil
	}
	if err := cmd.Wait(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

func runAsPID1(m *testing.M) (code int, err error) {
	scratch = os.Getenv(scratchVariable)
	// In memory, since candor rightly stops waiting for a busy disk, and servers start faster there.
	errUnavailable = errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), syscall.Mount("scratch", scratch, "tmpfs", 0, "mode=1777"))
	if errUnavailable == nil {
		if err := build(); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}
