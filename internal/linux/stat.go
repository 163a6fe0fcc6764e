package linux

import (
	"strconv"
	"strings"
	"syscall"
	"time"
)

// tick is the unit of the times in /proc, whatever the kernel's own rate.
const tick = 10 * time.Millisecond

// stat is the part of /proc/PID/stat that candor uses.
type stat struct {
	name            string
	state           byte
	parent, group   int
	flags           uint64
	cpu             time.Duration // with that of the children it has reaped
	threads         uint64
	started         uint64
	stack           uint64 // moves with each exec; 0 without the right to trace
	blocked         uint64
	ignored, caught uint64
	exitStatus      syscall.WaitStatus
}

func file(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readStat(pid int) (stat, bool) { return parseStat(ReadText(file(pid, "stat"))) }

func parseStat(line string) (stat, bool) {
	// The name is the process's own choice, and may hold spaces and brackets.
	open, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	if open < 0 || end < open {
		return stat{}, false
	}
	var fields [53]uint64 // numbered as in proc(5)
	s, n := stat{name: line[open+1 : end]}, 3
	for field := range strings.FieldsSeq(line[end+1:]) {
		if n == 3 {
			s.state = field[0]
		} else if n < len(fields) && field[0] != '-' {
			fields[n], _ = strconv.ParseUint(field, 10, 64)
		}
		n++
	}
	s.parent, s.group, s.flags = int(fields[4]), int(fields[5]), fields[9]
	s.cpu = time.Duration(fields[14]+fields[15]+fields[16]+fields[17]) * tick
	s.threads, s.started, s.stack = fields[20], fields[22], fields[28]
	s.blocked, s.ignored, s.caught = fields[32], fields[33], fields[34]
	s.exitStatus = syscall.WaitStatus(fields[52])
	return s, n > 33
}

// dead is false for a process whose first thread has exited while others run.
func (s stat) dead() bool { return (s.state == 'Z' || s.state == 'X') && s.threads <= 1 }

func (s stat) dying() bool {
	const exiting = 0x4 // PF_EXITING
	return s.flags&exiting != 0 && !s.dead()
}

// Ancestors returns the parents of a process, nearest first, as far as they are visible.
func Ancestors(pid int) (list []int) {
	const deepest = 1000
	for s, ok := readStat(pid); ok && s.parent > 0 && len(list) < deepest; s, ok = readStat(s.parent) {
		list = append(list, s.parent)
	}
	return list
}
