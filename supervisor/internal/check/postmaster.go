package check

import (
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// Postgres forks for every connection, which is most of what a check costs. But one process, the postmaster, decides whether a client is
// let in, and it has to wake before it can answer differently: for a shutdown, a crash, or one more client. So while /proc shows that the
// postmaster has not woken, its last answer stands, and an attempt (one execution of the health check) can pass without a connection.

const (
	// wakesPerConnection is how often a check wakes the postmaster: once to fork the backend, and once to reap it.
	wakesPerConnection = 2
	// maxSkipped limits the consecutive attempts with no connection, since only a real login shows that logins are stuck behind a lock.
	maxSkipped = 2
)

// postmaster decides which attempts on an idle Postgres can skip the connection.
type postmaster struct {
	// expectedSleeps is what sleepCount will return for the postmaster if nothing has woken it but the check's
	// last connection. It is 0 if unknown.
	expectedSleeps uint64
	skipped        int // consecutive attempts that made no connection
}

// trySkip takes the present sleep count, and reports whether this attempt can pass without a connection.
func (p *postmaster) trySkip(sleeps uint64) bool {
	if sleeps != 0 && sleeps == p.expectedSleeps && p.skipped < maxSkipped {
		p.skipped++
		return true
	}
	*p = postmaster{}
	return false
}

// recordServing records that a connection found the server serving. sleeps is the count from just before that connection.
func (p *postmaster) recordServing(sleeps uint64) {
	if sleeps != 0 {
		p.expectedSleeps = sleeps + wakesPerConnection
	}
}

// sleepCount returns how often a process has gone to sleep, which rises by one after each waking. It returns 0 for pid 0,
// and for a process that is not simply asleep: one that is running, stopped, in disk wait or gone.
func sleepCount(pid model.PID) uint64 {
	if pid == 0 {
		return 0
	}
	status := linux.ReadText("/proc/" + strconv.Itoa(int(pid)) + "/status")
	if !strings.Contains(status, "\nState:\tS") {
		return 0
	}
	return linux.NumberAfter(status, "voluntary_ctxt_switches:")
}
