package supervisord

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/dropin"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/supervisord/conf"
	"github.com/candor-init/candor/internal/supervisord/events"
	"github.com/candor-init/candor/signals"
)

// Plan is what candor makes of a supervisord file.
type Plan struct {
	Config  *model.Config // its programs are the file's processes, in the same order
	Main    string        // a sentence on who is main, and why
	Ignored []string

	file *conf.Config
	main mainChoice
}

// IsItsFile tells supervisord's files from YAML, where no config begins with a bracket.
func IsItsFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a pipe can be read only once
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.LimitReader(file, 1<<20)); lines.Scan(); {
		if line := strings.TrimLeft(lines.Text(), "\ufeff \t"); line != "" && line[0] != '#' {
			return line[0] == '[' || line[0] == ';'
		}
	}
	return false
}

// Load reads a file as supervisord would, under the flags and variables of source.
func Load(path string, source config.Source) (*Plan, error) {
	r, err := newRequest(conf.Args{File: path}, source, source.Environ)
	if err != nil {
		return nil, err
	}
	return r.load()
}

// request is all that a plan is made from, besides the files. It is kept, to read those again.
type request struct {
	args    conf.Args
	source  config.Source
	environ []string
	strict  bool
	named   []string // in CANDOR_MAIN

	detached  bool
	unwatched bool        // it is a daemon with no outer candor, so its end would go unnoticed
	logSuffix string      // of a daemon's AUTO logs
	settled   *mainChoice // for an update, the choice that stands
}

func newRequest(args conf.Args, source config.Source, environ []string) (request, error) {
	strict, err := dropin.Strict(environ)
	if err != nil {
		return request{}, settingError{err}
	}
	named := strings.FieldsFunc(process.Getenv(environ, config.MainVariable), func(r rune) bool { return r == ',' || r <= ' ' })
	return request{args: args, source: source, environ: environ, strict: strict, named: named}, nil
}

func (r request) load() (*Plan, error) {
	file, err := conf.Load(r.args, r.environ)
	if err != nil {
		return nil, err
	}
	return r.plan(file)
}

func (r request) plan(file *conf.Config) (*Plan, error) {
	if len(file.Processes)+len(file.UnixServers)+len(file.InetServers) == 0 {
		return nil, fmt.Errorf("%s has no [program:x] section, and no server through which one could be added; add one, or check [include]", file.File)
	}
	if u := file.Daemon.User; u != nil && os.Geteuid() != 0 && os.Geteuid() != u.UID {
		return nil, fmt.Errorf("only root can become the user of [supervisord], %s; run as that user, or remove the key", u.Name)
	}
	choice, err := r.chooseMain(file.Processes)
	if err != nil {
		return nil, settingError{err}
	}
	source := r.source
	source.File, source.Programs = daemonSettings(file), nil
	if r.detached {
		r.giveDaemonFiles(file)
		source.File.Set("termination-log", model.Off, "supervisord")
	}
	hasPreset := source.Flags["preset"].Values != nil || process.Getenv(source.Environ, "CANDOR_PRESET") != ""
	exitsAreHeard := slices.ContainsFunc(file.Processes, func(p conf.Process) bool {
		return p.Listener != nil && p.Listener.Includes(events.ProcessExited)
	})
	for _, p := range file.Processes {
		main := slices.Contains(choice.names, p.FullName())
		settings := programSettings(p, file.Daemon, main, main && hasPreset)
		// A program with autorestart=true is meant never to end, so a container that ends with it has not completed.
		if p.AutoRestart == conf.RestartAlways && (main || exitsAreHeard && p.Listener == nil) {
			settings.Set("on-exit-zero", string(model.ExitZeroFail), p.Position.String()+" autorestart")
		}
		source.Programs = append(source.Programs, config.ProgramSource{
			Name: p.FullName(), Origin: p.Position.String(), Command: p.Argv, Main: main, Env: file.Environment(p), Settings: settings,
		})
	}
	cfg, err := config.Resolve(source)
	if err != nil {
		return nil, settingError{err}
	}
	cfg.Compat.ReportToOuter, cfg.Compat.OutliveFailures, cfg.Compat.AbandonLeftovers = !r.strict, r.strict || r.unwatched, r.strict
	cfg.Compat.Daemon = r.detached
	for i, p := range cfg.Programs {
		complete(p, file.Processes[i], file.Daemon)
	}
	plan := &Plan{Config: cfg, Main: choice.String(), file: file, main: choice}
	if choice.names != nil && process.Getenv(r.environ, "CANDOR_RESTART") == "" && source.Flags["restart"].Values == nil {
		plan.Main += "; autorestart is overridden, so an ending ends the container (CANDOR_RESTART restarts in place)"
	}
	for _, notice := range file.Warnings {
		plan.Ignored = append(plan.Ignored, notice.String())
	}
	return plan, nil
}

// groups returns the names of the groups, in start order.
func (p *Plan) groups() (names []string) {
	for _, process := range p.file.Processes {
		names = append(names, process.Group)
	}
	return slices.Compact(names)
}

func daemonSettings(file *conf.Config) config.Layer {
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

// programSettings gives the keys that have a setting of candor's, and so yield to its variable.
func programSettings(p conf.Process, daemon conf.Daemon, main, hasPreset bool) config.Layer {
	settings := config.Layer{}
	set := func(name, value, key string) { settings.Set(name, value, p.Position.String()+" "+key) }
	var codes []string
	for _, code := range p.ExitCodes {
		codes = append(codes, strconv.Itoa(code))
	}
	set("ok-codes", strings.Join(codes, ","), "exitcodes")
	if p.StopSignalGiven || !hasPreset {
		set("stop-signal", signals.Name(p.StopSignal), "stopsignal")
	}
	if p.StopSignal == syscall.SIGKILL {
		set("stop-codes", "KILL", "stopsignal") // it is how this program is meant to stop
	}
	if p.StopWaitGiven || !main {
		set("stop-timeout", max(p.StopWait, time.Millisecond).String(), "stopwaitsecs")
	}
	if p.StopAsGroup {
		set("signal-group", "true", "stopasgroup")
	}
	if p.User != nil {
		set("user", p.User.Name, "user")
	}
	dir := p.Directory
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(daemon.Directory, dir)
	}
	if dir != "" {
		set("chdir", dir, "directory")
	}
	if main {
		return settings
	}
	mode, pause := model.OnFailure, "0"
	switch p.AutoRestart {
	case conf.RestartNever:
		mode = model.Never
	case conf.RestartAlways:
		mode = model.Always
	}
	if p.StartTime == 0 {
		pause = "1s" // nothing else would keep a crash loop from spinning
	}
	set("restart", string(mode), "autorestart")
	settings.Set("max-restarts", "unlimited", "supervisord")
	settings.Set("backoff", pause, "supervisord")
	settings.Set("backoff-max", "1s", "supervisord")
	return settings
}

// complete adds the keys that no setting has.
func complete(p *model.Program, from conf.Process, daemon conf.Daemon) {
	show := func(key, value string) {
		p.Effective = append(p.Effective, model.Value{Name: key, Value: value, Origin: model.Origin{Kind: model.FromFile, Where: from.Position.String()}})
	}
	p.Compat.StartHeld, p.Compat.MinUptime = !from.AutoStart, from.StartTime
	p.Compat.StopsByKILL = from.StopSignal == syscall.SIGKILL && p.Effective.From("stop-signal") == model.FromFile
	p.Compat.Auxiliary = from.Listener != nil
	show("autostart", strconv.FormatBool(from.AutoStart))
	show("startsecs", from.StartTime.String())
	if !p.Main {
		p.Compat.RetryStarts, p.Compat.StartRetries = true, from.StartRetries
		show("startretries", strconv.Itoa(from.StartRetries))
	}
	if mask := cmp.Or(from.Umask, daemon.Umask); mask != nil {
		p.Compat.Umask = new(int(*mask))
		show("umask", fmt.Sprintf("%03o", *p.Compat.Umask))
	}
	if p.Effective.From("user") == model.FromFile {
		p.User.Home, p.User.Groups = "", withGroup(p.User.Groups, p.User.GID)
	}
	show("stdout_logfile", describeLog(from.Stdout))
	show("stderr_logfile", describeLog(from.Stderr))
}

func withGroup(groups []uint32, gid uint32) []uint32 {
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
