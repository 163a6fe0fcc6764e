package supervisord

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

// Plan is a supervisord.conf, with the files that it includes, translated into candor's config.
type Plan struct {
	Config      *model.Config // Config's programs are the file's processes, in the same order.
	MainSummary string        // A sentence that says which programs are main (their end ends the container), and why.
	Warnings    []string      // The warnings about keys and sections that have no effect.

	file       *conf.Config
	mainChoice mainChoice
}

// groupNames returns the names of the plan's groups, in start order.
func (p *Plan) groupNames() (names []string) {
	for _, process := range p.file.Processes {
		names = append(names, process.Group)
	}
	return slices.Compact(names)
}

// planner holds all that a Plan depends on, apart from the configuration files. It is kept for supervisorctl's reread and reload.
type planner struct {
	args      conf.Args
	source    config.Source // The flags and CANDOR_* variables that apply to this candor.
	environ   []string
	strict    bool     // CANDOR_STRICT_COMPAT is on, so the container ends only when supervisord's would.
	mainNames []string // The programs that CANDOR_MAIN lists.

	isDaemon      bool        // This candor runs, or is about to run, in the background.
	exitUnnoticed bool        // This candor is in the background, and no ancestor candor would end the container if it exited.
	autoLogSuffix string      // The random part of the log file names that a background candor makes up where no path is given.
	currentMain   *mainChoice // Set for a reread, which keeps the main programs that were chosen earlier.
}

func newPlanner(args conf.Args, source config.Source, environ []string) (planner, error) {
	strict, err := dropin.Strict(environ)
	if err != nil {
		return planner{}, settingError{err}
	}
	mainNames := config.SplitList(model.Getenv(environ, config.MainVariable))
	return planner{args: args, source: source, environ: environ, strict: strict, mainNames: mainNames}, nil
}

// hasSetting reports whether a setting is given by a flag, or by its variable in environ.
func (pl planner) hasSetting(name string, environ []string) bool {
	return pl.source.Flags[name].Values != nil || model.Getenv(environ, config.Find(name).Variable()) != ""
}

// load reads the files, and returns their plan.
func (pl planner) load() (*Plan, error) {
	file, err := conf.Load(pl.args, pl.environ)
	if err != nil {
		return nil, err
	}
	return pl.plan(file)
}

func (pl planner) plan(file *conf.Config) (*Plan, error) {
	if len(file.Processes)+len(file.UnixServers)+len(file.InetServers) == 0 {
		return nil, fmt.Errorf("%s has no [program:x] section, and no server through which one could be added; "+
			"add one, or check [include]", file.File)
	}
	if u := file.Daemon.User; u != nil && os.Geteuid() != 0 && os.Geteuid() != u.UID {
		return nil, fmt.Errorf("only root can become the user of [supervisord], %s; run as that user, or remove the key", u.Name)
	}
	choice, err := pl.chooseMain(file.Processes)
	if err != nil {
		return nil, settingError{err}
	}
	source := pl.source
	source.File, source.Programs = containerSettings(file), nil
	if pl.isDaemon {
		assignDaemonLogFiles(file, pl.autoLogSuffix)
		source.File.Set("termination-log", model.Off, "supervisord")
	}
	hasExitListener := conf.HasSubscriber(file.Processes, conf.EventProcessExited)
	for _, p := range file.Processes {
		source.Programs = append(source.Programs, pl.programSource(file, p, slices.Contains(choice.names, p.FullName()), hasExitListener))
	}
	cfg, err := config.Resolve(source)
	if err != nil {
		return nil, settingError{err}
	}
	// This candor may descend from another, which is PID 1 and runs the entry point. If this one is in the background and has no main
	// program, it does not report its programs' states to that ancestor, so the container lasts as long as the entry point does.
	independent := pl.strict || pl.isDaemon && choice.names == nil
	cfg.Traits = model.ContainerTraits{
		ReportToOuter:    !independent,
		OutliveFailures:  independent || pl.exitUnnoticed || choice.hasBackgroundServer,
		AbandonLeftovers: pl.strict,
		Daemon:           pl.isDaemon,
	}
	for i, p := range cfg.Programs {
		applyRemainingKeys(p, file.Processes[i], file.Daemon)
	}
	plan := &Plan{Config: cfg, MainSummary: choice.String(), file: file, mainChoice: choice}
	if choice.names != nil && !pl.hasSetting("restart", pl.environ) {
		plan.MainSummary += "; autorestart is overridden, so an ending ends the container (CANDOR_RESTART restarts in place)"
	}
	for _, warning := range file.Warnings {
		plan.Warnings = append(plan.Warnings, warning.Error())
	}
	return plan, nil
}

// programSource describes one process to config.Resolve. In the result, the field Settings overrides the preset (candor's built-in
// settings for a known database), and the preset overrides the field Defaults.
func (pl planner) programSource(file *conf.Config, p conf.Process, main, hasExitListener bool) config.ProgramSource {
	program := config.ProgramSource{
		Name: p.FullName(), Origin: p.SectionPosition.String(), Command: p.Argv, Main: main, Env: file.Environment(p),
		Settings: programSettings(p, file.Daemon, main), Defaults: config.Layer{},
	}
	// A daemonising command that is not main, such as `service mysql start`, leaves a server that has to run on.
	// With a preset, candor would recognise that server as the program's, and stop it when the command exits.
	if pl.strict || !main && isDaemonizing(p) {
		program.Settings.Set("preset", "none", "supervisord")
	}
	// A program with autorestart=true is meant never to end. So even exit code 0 counts as a failure where the exit can end the
	// container: if the program is main, or if an event listener is told of the exit and may react by stopping supervisord.
	if p.AutoRestart == model.Always && (main || hasExitListener && p.Listener == nil) {
		program.Settings.Set("on-exit-zero", string(model.ExitZeroFail), p.SectionPosition.String()+" autorestart")
	}
	program.Defaults.Set("stop-signal", "TERM", "supervisord")
	if main {
		program.Database = inferFromScript(p, slices.Concat(program.Env, pl.environ))
	} else { // A program that is not main ends and restarts by supervisord's rules.
		program.Defaults.Set("on-exit-zero", string(model.ExitZeroPass), "supervisord")
		program.Defaults.Set("on-crash", string(model.ReactReport), "supervisord")
	}
	return program
}

// containerSettings expresses the [supervisord] section, and supervisord's fixed behaviour, as candor's settings.
func containerSettings(file *conf.Config) config.Layer {
	settings := config.Layer{}
	settings.Set("stop-on", "TERM,INT,QUIT", "supervisord")
	settings.Set("on-oom", "report", "supervisord")
	switch level := file.Daemon.LogLevel; {
	case file.Daemon.Silent, level == conf.LevelCritical, level == conf.LevelError:
		settings.Set("log-level", "error", file.File)
	case level == conf.LevelWarn:
		settings.Set("log-level", "warn", file.File)
	case level != conf.LevelInfo:
		settings.Set("log-level", "debug", file.File)
	}
	return settings
}

// programSettings translates the keys of a process for which candor has a setting. A CANDOR_* variable overrides each.
func programSettings(p conf.Process, daemon conf.Daemon, main bool) config.Layer {
	settings := config.Layer{}
	set := func(name, value, key string) { settings.Set(name, value, p.SectionPosition.String()+" "+key) }
	var codes []string
	for _, code := range p.ExitCodes {
		codes = append(codes, strconv.Itoa(code))
	}
	set("ok-codes", strings.Join(codes, ","), "exitcodes")
	if p.StopSignalGiven {
		set("stop-signal", signals.Name(p.StopSignal), "stopsignal")
	}
	if p.StopSignal == syscall.SIGKILL {
		set("stop-codes", "KILL", "stopsignal") // With stopsignal=KILL, death by SIGKILL is a clean stop.
	}
	// A main program does not get supervisord's default of 10 s, which could kill a database in the middle of its shutdown.
	if p.StopWaitGiven || !main {
		set("stop-timeout", max(p.StopWait, time.Millisecond).String(), "stopwaitsecs")
	}
	if p.StopAsGroup {
		set("signal-group", "true", "stopasgroup")
	}
	if p.User != nil {
		set("user", p.User.Name, "user")
	}
	if dir := resolvePath(daemon.Directory, p.Directory); dir != "" {
		set("chdir", dir, "directory")
	}
	if main {
		return settings
	}
	backoff := "0"
	if p.MinUptime == 0 {
		backoff = "1s" // With startsecs=0 no start ever fails, so nothing else would slow a crash loop down.
	}
	set("restart", string(p.AutoRestart), "autorestart")
	settings.Set("max-restarts", "unlimited", "supervisord")
	settings.Set("backoff", backoff, "supervisord")
	settings.Set("backoff-max", "1s", "supervisord")
	return settings
}

// applyRemainingKeys applies the keys that have no candor setting, such as startsecs, and lists them for `candor config`.
func applyRemainingKeys(p *model.Program, from conf.Process, daemon conf.Daemon) {
	show := func(key, value string) {
		origin := model.Origin{Kind: model.FromFile, Where: from.SectionPosition.String()}
		p.Effective = append(p.Effective, model.EffectiveSetting{Name: key, Value: value, Origin: origin})
	}
	p.Traits.StartHeld, p.Traits.MinUptime = !from.AutoStart, from.MinUptime
	p.Traits.StopsBySIGKILL = from.StopSignal == syscall.SIGKILL && p.Effective.From("stop-signal") == model.FromFile
	p.Traits.FollowsDaemon = p.Main && len(p.Server.Names) > 0
	p.Traits.Auxiliary = from.Listener != nil
	show("autostart", strconv.FormatBool(from.AutoStart))
	show("startsecs", from.MinUptime.String())
	if !p.Main {
		p.Traits.RetryStarts, p.Traits.StartRetries = true, from.StartRetries
		show("startretries", strconv.Itoa(from.StartRetries))
	}
	if mask := cmp.Or(from.Umask, daemon.Umask); mask != nil {
		p.Traits.Umask = mask
		show("umask", fmt.Sprintf("%03o", *mask))
	}
	if p.Effective.From("user") == model.FromFile {
		// For user=, supervisord leaves HOME alone, and adds the primary group to the supplementary groups.
		p.User.Home, p.User.Groups = "", appendGIDIfMissing(p.User.Groups, p.User.GID)
	}
	show("stdout_logfile", describeLog(from.Stdout))
	show("stderr_logfile", describeLog(from.Stderr))
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func appendGIDIfMissing(groups []uint32, gid uint32) []uint32 {
	if slices.Contains(groups, gid) {
		return groups
	}
	return append(groups, gid)
}

func describeLog(log conf.Log) string {
	switch {
	case log.To != conf.ToFile:
		return string(log.To)
	case log.MaxBytes == 0:
		return log.Path
	}
	return fmt.Sprintf("%s, rotated at %d bytes, %d kept", log.Path, log.MaxBytes, log.Backups)
}
