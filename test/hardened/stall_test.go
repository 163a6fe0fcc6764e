//go:build servers

package hardened

import (
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// switchingItself is a command that changes user with no exec, as mariadbd --user does. Nobody may read its /proc/PID/io then.
func switchingItself(t *testing.T, then string) string {
	return need.Program(t, "perl", "perl-base") + " " + container.File(t, "use POSIX; setgid(4100); setuid(4100); "+then)
}

func TestAStallOfAnotherUserIsSeenWithoutCapSysPtrace(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"after an exec": as("4100") + `sh -c 'while echo waiting; do sleep 0.2; done'`,
		"with no exec":  switchingItself(t, "sleep"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startHardened(t, "exec "+command, "--ready", container.NewGate(t).Check(), "--stall-timeout", "1s")
			c.RequireEnding(75, "never-ready")
		})
	}
}

// Both write for more than twice the timeout, and use next to no CPU.
func TestAnotherUsersSlowWritesAreNoStall(t *testing.T) {
	t.Parallel()
	const writes = `open(my $f, ">", "/tmp/data") or die; for (1..50) { syswrite($f, "x" x 65536); select(undef, undef, undef, 0.1) } exit 7`
	for name, command := range map[string]string{
		"after an exec": as("4100") + "perl " + container.File(t, writes),
		"with no exec":  switchingItself(t, writes),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startHardened(t, "exec "+command, "--ready", container.NewGate(t).Check(), "--stall-timeout", "2s")
			c.RequireEnding(7, "failed")
		})
	}
}
