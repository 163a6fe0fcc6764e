package owners

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestACheckLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"it hangs behind timeout":     "timeout 999 WORK; :",
		"it hangs in a new session":   "setsid -w WORK; :",
		"it hangs and left a daemon":  "setsid -f WORK; sleep 999",
		"it ends and leaves a child":  "WORK & sleep .1",
		"it ends and leaves a daemon": "setsid -f WORK; sleep .1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireNothingLeft(t, line)
		})
	}
}

// In the line, WORK stands for a process that counts its start and never ends.
func requireNothingLeft(t *testing.T, line string) {
	starts := container.Dir(t) + "/starts"
	work := container.File(t, "#!/bin/sh\necho >>"+starts+"\nexec sleep 777")
	// The wrapper dies of the stop signal, which is when a leftover's failure would count.
	c := container.Script(t, "db 0.5 0; :", "--live", "exec:"+strings.ReplaceAll(line, "WORK", work),
		"--check-timeout", "300ms", "--check-interval", "10ms", "--check-failures", "1000000")
	c.AwaitDB()
	c.Until("several attempts", func() bool {
		content, _ := os.ReadFile(starts)
		return len(content) >= 4
	})
	c.Until("the earlier attempts' processes ending", func() bool { return count(c, "sleep 777") <= 1 })
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestWhatAPreStopCommandLeavesIsStoppedAndNotBlamed(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	daemon := container.File(t, fmt.Sprintf("#!/bin/sh\ntrap 'touch %[1]s/stopped; exit 1' TERM\ntouch %[1]s/up\nwhile :; do sleep .05; done 2>/dev/null", dir))
	c := container.Script(t, "db 0 0; :", "--pre-stop", "setsid -f "+daemon+"; "+container.WaitFor(dir+"/up"), "--pre-stop-timeout", "1h")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.FileExists(t, dir+"/stopped")
}
