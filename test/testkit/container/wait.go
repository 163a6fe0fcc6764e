package container

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for an event before it fails. No test passes by it.
const Patience = 2 * time.Minute

// Rounds returns how often to repeat a test: the full number if CANDOR_TEST_FULL is set.
func Rounds(usual, full int) int {
	if os.Getenv("CANDOR_TEST_FULL") != "" {
		return full
	}
	return usual
}

// poll reports whether a condition came to be met within Patience.
func poll(condition func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Eventually waits for a condition that no container brings about. For one that does, use Until.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !poll(condition) {
		t.Fatalf("gave up after %s of waiting for %s", Patience, what)
	}
}

// Until waits for a condition, and fails at once if the container ends without it.
func (c *Container) Until(what string, condition func() bool) {
	c.t.Helper()
	if !c.comesTo(condition) {
		c.giveUp(what)
	}
}

func (c *Container) comesTo(condition func() bool) (met bool) {
	poll(func() bool {
		running := c.Running() // first, so that what the container did last still counts
		met = condition()
		return met || !running
	})
	return met
}

// giveUp ends the test with all that is known about a wait that failed.
func (c *Container) giveUp(what string) {
	c.t.Helper()
	if c.Running() {
		var processes strings.Builder
		for _, p := range c.Processes() {
			fmt.Fprintf(&processes, "\n%5d %s (%s) %.100s", p.PID, p.Name, c.Field(p.PID, "State"), p.Line)
		}
		c.t.Errorf("gave up after %s of waiting for %s; the container still runs:%s", Patience, what, &processes)
	} else {
		c.t.Errorf("the container ended with code %d while the test was waiting for %s", c.Wait(), what)
	}
	c.show()
	c.t.FailNow()
}

// show logs the end of the container's output, once.
func (c *Container) show() {
	c.t.Helper()
	if output := c.OutputSoFar(); !c.shown.Swap(true) {
		c.t.Logf("the output of %s:\n%s", strings.Join(c.args, " "), output[max(0, len(output)-8000):])
	}
}

// Wait returns the container's exit code, as a runtime reports it.
func (c *Container) Wait() int {
	c.t.Helper()
	select {
	case <-c.ended:
	case <-time.After(Patience):
		c.giveUp("its end")
	}
	status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Await waits until the output contains text.
func (c *Container) Await(text string) {
	c.t.Helper()
	c.Until(fmt.Sprintf("the output %q", text), func() bool { return strings.Contains(c.OutputSoFar(), text) })
}

// AwaitCount waits until the output contains text n times.
func (c *Container) AwaitCount(text string, n int) {
	c.t.Helper()
	c.Until(fmt.Sprintf("the output %q, %d times", text, n), func() bool { return strings.Count(c.OutputSoFar(), text) >= n })
}

var upLine = regexp.MustCompile(`(?m)^up (\d+)\r?\n`)

// AwaitDB waits for the stand-in db to be up, and returns the pid of the latest one.
func (c *Container) AwaitDB() (pid int) {
	c.t.Helper()
	c.Until("db being up", func() bool {
		for _, match := range upLine.FindAllStringSubmatch(c.OutputSoFar(), -1) {
			pid, _ = strconv.Atoi(match[1])
		}
		return pid != 0
	})
	return pid
}
