package supervisord

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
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
	for line := range firstLines(path) {
		if line = strings.TrimLeft(line, "\ufeff \t"); line != "" && line[0] != '#' {
			return line[0] == '[' || line[0] == ';'
		}
	}
	return false
}

// firstLines yields the lines of a file's first MiB. It leaves a pipe alone, since that can be read only once.
func firstLines(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return
		}
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		for lines := bufio.NewScanner(io.LimitReader(file, 1<<20)); lines.Scan(); {
			if !yield(lines.Text()) {
				return
			}
		}
	}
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
	unwatched bool        // it is a daemon that reports to no outer candor, so its end would go unnoticed
	logSuffix string      // of a daemon's AUTO logs
	settled   *mainChoice // for an update, the choice that stands
}

func newRequest(args conf.Args, source config.Source, environ []string) (request, error) {
	strict, err := dropin.Strict(environ)
	if err != nil {
		return request{}, settingError{err}
	}
	named := config.Items(model.Getenv(environ, config.MainVariable))
	return request{args: args, source: source, environ: environ, strict: strict, named: named}, nil
}

// gives reports whether a flag or a variable gives a setting.
func (r request) gives(name string) bool {
	return r.source.Flags[name].Values != nil || model.Getenv(r.source.Environ, config.Find(name).Variable()) != ""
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
	exitsAreHeard := slices.ContainsFunc(file.Processes, func(p conf.Process) bool {
		return p.Listener != nil && p.Listener.Includes(conf.ProcessExited)
	})
	for _, p := range file.Processes {
		main := slices.Contains(choice.names, p.FullName())
		settings := programSettings(p, file.Daemon, main)
		// The daemon that a helper's launcher leaves has to run on, so candor must not take it for that program's server.
		if r.strict || !main && isLauncher(p) {
			settings.Set("preset", "none", "supervisord")
		}
		defaults, environ := config.Layer{}, file.Environment(p)
		defaults.Set("stop-signal", "TERM", "supervisord")
		if !main { // Whatever its preset, it ends and restarts by supervisord's rules.
			defaults.Set("on-exit-zero", string(model.ExitZeroPass), "supervisord")
			defaults.Set("on-crash", string(model.ReactReport), "supervisord")
		}
		// A program with autorestart=true is meant never to end, so a container that ends with it has not completed.
		if p.AutoRestart == conf.RestartAlways && (main || exitsAreHeard && p.Listener == nil) {
			settings.Set("on-exit-zero", string(model.ExitZeroFail), p.Position.String()+" autorestart")
		}
		program := config.ProgramSource{
			Name: p.FullName(), Origin: p.Position.String(), Command: p.Argv, Main: main, Env: environ, Settings: settings, Defaults: defaults,
		}
		if main {
			program.Database = inferFromScript(p, slices.Concat(environ, r.environ))
		}
		source.Programs = append(source.Programs, program)
	}
	cfg, err := config.Resolve(source)
	if err != nil {
		return nil, settingError{err}
	}
	// A daemon with no main program is a bystander: an outer candor goes on following its own command.
	aside := r.strict || r.detached && choice.names == nil
	cfg.Traits = model.ContainerTraits{
		ReportToOuter: !aside, OutliveFailures: aside || r.unwatched || choice.unseenServer, AbandonLeftovers: r.strict, Daemon: r.detached,
	}
	for i, p := range cfg.Programs {
		complete(p, file.Processes[i], file.Daemon)
	}
	plan := &Plan{Config: cfg, Main: choice.String(), file: file, main: choice}
	if choice.names != nil && model.Getenv(r.environ, "CANDOR_RESTART") == "" && source.Flags["restart"].Values == nil {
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
