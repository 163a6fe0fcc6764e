package linux

import (
	"os"
	"strings"
)

// ioOf counts writes of any kind, but reads only from storage: starting `sleep` in a loop reads a lot.
// opaque means that the process may be doing I/O that the count does not show.
func ioOf(pid int) (bytes uint64, opaque bool) {
	table := ReadText(file(pid, "io"))
	if table == "" { // Without CAP_SYS_PTRACE, only the process's own user may read it.
		asOwner(pid, func() { table = ReadText(file(pid, "io")) })
	}
	if table != "" {
		return ParseValue(table, "read_bytes:") + max(ParseValue(table, "write_bytes:"), ParseValue(table, "wchar:")), false
	}
	if s, alive := readStat(pid); !alive || s.dead() || s.dying() {
		return 0, false
	}
	return mostIOOf(pid)
}

// mostIOOf is for a process that hides its I/O from its own user too, as one does that has switched user
// with no exec (mariadbd --user). All that is certain is that a thread which stays asleep starts no I/O.
// So each context switch counts as more bytes than any stall timeout asks for.
func mostIOOf(pid int) (bytes uint64, opaque bool) {
	const bytesPerSwitch = 1 << 30
	threads, _ := os.ReadDir(file(pid, "task"))
	for _, thread := range threads {
		status := ReadText(file(pid, "task/"+thread.Name()+"/status"))
		if strings.Contains(status, "\nState:\tD") { // One fsync can take minutes.
			return 0, true
		}
		bytes += bytesPerSwitch * (ParseValue(status, "voluntary_ctxt_switches:") + ParseValue(status, "nonvoluntary_ctxt_switches:"))
	}
	return bytes, bytes == 0 // gVisor counts no switches.
}
