//go:build k8s

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

func runWorker(job string) {
	log.Printf("worker ended: %v", exec.Command("/proc/self/exe", job).Run())
}

// requireGuest keeps a stray run from exhausting a real machine.
func requireGuest() {
	if os.Getenv("DB_IN_GUEST") == "" {
		log.Fatal("refusing to exhaust a machine that is not the test's guest")
	}
}

// hog becomes a program that takes memory until the kernel kills it. That program has one thread, because the
// kernel can lose sight of a victim whose other threads outlast its first, and then kills a bystander as well.
func hog() {
	requireGuest()
	check(syscall.Exec("/bin/dd", []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=1G", "count=1"}, nil))
}

// The speeds of a leak, in points of the container's limit a second.
const slowly, fast = 5, 80

// leak takes memory until the container uses that percentage of its limit or, at 100, until the kernel kills it.
func leak(speed, percent uint64) {
	requireGuest()
	limit := max(cgroupFigure("memory.max", ""), cgroupFigure("memory/memory.limit_in_bytes", ""))
	for percent == 100 || unreclaimable()*100 < percent*limit {
		_, err := syscall.Mmap(-1, 0, int(limit*speed/100/20), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
		check(err)
		time.Sleep(time.Second / 20)
	}
	log.Print("steady")
}

// unreclaimable is the container's memory without its caches, on cgroup v2 or v1.
func unreclaimable() uint64 {
	v2 := func(key string) uint64 { return cgroupFigure("memory.stat", key+" ") }
	return v2("anon") + v2("shmem") + v2("kernel") - v2("slab_reclaimable") + cgroupFigure("memory/memory.stat", "total_rss ")
}

// cgroupFigure returns the number after a prefix at the start of a line of one of the cgroup's files, or 0.
func cgroupFigure(file, prefix string) (n uint64) {
	content, _ := os.ReadFile("/sys/fs/cgroup/" + file)
	_, rest, _ := strings.Cut("\n"+string(content), "\n"+prefix)
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// press holds the cgroup at its limit for a minute: it fills the page cache, and loses worker after worker.
func press() {
	requireGuest()
	block := make([]byte, 1<<20)
	for began := time.Now(); time.Since(began) < time.Minute; {
		file, err := os.Create("/scratch/cache")
		check(err)
		for range 128 {
			_, err := file.Write(block)
			check(err)
			check(file.Sync())
		}
		check(file.Close())
		runWorker("hog")
	}
	log.Print("pressure over")
}

// reserveThreads lets this server live through a time when no thread can be made.
func reserveThreads() {
	const threads = 12
	var all sync.WaitGroup
	all.Add(threads)
	for range threads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			all.Done()
			all.Wait()
		}()
	}
	all.Wait()
}

// bomb takes every free pid, for ever, and ignores a stop.
func bomb() {
	requireGuest()
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT)
	forkForever()
}

// forkForever makes raw system calls only, because a forked child has no Go runtime.
// After two children a process exits, which orphans them and frees a pid to fight over.
//
//go:nosplit
func forkForever() {
	pause := syscall.Timespec{Nsec: int64(200 * time.Millisecond)}
	for children := 0; children < 2; {
		switch pid, _, errno := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); {
		case errno != 0:
		case pid == 0:
			children = 0
		default:
			children++
		}
		_, _, _ = syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0)
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
}
