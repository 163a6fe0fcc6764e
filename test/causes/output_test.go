//go:build servers

package causes

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// piped starts a script whose stdout is a pipe that the test reads, or does not.
func (p *pod) piped(script string) (*container.Container, *os.File) {
	reader, writer, err := os.Pipe()
	require.NoError(p.t, err)
	defer writer.Close()
	p.t.Cleanup(func() { reader.Close() })
	spec := p.spec([]string{watch}, "sh", "-c", script)
	spec.Adjust = func(cmd *exec.Cmd) { cmd.Stdout = writer }
	return container.Start(p.t, spec), reader
}

func TestStreamsThatShareAFileKeepTheirOrder(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "for i in $(seq 2000); do echo out $i; echo err $i >&2; done; printf '\\0\\377end\\n'; exit 3", watch)
	c.RequireEnding(3, "failed")
	var want strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&want, "out %d\nerr %[1]d\n", i+1)
	}
	require.True(t, strings.HasPrefix(c.Output(), want.String()+"\x00\xffend\n"))
}

func TestTheVerdictBeginsOnALineOfItsOwn(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "printf 'writing a crash dump...' >&2; exit 3", watch)
	c.RequireEnding(3, "failed")
	require.Contains(t, c.Output(), "writing a crash dump...\n")
}

func TestAJobsOutputWaitsForItsReader(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	c, reader := p.piped("head -c 100000 /dev/zero; echo apart >&2")
	c.Until("the job's end", func() bool {
		content, _ := os.ReadFile(filepath.Join(p.dir, "message"))
		return bytes.Contains(content, []byte("completed"))
	})
	got, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, make([]byte, 100000), got)
	require.Zero(t, c.Wait())
	require.Contains(t, c.Output(), "apart")
}

func TestAStalledReaderHidesNoCauseAndHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	c, _ := p.piped("head -c 100000 /dev/zero; echo; " + noSpace + "exit 3")
	p.requireCause(c, model.DiskFull, "No space")

	c, _ = p.piped("yes & exec db 0 0 >&2")
	c.AwaitDB()
	require.Zero(t, c.Stop())
}

func TestAReaderThatHasGoneDoesNotEndTheServer(t *testing.T) {
	t.Parallel()
	c, reader := newPod(t).piped("seq 500000 && exec db 0 0 >&2")
	reader.Close()
	c.AwaitDB()
	c.Await("is lost, as it cannot be written")
	require.Zero(t, c.Stop())
}

func TestAnotherUserCanOpenDevStdout(t *testing.T) {
	t.Parallel()
	need.Root(t)
	c := container.Candor(t, watch, "--", "setpriv", "--reuid=65534", "sh", "-c", "echo one >/dev/stdout; echo two >/dev/stderr")
	require.Zero(t, c.Wait())
	require.Equal(t, "one\ntwo\n", c.Output())
}

func TestOutputIsDirectWithNoPresetAndNoFlag(t *testing.T) {
	t.Parallel()
	const direct = `test "$(readlink /proc/$$/fd/1)" = "$(readlink /proc/1/fd/1)"`
	require.Zero(t, container.Script(t, direct).Wait())
	require.Equal(t, 1, container.Script(t, direct, "--preset=redis").Wait())
}

func TestRestartsLeaveNoPipeBehind(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	c := p.script(noSpace+"exit 3", watch, "--restart=always", "--backoff=0", "--max-restarts=unlimited")
	c.AwaitCount("candor: failed: ", 100)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.PID()))
	require.NoError(t, err)
	require.Less(t, len(open), 50)
	c.Stop()
}
