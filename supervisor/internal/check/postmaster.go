package check

// Postgres forks for every connection, and that is most of what a check costs, whatever is then said.
// But one process, the postmaster, decides whether a client is let in, and it has to wake to change
// its mind: for a shutdown, a crash, or one more client. While it sleeps, its last answer stands.

const (
	// wakesPerConnection is one to fork the backend and one to reap it.
	wakesPerConnection = 2
	// mostSpared bounds the delay in finding what only a connection shows, such as logins that wait for a lock.
	mostSpared = 2
)

// postmaster spares an idle Postgres some connections.
type postmaster struct {
	// expected is its count of sleeps if nothing has woken it but the last connection, or 0.
	expected uint64
	spared   int
}

// stillServes takes the present count of sleeps, and reports whether this attempt can do without a connection.
func (p *postmaster) stillServes(sleeps uint64) bool {
	if sleeps != 0 && sleeps == p.expected && p.spared < mostSpared {
		p.spared++
		return true
	}
	*p = postmaster{}
	return false
}

// served notes a connection that found it serving, with the count from just before.
func (p *postmaster) served(sleeps uint64) {
	if sleeps != 0 {
		p.expected = sleeps + wakesPerConnection
	}
}
