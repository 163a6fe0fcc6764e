package conf

import (
	"errors"
	"path/filepath"
	"strings"
)

// scope reads the keys of one section and marks them as used. The first error
// is kept in the loader, and from then on every key reads as its default.
type scope struct {
	*loader
	section *section
	names   map[string]binding
	own     map[string]string // a process's environment, which its other keys may expand
}

func (l *loader) scope(s *section) *scope {
	s.used = true
	return &scope{loader: l, section: s, names: map[string]binding{"host_node_name": {text: l.hostname}}}
}

func (s *scope) entry(key string) *entry {
	if e := s.section.entries[key]; e != nil {
		return e
	}
	return s.doc.defaults.entries[key]
}

func (s *scope) has(key string) bool { return s.entry(key) != nil }

func (s *scope) require(key string) {
	if !s.has(key) {
		s.fail(key, errors.New("is missing; add it"))
	}
}

// notice words text as a sentence about key.
func (s *scope) notice(key, text string) Notice {
	at := s.section.Position
	if e := s.entry(key); e != nil {
		at = e.Position
	}
	if at == commandLine {
		return Notice{at, "--" + key + " " + text}
	}
	return Notice{at, "[" + s.section.name + "] " + key + " " + text}
}

func (s *scope) fail(key string, err error) { s.refuse(s.notice(key, err.Error())) }

func (s *scope) remark(key, text string) {
	s.warnings = append(s.warnings, s.notice(key, text))
}

// expand fills in text, which is the value of key or was made from it.
func (s *scope) expand(key, text string) (string, error) {
	e := s.entry(key)
	if e.Position == commandLine {
		return text, nil
	}
	expanded, err := expand(text, func(name string) (binding, bool) {
		if variable, ok := strings.CutPrefix(name, "ENV_"); ok {
			value, known := s.own[variable]
			if !known {
				value, known = s.variables[variable]
			}
			return binding{text: value}, known
		}
		if name == "here" {
			// A default that reaches into an included file means that file's directory.
			return binding{text: filepath.Dir(s.doc.files[max(e.file, s.section.file)])}, true
		}
		value, known := s.names[name]
		return value, known
	})
	s.spend(e.Position, len(e.lines)+len(text)+len(expanded))
	return expanded, err
}

// get returns the expanded and parsed value of key.
func get[T any](s *scope, key string, fallback T, parse func(string) (T, error)) T {
	e := s.entry(key)
	if e == nil || s.err != nil {
		return fallback
	}
	e.used = true
	text, err := s.expand(key, e.value())
	if err == nil {
		var value T
		value, err = parse(text)
		if err == nil {
			return value
		}
	}
	s.fail(key, err)
	return fallback
}

// twice is for the keys that supervisord expands twice, so that %%%% is one percent sign.
func twice[T any](s *scope, key string, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (value T, err error) {
		text, err = s.expand(key, text)
		if err != nil {
			return value, errors.New("is expanded twice, and the second time " + err.Error())
		}
		return parse(text)
	}
}

func (s *scope) parseEnvironment(text string) (map[string]string, error) {
	pairs, lossy, err := parseEnvironment(text)
	if lossy {
		s.remark("environment", "has something other than a comma after a value, which is dropped; quote the value")
	}
	return pairs, err
}

// log reads key and its _maxbytes and _backups. own is the stream that AUTO stands for.
func (s *scope) log(key string, own Destination, fallback Log) Log {
	parse := func(text string) (Log, error) {
		if text == "" && key != "logfile" { // as a variable with no value leaves it
			return Log{To: ToNowhere}, nil
		}
		switch strings.ToLower(text) {
		case "none", "off", "/dev/null":
			return Log{To: ToNowhere}, nil
		case "syslog":
			s.remark(key, "asks for syslog, which candor does not write to; the output goes to its "+string(own))
			return Log{To: own}, nil
		case "auto":
			return Log{To: own, Auto: true}, nil
		case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
			return Log{To: ToStdout}, nil
		case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
			return Log{To: ToStderr}, nil
		}
		path, err := s.parseNewFile(text)
		return Log{To: ToFile, Path: path}, err
	}
	if key != "logfile" {
		parse = twice(s, key, parse)
	}
	log := get(s, key, fallback, parse)
	maxBytes, backups := get(s, key+"_maxbytes", 50<<20, parseSize), get(s, key+"_backups", 10, parseCount)
	if log.To == ToFile || log.Auto {
		log.MaxBytes, log.Backups = maxBytes, backups
	}
	return log
}
