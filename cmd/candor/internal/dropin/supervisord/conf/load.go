package conf

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

const (
	maxFileSize  = 1 << 20
	maxTotalSize = 16 << 20 // of all files and all expanded values
	maxProcesses = 1000
	maxIncludes  = 2000
)

var commandLine = Position{File: "command line"}

type loader struct {
	doc       *document
	hostname  string
	locale    string // see coercedLocale
	environ   map[string]string
	variables map[string]string // environ, and then the environment of [supervisord]
	warnings  []Notice
	err       error

	size, processes, includes int
}

// Load reads the file that args names, or else the one that Find returns.
// environ, in the form of os.Environ, supplies %(ENV_X)s.
func Load(args Args, environ []string) (*Config, error) {
	path := cmp.Or(args.File, Find())
	if path == "" {
		return nil, errors.New("there is no configuration file at " + strings.Join(searchPath, ", ") + "; name one with -c")
	}
	l := open(path, environ)
	l.include()
	s := l.required("supervisord")
	if l.err != nil {
		return nil, l.err
	}
	for key, value := range args.settings {
		if overridden := s.entry(key); overridden != nil {
			overridden.used = true
		}
		s.section.entries[key] = &entry{origin: origin{Position: commandLine}, lines: []string{value}}
	}
	config := &Config{File: l.doc.files[0], Daemon: s.daemon(), locale: l.locale}
	maps.Copy(l.variables, config.Daemon.Environment)
	config.UnixServers, config.InetServers = l.servers()
	config.Processes = l.allProcesses(config.serverURL())
	if l.err != nil {
		return nil, l.err
	}
	config.Warnings = l.allWarnings()
	return config, nil
}

func open(path string, environ []string) *loader {
	l := &loader{doc: newDocument(), environ: variables(environ), variables: variables(environ)}
	if l.locale = coercedLocale(l.environ); l.locale != "" {
		l.variables["LC_CTYPE"] = l.locale
	}
	l.hostname, _ = os.Hostname() // uname does not fail
	l.read(absolute(path))
	return l
}

func absolute(path string) string {
	abs, _ := filepath.Abs(path) // without a working directory, the path is used as it is
	return cmp.Or(abs, path)
}

func (l *loader) read(path string) {
	if l.err != nil {
		return
	}
	at := Position{File: path}
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	switch {
	case err != nil:
		l.refuse(Notice{at, "cannot be read: " + cmp.Or(errors.Unwrap(err), err).Error() + "; check the path and its permissions"})
	case len(text) > maxFileSize:
		l.refuse(Notice{at, "is larger than 1 MiB; check that it is the right file"})
	default:
		l.err = l.doc.parse(path, string(text))
		l.spend(at, len(text))
	}
}

// required returns a section that has to exist, or nil after an error.
func (l *loader) required(name string) *scope {
	if l.err == nil && l.doc.byName[name] == nil {
		l.refuse(Notice{Position{File: l.doc.files[0]}, "has no [" + name + "] section; add one, even if it is empty"})
	}
	if l.err != nil {
		return nil
	}
	return l.scope(l.doc.byName[name])
}

func (l *loader) refuse(n Notice) {
	if l.err == nil {
		l.err = n
	}
}

func (l *loader) warn(at Position, text string) { l.warnings = append(l.warnings, Notice{at, text}) }

func (l *loader) spend(at Position, size int) {
	l.size += size
	if l.size > maxTotalSize {
		l.refuse(Notice{at, "the configuration expands to more than 16 MiB; shorten its values or lower numprocs"})
	}
}

func (s *scope) daemon() Daemon {
	d := Daemon{
		NoDaemon:     get(s, "nodaemon", false, parseBool),
		Identifier:   get(s, "identifier", "supervisor", parseText),
		Log:          s.log("logfile", ToStderr, Log{To: ToFile, Path: absolute("supervisord.log")}),
		LogGiven:     s.has("logfile"),
		LogLevel:     get(s, "loglevel", LevelInfo, parseLevel),
		Silent:       get(s, "silent", false, parseBool),
		PidFile:      get(s, "pidfile", absolute("supervisord.pid"), s.parseNewFile),
		PidFileGiven: s.has("pidfile"),
		MinFDs:       get(s, "minfds", 1024, parseCount),
		User:         get(s, "user", nil, parseUser),
		Directory:    get(s, "directory", "", s.parseDirectory),
		Umask:        get(s, "umask", new(fs.FileMode(0o022)), parseMode),
		Environment:  get(s, "environment", nil, twice(s, "environment", s.parseEnvironment)),
	}
	if !d.NoDaemon {
		d.ChildLogDir = get(s, "childlogdir", "", parseText)
		return d
	}
	d.Directory, d.Umask = "", nil
	for _, key := range []string{"directory", "umask"} {
		if s.section.entries[key] != nil {
			s.remark(key, "has no effect under nodaemon, as in supervisord")
		}
	}
	return d
}

// allWarnings adds whatever nothing has read, and sorts by place.
func (l *loader) allWarnings() []Notice {
	if client := l.doc.byName["supervisorctl"]; client != nil {
		s := l.scope(client)
		for _, key := range []string{"serverurl", "username", "password"} {
			if s.has(key) {
				s.entry(key).used = true // by LoadClient
			}
		}
	}
	for _, s := range append(l.doc.sections, l.doc.defaults) {
		if !s.used {
			l.warn(s.Position, "["+s.name+"] is ignored: "+whyIgnored(s.name))
			continue
		}
		for key, e := range s.entries {
			switch {
			case e.used:
			case !isIdentifier(key):
				l.warn(e.Position, "this line is ignored; indent it if it continues a value")
			default:
				(&scope{loader: l, section: s}).remark(key, "is ignored: candor does not act on it")
			}
		}
	}
	sort.Slice(l.warnings, func(i, j int) bool {
		a, b := l.warnings[i], l.warnings[j]
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text)) < 0
	})
	return slices.Compact(l.warnings)
}

func whyIgnored(section string) string {
	switch kind, _, _ := strings.Cut(section, ":"); kind {
	case "fcgi-program":
		return "candor starts no FastCGI programs; use a [program:x] that opens its own socket"
	case "rpcinterface", "ctlplugin":
		return "candor loads no Python plug-ins"
	}
	return "there is no such kind of section; check its spelling"
}
