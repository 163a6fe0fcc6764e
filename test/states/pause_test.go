package states

import (
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
)

// timeout is long enough for what a test has to do before and after a pause, on a busy machine too.
const timeout = 5 * time.Second

// pauseBeyondTimeout freezes candor and its program. The freezer does the same, but needs a cgroup.
func pauseBeyondTimeout(t *testing.T, c *container.Container) {
	pid := c.AwaitDB()
	c.Signal(syscall.SIGSTOP)
	c.Kill("STOP", pid)
	time.Sleep(timeout + time.Second)
	c.Kill("CONT", pid)
	c.Signal(syscall.SIGCONT)
	ask(t, c, "status")
}

func TestAPauseDoesNotCountTowardsAnyTimeout(t *testing.T) {
	t.Parallel()
	// These sleep and use no processor, so they all run at once, whatever -parallel is.
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T){
		"start": pauseInStart, "start that never ends": pauseInEndlessStart, "stop": pauseInStop, "check": pauseInCheck,
	} {
		all.Go(func() { t.Run(name, test) })
	}
}

func pauseInStart(t *testing.T) {
	ready, state, began := newFile(t), memoryDir(t), time.Now()
	c := container.Candor(t, "--ready", ready.check(), "--start-timeout", timeout.String(), "--state-dir", state, "--", "db", "0", "0")
	pauseBeyondTimeout(t, c)
	ready.create()
	c.Await("db is ready")
	asked := time.Now()
	c.Stop()
	c.RequireEnding(0, "stopped")
	ending := endings(t, state)[0]
	require.WithinRange(t, ending.StartedAt, began, asked.Add(-timeout), "the history is by the wall clock")
	require.WithinRange(t, ending.EndedAt, asked, time.Now())
}

func pauseInEndlessStart(t *testing.T) {
	c := container.Candor(t, "--ready", newFile(t).check(), "--start-timeout", timeout.String(), "--", "db", "0", "0")
	pauseBeyondTimeout(t, c)
	c.RequireEnding(75, "never-ready")
}

func pauseInStop(t *testing.T) {
	flushed := newFile(t)
	c := container.Script(t, flushesUntil(flushed), "--stop-timeout", timeout.String())
	c.AwaitDB()
	c.Signal(syscall.SIGTERM)
	c.Await("flushing")
	pauseBeyondTimeout(t, c)
	flushed.create()
	c.RequireEnding(0, "stopped")
}

func pauseInCheck(t *testing.T) {
	attempts, answer := newFile(t), newFile(t)
	check := newFile(t).write("#!/bin/sh\necho >>" + attempts.path + "\n" + answer.await())
	awaitAttempts := func(c *container.Container, n int) {
		c.Until("an attempt", func() bool { return len(attempts.read()) >= n })
	}
	c := container.Candor(t, "--live", "exec:"+check.path, "--check-timeout", timeout.String(), "--check-interval", "50ms",
		"--check-failures", "1", "--on-unhealthy", "exit", "--", "db", "0", "0")
	awaitAttempts(c, 1)
	pauseBeyondTimeout(t, c)
	awaitAttempts(c, 2)
	answer.create()
	awaitAttempts(c, 3)
	c.Stop()
	c.RequireEnding(0, "stopped")
}
