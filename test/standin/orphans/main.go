// Command orphans leaves COUNT orphans, each of which exits with code 2, far faster than a shell can.
package main

import (
	"log"
	"os"
	"strconv"
	"syscall"
)

func main() {
	count, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal("usage: orphans COUNT")
	}
	const litter = 50
	for count > 0 {
		n := min(count, litter)
		parent := abandon(n)
		if parent < 0 {
			log.Fatal("cannot fork")
		}
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(parent, &status, 0, nil); err != nil || !status.Exited() {
			log.Fatal("lost a child: ", err)
		}
		count -= status.ExitStatus()
	}
}

// abandon forks a process that forks up to n more, and exits with their number
// without waiting for them. The copies have no Go runtime, so they only make system calls.
//
//go:nosplit
func abandon(n int) (pid int) {
	pid = fork()
	if pid != 0 {
		return pid
	}
	born := 0
	for range n {
		pid = fork()
		if pid == 0 {
			_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 2, 0, 0)
		} else if pid > 0 {
			born++
		}
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, uintptr(born), 0, 0)
	return 0
}

//go:nosplit
func fork() int {
	pid, _, _ := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	return int(pid)
}
