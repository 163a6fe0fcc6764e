package supervisor

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/supervisor/internal/memory"
)

// checkPIDLimits refuses a limit that leaves no room for that many threads and for each program's first process.
// Go's runtime dies with a stack dump if it cannot create a thread, and that would take the database along.
func checkPIDLimits(threads, programs int) error {
	const runtimeThreads = 6 // the main thread, sysmon, the template thread, two for os/signal, and one that the scheduler may add
	threads += runtimeThreads
	tooLow := func(what string, limit, least int, where string) error {
		return fmt.Errorf("%s of %d is too low, as candor needs up to %d threads with these settings; raise it (%s) to at least %d, plus the server's own threads and processes",
			what, limit, threads, where, least)
	}
	for _, limit := range memory.PIDLimits() {
		others := max(0, limit.Current-int(linux.ParseValue(linux.ReadText("/proc/self/status"), "Threads:")))
		if least := others + threads + programs; limit.Max < least {
			return tooLow("the pids limit", limit.Max, least, "docker run --pids-limit, or the kubelet's podPidsLimit")
		}
	}
	// This limit does not bind root. It also counts the user's processes in other containers, which cannot be seen from here.
	var nproc unix.Rlimit
	if least := threads + programs; os.Getuid() != 0 && unix.Getrlimit(unix.RLIMIT_NPROC, &nproc) == nil && nproc.Cur < uint64(least) {
		return tooLow("the user's process limit", int(nproc.Cur), least, "ulimit -u, or docker run --ulimit nproc")
	}
	return nil
}
