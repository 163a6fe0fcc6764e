package machine

import (
	"cmp"
	"flag"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// The seed is fixed unless given: go test -rapid.seed=N -rapid.checks=100000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// life is one container with random settings, in a world where random things happen.
type life struct {
	*kernel
	t   *rapid.T
	cfg *model.Config

	requestedAt time.Time
	ownStop     bool // candor has begun a stop of a main program
	unanswered  int
	// firstCause is when something first gave a program a reason to end.
	firstCause time.Time
	lastFailed map[int]bool
	immortal   bool
}

func drawLife(t *rapid.T) *life {
	var args []string
	for _, choices := range [][]string{
		{"--restart on-failure", "--restart always", "--restart always --max-restarts unlimited"},
		{"--stop-signal INT", "--stop-signal TERM,5s,INT"},
		{"--stop-timeout 20s"}, {"--leftover-timeout 15s"}, {"--pre-stop drain"}, {"--signal-group"}, {"--on-oom report"},
		{"--pid-file /p"}, {"--on-unhealthy exit --check-failures 1"}, {"--start-timeout 40s", "--stall-timeout 40s"},
		{"--ready tcp://127.0.0.1:1 --live tcp://127.0.0.1:1"},
	} {
		if rapid.IntRange(0, 2).Draw(t, "set") == 2 {
			args = append(args, strings.Fields(rapid.SampledFrom(choices).Draw(t, "flag"))...)
		}
	}
	programs := rapid.SampledFrom([]string{"-- db", "-- db", "--config testdata/several.yaml", "--config testdata/mains.yaml"}).Draw(t, "programs")
	cfg, err := config.FromArguments(append(args, strings.Fields(programs)...), nil)
	require.NoError(t, err)
	l := &life{t: t, cfg: cfg, lastFailed: map[int]bool{}}
	l.kernel = newKernel(cfg, l.check)
	l.blind = rapid.IntRange(0, 9).Draw(t, "blind") == 9
	l.hung = rapid.IntRange(0, 19).Draw(t, "hung") == 19
	l.immortal = rapid.IntRange(0, 9).Draw(t, "immortal") == 9
	l.step(MemoryRead{Limit: 1 << 30})
	l.step(Tick{})
	return l
}

// check holds the properties that are true of every effect.
func (l *life) check(effect Effect) {
	switch e := effect.(type) {
	case Spawn:
		require.True(l.t, l.requestedAt.IsZero(), "something started after a stop request")
		if len(l.cfg.Programs) == 1 && !l.blind && !l.hung {
			require.Len(l.t, l.processes, 1, "the old tree was not gone before the next start")
		}
	case Send:
		l.checkSend(e)
	case StopBegan:
		l.ownStop = l.ownStop || !e.Requested
	case Reply:
		l.unanswered--
	case Ended:
		require.Equal(l.t, e.Ending.Reason.Failure(), e.Ending.Code != 0, "%+v", e.Ending)
		require.True(l.t, strings.HasPrefix(e.Ending.Message, "candor: "+string(e.Ending.Reason)+": "))
		if l.cfg.Programs[e.Run.Program].Main {
			l.lastFailed[e.Run.Program] = e.Ending.Reason.Failure()
			l.ownStop = l.ownStop && e.Next == ""
		}
	case Finish:
		for _, failed := range l.lastFailed {
			require.False(l.t, failed && e.Ending.Code == 0, "a failure exited 0")
		}
		require.Zero(l.t, l.unanswered, "an order was never answered")
		if !l.blind && !l.hung && !l.immortal {
			require.Empty(l.t, l.processes, "candor left before its tree")
		}
	}
}

func (l *life) checkSend(e Send) {
	require.True(l.t, e.To > 1 || e.To < -1, "a signal to %d", e.To)
	if e.Signal != syscall.SIGKILL {
		return
	}
	// The shortest deadline that can be drawn is the default --leftover-timeout.
	require.False(l.t, l.firstCause.IsZero(), "KILL with no cause")
	require.GreaterOrEqual(l.t, l.now.Sub(l.firstCause), l.cfg.Programs[0].Stop.LeftoverTimeout, "KILL before its deadline")
	if p := l.cfg.Programs[0]; len(l.cfg.Programs) == 1 && p.PIDFile == "" && l.machine.programs[0].run != nil && e.To == l.machine.programs[0].run.CommandPID {
		began := l.machine.programs[0].run.stop.Began()
		require.GreaterOrEqual(l.t, l.now.Sub(began), cmp.Or(p.Stop.Timeout, stop.FallbackTimeout), "the database was killed before its deadline")
		require.True(l.t, p.Stop.Timeout > 0 || l.ownStop, "a hidden kill timer")
	}
	for _, pid := range l.recipients(e) {
		if !l.immortal {
			l.die(pid, exitcode.Status{Signal: syscall.SIGKILL})
		}
	}
}

func (l *life) cause(after time.Duration) {
	if at := l.now.Add(after); l.firstCause.IsZero() || at.Before(l.firstCause) {
		l.firstCause = at
	}
}

func (l *life) happen() {
	t := l.t
	index := rapid.IntRange(0, len(l.cfg.Programs)-1).Draw(t, "program")
	run, program := l.runs[index], l.cfg.Programs[index]
	l.wait(time.Microsecond) // so that a process is younger than a signal that came before it
	var pid model.PID
	if len(l.processes) > 0 {
		pid = rapid.SampledFrom(l.pids()).Draw(t, "pid")
	}
	switch what := rapid.SampledFrom([]string{
		"wait", "wait", "exit", "exit", "fork", "fork", "exec", "check", "check", "pid-file", "hook", "freeze", "oom", "order", "hup", "stop",
	}).Draw(t, "what"); {
	case what == "wait":
		l.wait(rapid.SampledFrom([]time.Duration{10 * time.Millisecond, time.Second, 12 * time.Second}).Draw(t, "for"))
	case what == "exit" && pid != 0:
		l.cause(0)
		l.die(pid, rapid.SampledFrom([]exitcode.Status{{}, {Code: 1}, {Code: 143}, {Signal: syscall.SIGTERM}, {Signal: syscall.SIGKILL}}).Draw(t, "status"))
		l.step(Tick{})
	case what == "fork" && pid != 0:
		child := l.fork(pid, l.nextPID)
		l.nextPID += 10
		child.Ignored = rapid.SampledFrom([]model.SignalSet{0, model.SignalSetOf(syscall.SIGINT), model.SignalSetOf(syscall.SIGINT) | model.SignalSetOf(syscall.SIGTERM)}).Draw(t, "ignored")
		child.ReadsPipe = rapid.Bool().Draw(t, "reads a pipe")
		if rapid.Bool().Draw(t, "setsid") {
			child.Group = child.PID
		}
	case what == "exec" && pid != 0:
		l.processes[pid].ExecID++
		l.processes[pid].ShellOrExecTool = rapid.Bool().Draw(t, "launcher")
	case what == "check" && len(program.Checks) > 0:
		l.cause(0)
		l.step(Checked{run, 0, model.CheckResult{State: model.CheckState(rapid.IntRange(0, 2).Draw(t, "state"))}})
	case what == "pid-file" && pid != 0:
		l.pidFile = pid
	case what == "hook":
		l.step(PreStopEnded{run})
	case what == "freeze" && pid != 0:
		l.step(Frozen{pid, rapid.Bool().Draw(t, "frozen")})
	case what == "oom":
		l.cause(0)
		l.step(OOMKilled{1})
	case what == "order":
		l.cause(0)
		l.unanswered++
		l.step(AdminRequest{Verb: rapid.SampledFrom([]model.Verb{model.VerbHold, model.VerbResume, model.VerbRestart, model.VerbSignal}).Draw(t, "verb"), Program: program.Name, Signal: syscall.SIGHUP})
	case what == "hup":
		l.step(Signal{Signal: syscall.SIGHUP})
	case what == "stop":
		l.requestStop()
	}
}

func (l *life) requestStop() {
	l.cause(0)
	if l.requestedAt.IsZero() {
		l.requestedAt = l.now
	}
	l.step(Signal{Signal: syscall.SIGTERM})
}

func (l *life) live() {
	if p := l.cfg.Programs[0]; p.StartTimeout+p.StallTimeout > 0 {
		l.cause(p.StartTimeout + p.StallTimeout)
	}
	for range rapid.IntRange(0, 40).Draw(l.t, "events") {
		if l.finish == nil {
			l.happen()
			l.machine.Programs()
		}
	}
}

func TestAStopThatCandorBeginsAlwaysEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLife(t)
		l.live()
		// From here on no process helps: each ignores all but KILL.
		for _, p := range l.machine.programs {
			if run := p.id; p.inStop() && (p.run.stop.Initiator() == stop.ByCandor || p.run.stop.Initiator() == stop.ByItself) {
				l.wait(stop.FallbackTimeout + time.Minute)
				require.False(t, p.hasRun() && p.id == run, "%s is still stopping", p.cfg.Name)
			}
		}
	})
}

func TestARequestedStopEndsOnceTheProcessesObey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLife(t)
		l.blind, l.hung = false, l.machine.snapshot.pending
		if l.hung {
			t.Skip("with no view of the tree, candor cannot find every process")
		}
		signalled := map[model.PID]bool{}
		l.onEffect = func(effect Effect) {
			l.check(effect)
			if send, ok := effect.(Send); ok && send.Signal != syscall.SIGCONT {
				for _, pid := range l.recipients(send) {
					signalled[pid] = true
				}
			}
		}
		l.live()
		l.requestStop()
		for round := 0; l.finish == nil; round++ {
			require.Less(t, round, 300, "the stop never reached %v", l.pids())
			for _, pid := range l.pids() {
				if signalled[pid] && l.processes[pid] != nil {
					l.die(pid, exitcode.Status{})
					l.step(Tick{})
				}
			}
			l.wait(time.Second)
		}
	})
}

func TestAServerGetsEachStopSignalOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLife(t)
		got := map[Send]int{}
		l.onEffect = func(effect Effect) {
			l.check(effect)
			if send, ok := effect.(Send); ok && (send.Signal == syscall.SIGTERM || send.Signal == syscall.SIGINT) {
				for _, pid := range l.recipients(send) {
					if key := (Send{pid, send.Signal}); l.processes[pid].Ignored&model.SignalSetOf(send.Signal) == 0 {
						got[key]++
						require.Equal(t, 1, got[key], "%+v", key)
					}
				}
			}
		}
		if l.blind || l.hung {
			t.Skip("with no view of the tree, the group is signalled")
		}
		for range rapid.IntRange(0, 4).Draw(t, "children") {
			l.fork(rapid.SampledFrom(l.pids()).Draw(t, "parent"), l.nextPID)
			l.nextPID += 10
		}
		l.requestStop()
		for l.finish == nil && len(l.processes) > 0 {
			l.wait(rapid.SampledFrom([]time.Duration{0, time.Second, 12 * time.Second}).Draw(t, "for"))
			if len(l.processes) > 0 {
				l.die(rapid.SampledFrom(l.pids()).Draw(t, "pid"), exitcode.Status{Signal: syscall.SIGTERM})
				l.step(Tick{})
			}
		}
	})
}
