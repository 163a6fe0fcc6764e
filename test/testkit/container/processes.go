package container

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// Process is one of a container's processes.
type Process struct {
	PID  int    // inside the container
	Name string // as ps shows it
	Line string // its command line, which a zombie no longer has
}

// procDir returns the path, for the test, of the container's /proc. Until PID 1 has
// mounted its own, that would show other containers, so it is a path with nothing in it.
func (c *Container) procDir() string {
	dir := fmt.Sprintf("/proc/%d/root/proc", c.PID())
	own, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", c.PID()))
	if shown, _ := os.Readlink(dir + "/1/ns/pid"); shown != own {
		return os.DevNull
	}
	return dir
}

// ProcPath returns the path, for the test, of a file that the container has at /proc/PID/NAME.
func (c *Container) ProcPath(pid int, name string) string {
	return filepath.Join(c.procDir(), strconv.Itoa(pid), name)
}

// Field returns one field of a process's status file, or "" once the process is gone.
func (c *Container) Field(pid int, field string) string {
	_, rest, _ := strings.Cut("\n"+Read(c.ProcPath(pid, "status")), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Processes lists the container's processes, the oldest first.
func (c *Container) Processes() (list []Process) {
	entries, _ := os.ReadDir(c.procDir())
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			line := strings.ReplaceAll(Read(c.ProcPath(pid, "cmdline")), "\x00", " ")
			list = append(list, Process{pid, c.Field(pid, "Name"), strings.TrimSpace(line)})
		}
	}
	slices.SortFunc(list, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
	return list
}

// PIDOf waits for a process of that name, and returns the oldest.
func (c *Container) PIDOf(name string) int {
	c.t.Helper()
	return c.awaitProcess("a process named "+name, func(p Process) bool { return p.Name == name })
}

// PIDLike waits for a process whose command line matches a pattern, and returns the oldest.
func (c *Container) PIDLike(pattern string) int {
	c.t.Helper()
	line := regexp.MustCompile(pattern)
	return c.awaitProcess("a process like "+pattern, func(p Process) bool { return line.MatchString(p.Line) })
}

func (c *Container) awaitProcess(what string, isWanted func(Process) bool) (pid int) {
	c.t.Helper()
	c.Until(what, func() bool {
		for _, p := range c.Processes() {
			if p.Line != "" && isWanted(p) {
				pid = p.PID
				return true
			}
		}
		return false
	})
	return pid
}

// AwaitGone waits until a process has ended and been reaped.
func (c *Container) AwaitGone(pid int) {
	c.t.Helper()
	c.Until(fmt.Sprint("the end of pid ", pid), func() bool { return c.Field(pid, "Name") == "" })
}

// AwaitNextTick makes the present processes older than whatever the test does next. The kernel dates a process
// to a hundredth of a second, and candor takes one from the same tick as a signal to have been born after it.
func (c *Container) AwaitNextTick() {
	c.t.Helper()
	uptime := func() string { return strings.Fields(Read("/proc/uptime"))[0] }
	before := uptime()
	c.Until("the kernel's next tick", func() bool { return uptime() != before })
}

// AwaitFollowed waits until candor holds a pidfd of a process that it follows but does not show in /status.
func (c *Container) AwaitFollowed(pid int) {
	c.t.Helper()
	c.Until(fmt.Sprint("candor following pid ", pid), func() bool {
		descriptors, _ := filepath.Glob(c.ProcPath(1, "fdinfo/*"))
		return slices.ContainsFunc(descriptors, func(path string) bool { return strings.Contains(Read(path), fmt.Sprintf("\nPid:\t%d\n", pid)) })
	})
}

// Kill sends a signal, like "KILL", straight to a process in the container.
func (c *Container) Kill(signal string, pid int) {
	c.t.Helper()
	require.Greater(c.t, pid, 0)
	output, code := c.Exec("sh", "-c", fmt.Sprintf("kill -s %s %d", signal, pid))
	// If that ends the container, the kernel may kill the sender before it has exited.
	require.Contains(c.t, []int{0, -1, 137}, code, output)
}
