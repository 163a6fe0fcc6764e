package conf

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// These limits bound the memory and time that candor, as PID 1, can spend on a faulty configuration or on a huge file named by mistake.
const (
	maxFileSize  = 1 << 20
	maxTotalSize = 16 << 20 // The sum of all files and all expanded values.
	maxProcesses = 1000
	maxIncludes  = 2000 // The number of [include] patterns plus the number of files that they match.
)

// commandLinePosition stands in for the file and line of a value that came from an option.
var commandLinePosition = Position{File: "command line"}

var defaultPaths = []string{"supervisord.conf", "etc/supervisord.conf", "/etc/supervisord.conf", "/etc/supervisor/supervisord.conf"}

// loader holds the state of one Load or LoadClient.
type loader struct {
	doc          *document
	hostname     string
	locale       string // The LC_CTYPE that the real supervisord, being Python, would export to its programs, or "".
	inheritedEnv map[string]string
	expansionEnv map[string]string // What %(ENV_X)s in a value expands to: inheritedEnv, overridden by environment= in [supervisord].
	warnings     []Diagnostic
	err          error // The first error. Once it is set, every key reads as its default.

	totalSize, processCount int // The running totals for maxTotalSize and maxProcesses.
}

// Load reads the file that args names, or else the first default file that exists.
// environ, in the form of os.Environ, supplies %(ENV_X)s.
func Load(args Args, environ []string) (*Config, error) {
	path := cmp.Or(args.File, findDefaultFile())
	if path == "" {
		return nil, errors.New("there is no configuration file at " + strings.Join(defaultPaths, ", ") + "; name one with -c")
	}
	l := newLoader(path, environ)
	l.readIncludes()
	s, err := l.requiredSection("supervisord")
	if err != nil {
		return nil, err
	}
	for key, value := range args.overrides {
		s.markUsed(key)
		s.section.entries[key] = &entry{origin: origin{Position: commandLinePosition}, lines: []string{value}}
	}
	config := &Config{File: l.doc.files[0], Daemon: s.readDaemon(), locale: l.locale}
	maps.Copy(l.expansionEnv, config.Daemon.Environment)
	config.UnixServers, config.InetServers = l.readServers()
	config.Processes = l.allProcesses(config.serverURL())
	if l.err != nil {
		return nil, l.err
	}
	config.Warnings = l.allWarnings()
	return config, nil
}

// findDefaultFile returns the first of defaultPaths that exists, or "".
func findDefaultFile() string {
	for _, path := range defaultPaths {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// newLoader returns a loader that has read the file at path, but not the files which that includes.
func newLoader(path string, environ []string) *loader {
	l := &loader{doc: newDocument(), inheritedEnv: map[string]string{}}
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok {
			l.inheritedEnv[name] = value
		}
	}
	l.expansionEnv = maps.Clone(l.inheritedEnv)
	l.locale = coercedLocale(l.inheritedEnv)
	if l.locale != "" {
		l.expansionEnv["LC_CTYPE"] = l.locale
	}
	l.hostname, _ = os.Hostname() // uname(2) does not fail.
	l.readFile(absolute(path))
	return l
}

func absolute(path string) string {
	abs, _ := filepath.Abs(path) // Without a working directory, the path is used as it is.
	return cmp.Or(abs, path)
}

func (l *loader) readFile(path string) {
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
		l.failAt(at, "cannot be read: "+cmp.Or(errors.Unwrap(err), err).Error()+"; check the path and its permissions")
	case len(text) > maxFileSize:
		l.failAt(at, "is larger than 1 MiB; check that it is the right file")
	default:
		l.err = l.doc.parse(path, string(text))
		l.addToTotalSize(at, len(text))
	}
}

// readIncludes reads the files that the first file's [include] section names.
func (l *loader) readIncludes() {
	if l.doc.byName["include"] == nil {
		return
	}
	s := l.openSection(l.doc.byName["include"])
	s.require("files")
	files, count := s.entry("files"), 0
	for i, pattern := range strings.FieldsFunc(get(s, "files", "", parseText), isSpace) {
		shown := "pattern " + strconv.Itoa(i+1)
		if slices.Contains(files.lines, pattern) {
			shown = pattern // The file has this exact text, so it holds no secret that came from a %(ENV_X)s.
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(l.doc.files[0]), pattern)
		}
		matches := glob(pattern)
		if len(matches) == 0 {
			l.warnAt(files.Position, "[include] files: "+shown+" matches no file")
		}
		count += 1 + len(matches)
		if count > maxIncludes {
			s.fail("files", "has more than 2,000 patterns and files together; merge some")
			return
		}
		for _, path := range matches {
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				l.warnAt(files.Position, "[include] files: "+path+" is skipped, as it is not a regular file")
			} else {
				l.readFile(path)
			}
		}
	}
}

// glob matches files as Python's glob does: [!x] negates, \ and ^ are literal, and wildcards skip hidden files.
func glob(pattern string) []string {
	pattern = filepath.Clean(pattern)
	translated := strings.NewReplacer(`\`, `\\`, "[!", "[^", "[^", `[\^`).Replace(pattern)
	matches, err := filepath.Glob(translated)
	if _, missing := os.Lstat(pattern); err != nil && missing == nil {
		return []string{pattern} // Go refuses an unclosed [, which Python takes literally.
	}
	wanted := strings.Split(pattern, "/")
	matches = slices.DeleteFunc(matches, func(match string) bool {
		return !slices.EqualFunc(strings.Split(match, "/"), wanted, func(got, want string) bool {
			return !strings.HasPrefix(got, ".") || strings.HasPrefix(want, ".")
		})
	})
	slices.Sort(matches)
	return matches
}

// requiredSection opens a section that has to exist. It also fails if the loader has failed before.
func (l *loader) requiredSection(name string) (*sectionReader, error) {
	if l.err == nil && l.doc.byName[name] == nil {
		l.failAt(Position{File: l.doc.files[0]}, "has no ["+name+"] section; add one, even if it is empty")
	}
	if l.err != nil {
		return nil, l.err
	}
	return l.openSection(l.doc.byName[name]), nil
}

// failAt records an error, unless the loader has one already.
func (l *loader) failAt(at Position, text string) {
	if l.err == nil {
		l.err = Diagnostic{at, text}
	}
}

func (l *loader) warnAt(at Position, text string) {
	l.warnings = append(l.warnings, Diagnostic{at, text})
}

func (l *loader) addToTotalSize(at Position, size int) {
	l.totalSize += size
	if l.totalSize > maxTotalSize {
		l.failAt(at, "the configuration expands to more than 16 MiB; shorten its values or lower numprocs")
	}
}

// readDaemon reads the [supervisord] section.
func (s *sectionReader) readDaemon() Daemon {
	d := Daemon{
		NoDaemon:     get(s, "nodaemon", false, parseBool),
		Identifier:   get(s, "identifier", "supervisor", parseText),
		Log:          s.readLog("logfile", ToStderr, Log{To: ToFile, Path: absolute("supervisord.log")}),
		LogGiven:     s.has("logfile"),
		LogLevel:     get(s, "loglevel", LevelInfo, parseLevel),
		Silent:       get(s, "silent", false, parseBool),
		PidFile:      get(s, "pidfile", absolute("supervisord.pid"), s.parseFileToCreate),
		PidFileGiven: s.has("pidfile"),
		MinFDs:       get(s, "minfds", 1024, parseCount),
		User:         get(s, "user", nil, parseUser),
		Directory:    get(s, "directory", "", s.parseDirectory),
		Umask:        get(s, "umask", new(0o022), parseMode),
		Environment:  get(s, "environment", nil, expandAgain(s, "environment", s.parseEnvironment)),
	}
	if !d.NoDaemon {
		d.ChildLogDir = get(s, "childlogdir", "", parseText)
		return d
	}
	d.Directory, d.Umask = "", nil
	for _, key := range []string{"directory", "umask"} {
		if s.section.entries[key] != nil {
			s.warn(key, "has no effect under nodaemon, as in supervisord")
		}
	}
	return d
}

// allWarnings adds a warning for each section and key that has not been read, and returns all warnings by position.
func (l *loader) allWarnings() []Diagnostic {
	if client := l.doc.byName["supervisorctl"]; client != nil {
		l.openSection(client).markUsed("serverurl", "username", "password") // LoadClient reads these keys.
	}
	for _, s := range append(l.doc.sections, l.doc.defaults) {
		if !s.used {
			l.warnAt(s.Position, "["+s.name+"] is ignored: "+whyIgnored(s.name))
			continue
		}
		for key, e := range s.entries {
			switch {
			case e.used:
			case !isIdentifier(key):
				l.warnAt(e.Position, "this line is ignored; indent it if it continues a value")
			default:
				l.openSection(s).warn(key, "is ignored: candor does not act on it")
			}
		}
	}
	sort.Slice(l.warnings, func(i, j int) bool {
		a, b := l.warnings[i].Position, l.warnings[j].Position
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(l.warnings[i].Text, l.warnings[j].Text)) < 0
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
