package config

import (
	"strings"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Groups is the table of settings.
var Groups = []Group{
	{"Database", []Setting{
		{Name: "preset", Arg: "NAME", Scope: Own, OffReachesAll: true, Help: "Defaults for one database; else inferred from the command, unless this is none", choices: database.Names,
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Preset, preset, v) }},
		{Name: "db-address", Arg: "HOST:PORT", Kind: Address, Scope: Own, Help: "Where the preset's checks find the database",
			apply: func(_ *model.Config, _ *model.Program, v string) error { return into(new(string), address, v) }, show: func(v string) string { return v[strings.LastIndex(v, "@")+1:] }},
		{Name: "name", Arg: "NAME", Scope: Own, Help: "The program's name in messages and metrics; else the preset, else the command's base name",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Name, programName, v) }},
		{Name: "user", Arg: "USER[:GROUP]", Scope: Shared, Help: "Run the program as this user, with its groups and HOME",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.User, LookUpUser, v) }},
		{Name: "chdir", Arg: "DIR", Kind: Path, Scope: Shared, Help: "Run the program in this directory",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Dir, asText, v) }},
		{Name: "server", Arg: "NAME", Kind: List, Scope: Own, Help: "The name of the database's own process (a JVM's main class), wherever it is below the command; none follows only the command",
			apply: func(_ *model.Config, p *model.Program, v string) error { return setServer(&p.Server, v) }},
		{Name: "pid-file", Arg: "PATH", Kind: Path, Scope: Own, Help: "The database is the process named in this file, whoever starts it",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.PIDFile, asText, v) }},
		{Name: "hold-file", Arg: "PATH", Kind: Path, Scope: Own, Help: "While this file exists, stay up without starting the program",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.HoldFile, asText, v) }},
		{Name: "watch-output", Arg: "auto|on|off", Default: "auto", Scope: Own, Help: "Pass the program's output through candor, unchanged, to find why it failed; auto: with a preset and no terminal",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.WatchOutput, watchMode, v) }},
		{Name: "server-log", Arg: "PATH", Kind: Path, KeepsOff: true, Scope: Own, Help: "A file or glob whose end is read after a failure; by default Postgres's current log file, if it has one",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.ServerLog, glob, v) }},
	}},
	{"Exit policy", []Setting{
		{Name: "ok-codes", Arg: "LIST", Kind: List, Default: "0", Scope: Own, Help: "Exit codes that mean success at any time",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Exit.OK, statusList, v) }, doubt: doubtOKCodes},
		{Name: "stop-codes", Arg: "LIST", Kind: List, Scope: Own, Help: "Exit codes that are also clean, after a requested stop only",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Exit.Stop, statusList, v) }},
		{Name: "oom-codes", Arg: "LIST", Kind: List, Scope: Own, Help: "Exit codes with which the program says out of memory",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Exit.OOM, statusList, v) }},
		{Name: "on-exit-zero", Arg: "auto|fail|pass", Default: "auto", Scope: Own, Help: "Whether an unrequested success is a failure; auto: once a --ready check has passed and there is no terminal",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.ExitZero, oneOf(model.ExitZeroAuto, model.ExitZeroFail, model.ExitZeroPass), v)
			}},
		{Name: "on-oom", Arg: "auto|exit|report", Default: "auto", Help: "What follows an OOM kill that the program survives under a memory limit; auto: exit, unless a known server came through untouched",
			apply: func(c *model.Config, _ *model.Program, v string) error {
				return into(&c.OnOOM, reaction, v)
			}},
		{Name: "on-crash", Arg: "auto|report|exit", Default: "auto", Scope: Own, Help: "What follows a crash that the container would survive; auto: exit, unless Patroni restarts the server or Postgres resets",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Server.OnCrash, reaction, v)
			}},
		{Name: "stop-at-memory", Arg: "PERCENT", Default: "off", Help: "Stop cleanly, as oom, when unreclaimable memory is above this share of the limit and still growing",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.StopAtMemory, percentOrOff, v) }},
		{Name: "exit-map", Arg: "FROM=TO,...", Kind: List, Scope: Own, Help: "Change the container's exit code for a reason, code or signal; the first match applies",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Exit.Map, exitcode.ParseMap, v)
			}},
	}},
	{"Restart policy", []Setting{
		{Name: "restart", Arg: "never|on-failure|always", Default: "never", Scope: Own, Help: "Restart the program in place, for images that run without an orchestrator",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Restart.Mode, restartMode, v)
			}},
		{Name: "restart-on", Arg: "LIST", Kind: List, Scope: Own, Help: "Also restart after these endings",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Restart.On, exitcode.ParseList, v)
			}},
		{Name: "no-restart-on", Arg: "LIST", Kind: List, Scope: Own, Help: "Never restart after these endings",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Restart.NotOn, exitcode.ParseList, v)
			}},
		{Name: "max-restarts", Arg: "N|unlimited", Default: "3", Scope: Shared, Help: "Restarts allowed within the window",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Restart.Max, budget, v) }},
		{Name: "restart-window", Arg: "D", Default: "10m", Scope: Shared, Help: "How long a restart counts against the budget",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Restart.Window, positiveDuration, v)
			}},
		{Name: "backoff", Arg: "D", Default: "1s", Scope: Shared, Help: "The wait before a restart; it doubles with each one in the window",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Restart.Backoff, duration, v) }},
		{Name: "backoff-max", Arg: "D", Default: "30s", Scope: Shared, Help: "Where the doubling ends",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Restart.BackoffMax, duration, v)
			}},
	}},
	{"Signals and stopping", []Setting{
		{Name: "stop-on", Arg: "SIGS", Kind: List, Default: "TERM,INT", Help: "Signals that request a stop; others are only forwarded",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.StopOn, signalList, v) }},
		{Name: "stop-signal", Arg: "STEPS", Kind: List, Scope: Own, Help: "The signal that stops the program, or timed steps like TERM,30s,INT; else the one received, else TERM",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Stop.Steps, stopSteps, v) }},
		{Name: "stop-timeout", Arg: "D", Default: "none", Scope: Shared, Help: "KILL everything this long after the request; 5m in a stop that candor begins itself",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Stop.Timeout, deadline, v) }},
		{Name: "pre-stop", Arg: "CMD", Kind: Command, Scope: Own, Help: "Run this before the first stop signal, and log its output; none undoes a preset's",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Stop.PreStop, hook, v) }, show: showCommand},
		{Name: "pre-stop-timeout", Arg: "D", Default: "20s", Scope: Shared, Help: "KILL the pre-stop command after this long, and go on",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Stop.PreStopTimeout, positiveDuration, v)
			}},
		{Name: "signal-group", Kind: Switch, Scope: Shared, Help: "Signal the program's whole process group",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.SignalGroup, ParseSwitch, v) }},
		{Name: "signal-map", Arg: "FROM=TO,...", Kind: List, Scope: Own, Help: "Rewrite forwarded signals; FROM=none drops one",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.SignalMap, signalMap, v) }},
		{Name: "leftover-timeout", Arg: "D", Default: "10s", Scope: Shared, Help: "How long other descendants get before KILL; in a requested stop, only those that ignore TERM, and idle shells",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Stop.LeftoverTimeout, duration, v)
			}},
	}},
	{"Probes and metrics", []Setting{
		{Name: "listen", Arg: "ADDR", Kind: Address, Help: "Serve /livez, /readyz, /startupz, /status and /metrics, for example on :9770",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.Listen, address, v) }},
		{Name: "ready", Arg: "CHECK", Kind: Check, Scope: Own, Repeatable: true, Help: "A check that must find the program serving; none undoes a preset's",
			apply: func(_ *model.Config, p *model.Program, v string) error { return addCheck(p, v, false) }, show: showCheck},
		{Name: "live", Arg: "CHECK", Kind: Check, Scope: Own, Repeatable: true, Help: "A check that must get an answer; none undoes a preset's",
			apply: func(_ *model.Config, p *model.Program, v string) error { return addCheck(p, v, true) }, show: showCheck},
		{Name: "check-interval", Arg: "D", Default: "5s", Scope: Shared, Help: "The wait between attempts; shorter until first ready",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.CheckInterval, positiveDuration, v)
			}},
		{Name: "check-timeout", Arg: "D", Default: "3s", Scope: Shared, Help: "How long one attempt may take",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.CheckTimeout, positiveDuration, v)
			}},
		{Name: "check-failures", Arg: "N", Default: "3", Scope: Shared, Help: "Failed attempts in a row before liveness fails",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.CheckFailures, count, v) }},
		{Name: "start-timeout", Arg: "D", Default: "none", Scope: Shared, Help: "End as never-ready unless ready by then",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.StartTimeout, deadline, v) }},
		{Name: "stall-timeout", Arg: "D", Default: "none", Scope: Shared, Help: "End as never-ready after this long with no CPU or I/O progress before first ready",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.StallTimeout, deadline, v) }},
		{Name: "on-unhealthy", Arg: "report|exit", Default: "report", Scope: Shared, Help: "What follows failing liveness; exit where no kubelet acts on /livez",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.ExitOnUnhealthy, either("report", "exit"), v)
			}},
		{Name: "linger", Arg: "auto|D", Default: "auto", Help: "After a failure, keep serving until one more scrape, or this long; auto: up to 60s, in a crash loop under Kubernetes",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.Linger, linger, v) }},
	}},
	{"Data directory", []Setting{
		{Name: "data-dir", Arg: "DIR", Kind: Path, KeepsOff: true, Scope: Own, OffReachesAll: true, Help: "Lock and watch this directory; else a preset guards its server's own; off leaves that alone",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Data.Dir, asText, v) }},
		{Name: "lock-timeout", Arg: "D", Default: "30s", Scope: Shared, Help: "How long to wait for another container to let go of it",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Data.LockTimeout, duration, v) }},
		{Name: "on-data-loss", Arg: "report|exit", Default: "report", Scope: Shared, Help: "What follows when it is deleted, emptied, replaced or made read-only",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Data.ExitOnLoss, either("report", "exit"), v)
			}},
		{Name: "require-data", Kind: Switch, Scope: Own, OffReachesAll: true, Help: "Refuse to start when it held data before and is empty now; by default only for a Postgres or MySQL that was created there",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				err := into(&p.Data.RequireData, ParseSwitch, v)
				p.Data.AcceptEmptied = !p.Data.RequireData
				return err
			}},
		{Name: "require-setup", Kind: Switch, Default: "true", Scope: Own, OffReachesAll: true, Help: "Refuse to start on data whose first-time set-up did not finish; false accepts that data",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Data.RequireSetup, ParseSwitch, v)
			}},
		{Name: "require-mount", Kind: Switch, Scope: Own, Help: "Refuse to start unless it lies on a mounted volume",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				return into(&p.Data.RequireMount, ParseSwitch, v)
			}},
		{Name: "require-file", Arg: "NAME", Kind: Path, Scope: Own, Repeatable: true, Help: "Refuse to start unless it holds NAME",
			apply: func(_ *model.Config, p *model.Program, v string) error {
				p.Data.RequireFiles = append(p.Data.RequireFiles, v)
				return nil
			}},
		{Name: "disk-timeout", Arg: "D", Default: "none", Scope: Own, Help: "Fail liveness when a write and fsync there takes longer",
			apply: func(_ *model.Config, p *model.Program, v string) error { return into(&p.Data.DiskTimeout, deadline, v) }},
	}},
	{"Reporting", []Setting{
		{Name: "state-dir", Arg: "DIR", Kind: Path, KeepsOff: true, Help: "Where history and totals outlive the container; else " + model.DefaultStateDir + " if it exists; off disables",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.StateDir, asText, v) }},
		{Name: "termination-log", Arg: "PATH", Kind: Path, KeepsOff: true, Help: "Where the termination message goes; else " + model.DefaultTerminationLog + " if it exists; off disables",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.TerminationLog, asText, v) }},
		{Name: "quote", Arg: "known|tail", Default: "known", Help: "What the termination message has of the server's output: only text that candor knows, or its error and last lines, which may hold secrets",
			apply: func(c *model.Config, _ *model.Program, v string) error {
				return into(&c.QuoteTail, either("known", "tail"), v)
			}},
		{Name: "log-format", Arg: "text|json", Default: "text", Help: "The form of candor's own lines on stderr",
			apply: func(c *model.Config, _ *model.Program, v string) error {
				return into(&c.LogJSON, either("text", "json"), v)
			}},
		{Name: "log-level", Arg: "debug|info|warn|error", Default: "info", Help: "The least severe of them to print",
			apply: func(c *model.Config, _ *model.Program, v string) error { return into(&c.LogLevel, level, v) }},
	}},
}
