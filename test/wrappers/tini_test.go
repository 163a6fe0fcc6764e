//go:build servers && bench

package wrappers

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// This measures the other half of the manual's table. Like docker stop, it gives a container ten seconds to end.
func TestEveryServerBehindEveryWrapperUnderTini(t *testing.T) {
	tini := need.Program(t, "tini", "tini")
	eachServerAndWrapper(t, func(t *testing.T, d database, w wrapper) {
		s := d.fresh(t)
		line := w.line(t, s)
		start := func() *container.Container {
			c := container.Start(t, container.Spec{Network: s.Network, Args: slices.Concat([]string{tini, "--"}, line)})
			c.Until("the server serving", s.Serving)
			return c
		}
		outcome := func(c *container.Container) string {
			for deadline := time.Now().Add(10 * time.Second); c.Running() && time.Now().Before(deadline); {
				time.Sleep(50 * time.Millisecond)
			}
			if c.SignalIfRunning(syscall.SIGKILL) {
				c.Wait()
				return "stays up"
			}
			return fmt.Sprint("exits ", c.Wait())
		}
		c := start()
		c.Kill("KILL", c.PIDOf(filepath.Base(s.Args[0])))
		killed := outcome(c)

		c = start()
		connectIdleClient(t, s)
		c.Signal(syscall.SIGTERM)
		stopped := outcome(c)
		t.Logf("kill -9: %s; stop: %s, clean %t", killed, stopped, clean(s, c))
	})
}
