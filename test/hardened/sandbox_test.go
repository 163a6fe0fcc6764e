//go:build servers

package hardened

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// Under gVisor, each process sees another inode for the same namespace.
func TestSubcommandsFindTheirOwnCandorWhereNamespacesHaveNoLastingInode(t *testing.T) {
	t.Parallel()
	const madeUp = "d=$(mktemp -d); : >$d/pid; mount -n --bind $d /proc/$$/ns\n"
	ask := func(c *container.Container, subcommand string) int {
		_, code := c.Exec("sh", "-ec", madeUp+"exec candor "+subcommand)
		return code
	}
	held := container.Start(t, container.Spec{Setup: madeUp, Args: container.ScriptArgs("exec db 0 0")})
	neighbour := container.Start(t, container.Spec{Setup: madeUp, Args: container.ScriptArgs("exec db 0 0"), Network: held.Network})
	for _, c := range []*container.Container{held, neighbour} {
		c.AwaitDB()
		c.Until("candor probe ready passing", func() bool { return ask(c, "probe ready") == 0 })
	}
	require.Equal(t, 0, ask(held, "hold"))
	require.Equal(t, 1, ask(held, "probe ready"))
	require.Equal(t, 0, ask(neighbour, "probe ready"))
	require.Equal(t, 0, ask(held, "resume"))
	held.AwaitCount("up ", 2)
}
