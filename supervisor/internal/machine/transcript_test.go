package machine

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

var rewrite = flag.Bool("rewrite", false, "replace the indented lines of the transcripts with what the machine does now")

// A transcript is a comment, a "candor FLAGS" line, and then what happens, with
// the machine's answers indented. Log lines appear by level only, never by wording.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			require.NoError(t, err)
			play := &player{t: t}
			for line := range strings.Lines(string(want)) {
				if line[0] != ' ' {
					play.out.WriteString(line)
				}
				if words := strings.Fields(line); line[0] != ' ' && line[0] != '#' && len(words) > 0 {
					play.do(words[0], words[1:])
				}
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(path, []byte(play.out.String()), 0o644))
				return
			}
			require.Equal(t, string(want), play.out.String())
		})
	}
}

type player struct {
	*kernel
	t    *testing.T
	cfg  *model.Config
	out  strings.Builder
	read *SnapshotTaken // what a hung snapshot has seen, and will tell
}

func (p *player) do(verb string, args []string) {
	if p.kernel != nil {
		p.wait(time.Nanosecond) // so that what happens later is younger
	}
	switch verb {
	case "candor", "first-boot":
		emptyDir := map[string]string{"first-boot": "/data"}[verb]
		if !strings.Contains(strings.Join(args, " "), "--config") {
			args = append(args, "--", "db")
		}
		var err error
		p.cfg, err = config.FromArguments(args, nil)
		require.NoError(p.t, err)
		p.kernel = newKernel(p.cfg, p.print)
		p.emptyDir = emptyDir
		if emptyDir == "" {
			p.reach = server.Network
		}
		p.step(MemoryRead{Limit: 1 << 30})
		p.step(Tick{})
	case "signal":
		p.step(Signal{Signal: p.signal(args[0]), StartupProbeFailed: len(args) > 1 && args[1] == "startup-refused", LivenessProbeFailed: len(args) > 1 && args[1] == "live-refused"})
	case "wait":
		d, err := time.ParseDuration(args[0])
		require.NoError(p.t, err)
		p.wait(d)
	case "exit":
		code, err := strconv.Atoi(args[1])
		ended := exitcode.Status{Code: code}
		if err != nil {
			ended.Signal = p.signal(args[1])
		}
		p.die(p.pid(args[0]), ended)
		p.step(Tick{})
	case "fork":
		p.shape(p.fork(p.pid(args[0]), p.pid(args[1])), args[2:])
	case "exec":
		simProcess := p.processes[p.pid(args[0])]
		simProcess.ExecID++
		simProcess.ShellOrExecTool = false
		p.shape(simProcess, args[1:])
	case "is":
		p.shape(p.processes[p.pid(args[0])], args[1:])
	case "freeze":
		p.processes[p.pid(args[0])].Stopped = true
		p.step(Frozen{p.pid(args[0]), true})
	case "check":
		states := map[string]model.CheckState{"serving": model.Serving, "recovering": model.NotServing, "silent": model.NoAnswer, "hung": model.NoAnswer}
		program := 0
		if len(args) > 1 {
			program = int(p.pid(args[1]))
		}
		p.step(Checked{p.runs[program], 0, model.CheckResult{State: states[args[0]], TimedOut: args[0] == "hung"}})
	case "pid-file":
		p.pidFile = p.pid(args[0])
		p.wait(100 * time.Millisecond)
	case "evidence":
		p.evidence = map[string]exitcode.Shutdown{"clean": exitcode.ShutdownClean, "failed": exitcode.ShutdownFailed}[args[0]]
	case "says":
		p.step(ServerReported{p.runs[0], p.pid(args[0]), args[1] == "shutting-down"})
	case "script-names-a-client":
		p.machine.programs[0].run.namesClient = true
	case "fatal-line":
		p.step(OutputMatched{Run: p.runs[0], Fatal: true})
	case "order":
		p.step(AdminRequest{Verb: model.Verb(args[0]), Program: args[1]})
	case "add", "remove", "stop-for":
		p.rearrange(verb, args)
	case "oom-kill":
		p.step(OOMKilled{1})
	case "memory-runs-out":
		p.step(MemoryRunningOut{})
	case "no-memory-limit":
		p.step(MemoryRead{})
	case "pre-stop-done":
		p.step(PreStopEnded{p.runs[0]})
	case "inner-joins":
		p.step(NestedPresence{})
	case "inner-is":
		p.step(map[string]NestedState{"serving": NestedServing, "silent": NestedUnavailable, "held": NestedHeld}[args[0]])
	case "inner-verdict":
		p.step(NestedEnding{exitcode.Ending{Reason: exitcode.Reason(args[0]), Code: int(p.pid(args[1]))}})
	case "no-proc":
		p.blind = true
	case "proc-hangs":
		p.hung = true
	case "proc-answers":
		p.hung = false
		if p.read == nil {
			p.do("proc-reads", nil)
		}
		read := *p.read
		p.read = nil
		p.step(read)
	case "proc-reads":
		p.read = new(p.snapshot(TakeSnapshot{SnapshotQuery: model.SnapshotQuery{Usage: true}}))
	case "data-is-written":
		p.written = true
	case "output-ends-fatally":
		p.fatal = true
	case "directory-is":
		p.refusal, p.shared = args[0], args[0] == "shared"
	case "refuses-to-stop":
		p.step(StopRefused{p.runs[0]})
	case "timer-finds":
		p.step(DatabaseRecognised{p.runs[0], database.Find(args[0])})
	case "server-listens":
		p.reach = map[string]server.Reach{"nowhere": server.Nobody, "on-loopback": server.Loopback, "on-the-network": server.Network}[args[0]]
	case "new-kernel":
		p.newKernel = true
	case "on-kubernetes":
		p.machine.env.Kubernetes, p.machine.programs[0].run.env.Kubernetes = true, true
	case "message-has":
		p.say("%t", strings.Contains(p.finish.Message, strings.Join(args, " ")))
	case "routes":
		p.routes()
	default:
		p.t.Fatalf("unknown step %q", verb)
	}
}

func (p *player) shape(simProcess *simProcess, traits []string) {
	for _, trait := range traits {
		switch name, value, _ := strings.Cut(trait, "="); name {
		case "shell":
			simProcess.ShellOrExecTool = true
		case "ignoring":
			simProcess.Ignored |= model.SignalSetOf(p.signal(value))
		case "catching":
			simProcess.Caught |= model.SignalSetOf(p.signal(value))
		case "named":
			simProcess.Name = value
		case "adopted":
			simProcess.parent = 0
		case "missed":
			simProcess.missedOnce = true
		case "listening":
			simProcess.Ignored = 0
		case "setsid":
			simProcess.Group = simProcess.PID
		case "fed", "unfed":
			simProcess.ReadsPipe = name == "fed"
		case "dying":
			simProcess.Dying = true
		case "with":
			simProcess.Args = []string{simProcess.Name, value}
		case "pending":
			simProcess.Pending = model.SignalSetOf(p.signal(value))
		case "under-gvisor":
			simProcess.SignalsHidden = true
		case "forbidden":
			simProcess.Unsignalable = true
		case "opaque":
			simProcess.IOUnreadable = true
		case "working":
			simProcess.IO += 1 << 20
		default:
			p.t.Fatalf("unknown trait %q", trait)
		}
	}
}

func (p *player) pid(text string) model.PID {
	n, err := strconv.Atoi(text)
	require.NoError(p.t, err)
	return model.PID(n)
}

func (p *player) signal(name string) syscall.Signal {
	sig, err := signals.Parse(name)
	require.NoError(p.t, err)
	return sig
}

func (p *player) say(format string, args ...any) {
	fmt.Fprintf(&p.out, "    %-7s "+format+"\n", append([]any{p.now.Sub(epoch).Round(time.Microsecond)}, args...)...)
}

func (p *player) routes() {
	snapshot := model.Status{Programs: p.machine.Programs()}
	code := func(probe model.Probe) int {
		if len(snapshot.ProbeFailures(probe)) > 0 {
			return 503
		}
		return 200
	}
	p.say("%s: startup %d, live %d, ready %d", snapshot.Programs[0].State, code(model.StartupProbe), code(model.LiveProbe), code(model.ReadyProbe))
}

func (p *player) print(effect Effect) {
	switch e := effect.(type) {
	case Spawn:
		p.say("spawn %s as %d", p.cfg.Programs[e.Run.Program].Name, p.nextPID-10)
	case Send:
		p.say("send %s to %d", signals.Name(e.Signal), e.To)
		if target := p.processes[e.To]; target != nil && e.Signal == syscall.SIGSTOP {
			target.Stopped = true
		}
		if e.Signal == syscall.SIGKILL {
			for _, pid := range p.recipients(e) {
				p.die(pid, exitcode.Status{Signal: e.Signal})
			}
		}
	case ProgramAdded:
		p.cfg.Programs = append(p.cfg.Programs, e.Program) // so that its id is its position here
	case RunPreStop:
		p.say("run pre-stop")
	case AddCheck:
		p.say("add check %s", e.Check.Name)
	case KillPreStop:
		p.say("kill pre-stop")
	case Log:
		if e.Level >= model.Warn {
			p.say("log %s", map[model.Level]string{model.Warn: "warning", model.Error: "error"}[e.Level])
		}
	case Reply:
		switch {
		case e.Problem != "":
			p.say("reply refused")
		case e.Failure != "":
			p.say("reply done, with a failure")
		default:
			p.say("reply done")
		}
	case Ended:
		if e.Cause != "" {
			p.say("cause %s", e.Cause)
		}
		p.say("%s ended: %s", p.cfg.Programs[e.Run.Program].Name, e.Ending.Reason)
	case SetupChanged:
		p.say("set-up %s", e.State)
	case Finish:
		p.say("EXIT %d, %s", e.Ending.Code, e.Ending.Reason)
	}
}
