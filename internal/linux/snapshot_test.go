package linux

import (
	"io"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func TestASnapshotCountsWhatAProcessWritesAsItsIO(t *testing.T) {
	writer := exec.Command("cat")
	input, err := writer.StdinPipe()
	require.NoError(t, err)
	output, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	defer func() {
		require.NoError(t, input.Close())
		require.NoError(t, writer.Wait())
	}()
	// The kernel counts a write as it returns, so only the echo of a further byte shows that it has been counted.
	const written = 4096
	for _, size := range []int{written, 1} {
		_, err = input.Write(make([]byte, size))
		require.NoError(t, err)
		_, err = io.ReadFull(output, make([]byte, size))
		require.NoError(t, err)
	}

	seen := TakeSnapshot(model.SnapshotQuery{Usage: true}).Processes
	i := slices.IndexFunc(seen, func(p model.Process) bool { return int(p.PID) == writer.Process.Pid })
	require.NotEqual(t, -1, i, "cat is not among %v", seen)
	require.False(t, seen[i].IOUnreadable)
	require.GreaterOrEqual(t, seen[i].IO, uint64(written))
}
