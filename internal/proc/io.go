package proc

import (
	"os"
	"strings"

	"github.com/candor-init/candor/internal/kernfs"
)

// ioOf counts writes of any kind, but reads only from storage: starting `sleep` in a loop reads a lot.
// opaque means that the process may be doing I/O that the count does not show.
func ioOf(pid int) (bytes uint64, opaque bool) {
	table := kernfs.Read(file(pid, "io"))
	if table == "" { // Without CAP_SYS_PTRACE, only the process's own user may read it.
		asOwner(pid, func() { table = kernfs.Read(file(pid, "io")) })
	}
	if table != "" {
		return kernfs.Value(table, "read_bytes:") + max(kernfs.Value(table, "write_bytes:"), kernfs.Value(table, "wchar:")), false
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
		status := kernfs.Read(file(pid, "task/"+thread.Name()+"/status"))
		if strings.Contains(status, "\nState:\tD") { // One fsync can take minutes.
			return 0, true
		}
		bytes += bytesPerSwitch * (kernfs.Value(status, "voluntary_ctxt_switches:") + kernfs.Value(status, "nonvoluntary_ctxt_switches:"))
	}
	return bytes, bytes == 0 // gVisor counts no switches.
}
