//go:build torture

package torture

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
)

// launch returns at the moment that PID 1 is about to exec candor.
//
// It starts with INT ignored. Go's runtime takes over TERM at once, but an ignored
// INT only when the program subscribes, which candor does after TERM. So the
// kernel's list of caught signals tells whether candor can see a stop yet.
func launch(t *testing.T, args []string) (c *container.Container, began time.Time) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "ours"), os.NewFile(uintptr(pair[1]), "theirs")
	defer ours.Close()
	c = container.Start(t, container.Spec{
		Args: args, Setup: "trap '' INT; echo >&3; read -r _ <&3; exec 3>&-",
		Adjust: func(cmd *exec.Cmd) { cmd.ExtraFiles = []*os.File{theirs} },
	})
	require.NoError(t, theirs.Close())
	_, err = ours.Read(make([]byte, 1))
	require.NoError(t, err)
	began = time.Now()
	_, err = ours.WriteString("\n")
	require.NoError(t, err)
	return c, began
}

func catches(c *container.Container, sig syscall.Signal) bool {
	mask, _ := strconv.ParseUint(status(c, "SigCgt"), 16, 64)
	return mask&(1<<(sig-1)) != 0
}

func subscribed(c *container.Container) bool { return catches(c, syscall.SIGINT) }

// pause is finer than time.Sleep, which rounds up to a millisecond.
func pause(d time.Duration) {
	left := unix.NsecToTimespec(int64(d))
	for unix.Nanosleep(&left, &left) == unix.EINTR {
	}
}

// instant is between 0.1 and 100 ms, as often in each order of magnitude.
func instant(r *rand.Rand) time.Duration {
	return time.Duration(float64(100*time.Microsecond) * math.Pow(1000, r.Float64()))
}

func TestTheLengthOfTheWindow(t *testing.T) {
	var untilRuntime, untilCandor []time.Duration
	for range container.Rounds(30, 300) {
		c, began := launch(t, container.ScriptArgs("exec sleep 999"))
		until := func(sig syscall.Signal) time.Duration {
			for !catches(c, sig) {
				require.True(t, c.Running() && time.Since(began) < container.Patience, "candor never subscribed")
				pause(20 * time.Microsecond)
			}
			return time.Since(began).Round(10 * time.Microsecond)
		}
		untilRuntime, untilCandor = append(untilRuntime, until(syscall.SIGTERM)), append(untilCandor, until(syscall.SIGINT))
		c.Stop() // at the very end of the window
		c.RequireEnding(0, "stopped")
	}
	for i, times := range [][]time.Duration{untilRuntime, untilCandor} {
		slices.Sort(times)
		t.Logf("from exec until %s: least %v, median %v, most %v",
			[]string{"Go's runtime catches TERM", "candor sees TERM"}[i], times[0], times[len(times)/2], times[len(times)-1])
	}
}

func TestAStopOrACrashAtAnyInstant(t *testing.T) {
	workers := 2 * runtime.NumCPU()
	results := make([]string, container.Rounds(400, 10_000))
	var working sync.WaitGroup
	for worker := range workers {
		working.Go(func() {
			for run := worker; run < len(results); run += workers {
				t.Run(strconv.Itoa(run), func(t *testing.T) { results[run] = oneRun(t, random(run)) })
			}
		})
	}
	working.Wait()
	outcomes := map[string]int{}
	for _, outcome := range results {
		outcomes[cmp.Or(outcome, "failed, or not run")]++
	}
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%5d %s", outcomes[outcome], outcome)
	}
}

type crash struct {
	script string
	code   int
	reason string
}

func oneRun(t *testing.T, r *rand.Rand) (outcome string) {
	dir := container.Dir(t)
	flags := append([]string{"--termination-log", dir + "/message"}, pick(r, nil, nil,
		[]string{"--state-dir", dir}, []string{"--signal-group"}, []string{"--ready", "exec:true"}, []string{"--pre-stop", "true"})...)
	flags = append(flags, "--watch-output", pick(r, "off", "on"))
	fault := pick(r, crash{"kill -9 $$", 137, "signaled"}, crash{"exit 3", 3, "failed"}, crash{"kill -HUP $$", 129, "signaled"})
	fault.script = pick(r, "", fmt.Sprintf("sleep %f; ", instant(r).Seconds()/4)) + fault.script
	ending := func(c *container.Container, code int, reason string) {
		requireMessage(t, c, dir+"/message", code, reason)
		c.RequireMessage(dir + "/message")
	}

	switch r.IntN(5) {
	case 0:
		c, _ := launch(t, container.ScriptArgs(fault.script, flags...))
		ending(c, fault.code, fault.reason)
		return "crash"
	case 1:
		c, _ := launch(t, container.ScriptArgs(fault.script, flags...))
		outcome = stopAtRandom(c, r)
		if outcome == byTheRuntime {
			return outcome
		}
		if c.Wait() == 0 {
			ending(c, 0, "stopped")
			return "race, won by the " + outcome
		}
		ending(c, fault.code, fault.reason)
		return "race, won by the crash"
	}

	text := pick(r, "exec sleep 999", "exec db 0.01 0", "db 0.01 0; :", "setsid db 0.01 0 & exec sleep 999",
		"trap : TERM; exec db 0.01 0", "trap : TERM; exec env nice sh -c 'trap : TERM; exec db 0.01 0'")
	if r.IntN(3) == 0 {
		text, flags = pick(r, wrappers...), append(flags, "--server", "db")
	}
	if strings.Contains(text, "| cat") && slices.Contains(flags, "--signal-group") {
		text = wrappers[0] // That flag asks for the log's reader to be ended too, after which no server can stop cleanly.
	}
	// With --stop-signal, the repeat of a stop that did get through changes nothing.
	c, _ := launch(t, container.ScriptArgs(text, append(flags, "--stop-signal", "TERM", "--restart", pick(r, "never", "always"))...))
	outcome = stopAtRandom(c, r)
	if outcome != byTheRuntime {
		ending(c, 0, "stopped")
		require.Equal(t, strings.Contains(c.Output(), "up "), strings.Contains(c.Output(), "flushed"), "a server that was up has flushed")
		require.NotContains(t, c.Output(), "aborted")
		require.NotContains(t, c.Output(), "Restarting")
	}
	return outcome
}

const (
	afterTheWindow = "stop after the window"
	inTheWindow    = "stop in the window, repeated after it"
	byTheRuntime   = "stop in the window, which Go's runtime answered with exit code 2"
)

// stopAtRandom sends one TERM. Only if candor could not see it yet may it be lost, or end candor.
func stopAtRandom(c *container.Container, r *rand.Rand) string {
	term := func() { c.SignalIfRunning(syscall.SIGTERM) } // a crash may have come first
	// Half of the delays count from the end of the window, so that a slow machine does not spend them all in it.
	for late, began := r.IntN(2) == 0, time.Now(); late && time.Since(began) < container.Patience && c.Running() && !subscribed(c); {
		pause(50 * time.Microsecond)
	}
	pause(instant(r))
	strict := subscribed(c) || !c.Running()
	term()
	if strict {
		return afterTheWindow
	}
	c.Until("candor subscribing", func() bool { return !c.Running() || subscribed(c) })
	term()
	if c.Wait() == 2 { // candor may have got some way while another thread was dying
		return byTheRuntime
	}
	return inTheWindow
}
