package states

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/test/testkit/container"
)

// pod is the two volumes that one container after another uses.
type pod struct {
	t           *testing.T
	state, data string
}

// newPod has seen one container fail.
func newPod(t *testing.T) pod {
	p := pod{t, container.Dir(t), container.Dir(t)}
	p.start("touch "+p.data+"/table; exit 3").RequireEnding(3, "failed")
	return p
}

func (p pod) start(script string, flags ...string) *container.Container {
	return container.Script(p.t, script, append([]string{"--name", "db", "--state-dir", p.state, "--data-dir", p.data, "--lock-timeout", "1h"}, flags...)...)
}

// flushing returns a container whose stop lasts until the gate opens.
func (p pod) flushing() (*container.Container, container.Gate) {
	flushed := container.NewGate(p.t)
	old := p.start(flushesUntil(flushed))
	old.AwaitDB()
	old.Signal(syscall.SIGTERM)
	old.Await("flushing")
	return old, flushed
}

func (p pod) reasons() (reasons []exitcode.Reason) {
	for _, e := range endings(p.t, p.state) {
		reasons = append(reasons, e.Reason)
	}
	return reasons
}

func TestTheHistoryGoesOnInAContainerThatStartsWhileTheOldOneFlushes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"on the same data", "on other data"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, address := newPod(t), container.Address()
			old, flushed := p.flushing()
			if name == "on other data" {
				p.data = container.Dir(t)
			}
			next := p.start("exec db 0 0", "--listen", address)
			next.Await("another running candor uses it")
			if name == "on other data" {
				next.AwaitDB()
			}
			flushed.Open()
			old.RequireEnding(0, "stopped")
			next.AwaitDB()
			next.AwaitMetric(address, "candor_state_persistent", 1)
			next.AwaitMetric(address, `candor_exits_total{program="db",reason="failed"}`, 1)
			next.AwaitMetric(address, `candor_exits_total{program="db",reason="stopped"}`, 1)
			require.Zero(t, next.Stop())
			require.Equal(t, []exitcode.Reason{"failed", "stopped", "stopped"}, p.reasons())
		})
	}
}

func TestRequireDataHoldsInAContainerThatStartsWhileTheOldOneFlushes(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(dir string) error{
		"emptied":  func(dir string) error { return os.Remove(dir + "/table") },
		"replaced": func(dir string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)) }, // so the old lock is not in the way
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t)
			_, flushed := p.flushing()
			require.NoError(t, lose(p.data))
			next := p.start("echo started from nothing", "--require-data")
			next.Until("it waiting for the old one", func() bool { return program(next, "db").Detail != "" })
			flushed.Open()
			next.RequireEnding(74, "data-dir")
			require.Contains(t, next.Verdict(), "held data before and is empty now")
			require.NotContains(t, next.Output(), "started from nothing")
		})
	}
}

func TestRequireDataRefusesAnEmptyDirectoryIfTheOldContainerKeepsTheHistory(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.flushing()
	p.data = container.Dir(t)
	next := p.start("echo started from nothing", "--require-data", "--lock-timeout", "3s")
	next.RequireEnding(74, "data-dir")
	require.Contains(t, next.Verdict(), "another container still has the history")
}
