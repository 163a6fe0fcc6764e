package conf

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
)

// sectionReader reads the keys of one section, and marks each as used, so that the user can be warned of keys that nothing reads. A bad
// value is not returned as an error: the embedded loader keeps the first error, and from then on every key reads as its default.
type sectionReader struct {
	*loader
	section    *section
	bindings   map[string]binding // What %(name)s in a value expands to, except for %(here)s and %(ENV_X)s.
	processEnv map[string]string  // The environment= of the [program:x] being read, in which %(ENV_X)s looks first.
}

// openSection marks a section as used, and returns a reader for its keys.
func (l *loader) openSection(s *section) *sectionReader {
	s.used = true
	return &sectionReader{loader: l, section: s, bindings: map[string]binding{"host_node_name": {text: l.hostname}}}
}

// entry returns the key's entry in the section, or else in [DEFAULT], or else nil.
func (s *sectionReader) entry(key string) *entry {
	return cmp.Or(s.section.entries[key], s.doc.defaults.entries[key])
}

func (s *sectionReader) has(key string) bool { return s.entry(key) != nil }

func (s *sectionReader) require(key string) {
	if !s.has(key) {
		s.fail(key, "is missing; add it")
	}
}

// markUsed marks keys as used without reading them, so that the user gets no warning that they are ignored.
func (s *sectionReader) markUsed(keys ...string) {
	for _, key := range keys {
		if e := s.entry(key); e != nil {
			e.used = true
		}
	}
}

// messageAboutKey returns the position of a key, and text with the key's name in front.
func (s *sectionReader) messageAboutKey(key, text string) (Position, string) {
	at := s.section.Position
	if e := s.entry(key); e != nil {
		at = e.Position
	}
	if at == commandLinePosition {
		return at, "--" + key + " " + text
	}
	return at, "[" + s.section.name + "] " + key + " " + text
}

func (s *sectionReader) fail(key, text string) { s.failAt(s.messageAboutKey(key, text)) }
func (s *sectionReader) warn(key, text string) { s.warnAt(s.messageAboutKey(key, text)) }

// expand replaces each %(name)s in text, which is the value of key or derives from it. Command-line values stay as they are.
func (s *sectionReader) expand(key, text string) (string, error) {
	e := s.entry(key)
	if e.Position == commandLinePosition {
		return text, nil
	}
	expanded, err := expand(text, func(name string) (binding, bool) {
		if variable, ok := strings.CutPrefix(name, "ENV_"); ok {
			value, known := s.processEnv[variable]
			if !known {
				value, known = s.expansionEnv[variable]
			}
			return binding{text: value}, known
		}
		if name == "here" {
			// %(here)s is the directory of the file that has the key, or of the file that has the section's header, whichever was
			// read later. The two files can differ, as when the key comes from a [DEFAULT] section in another file.
			return binding{text: filepath.Dir(s.doc.files[max(e.fileIndex, s.section.fileIndex)])}, true
		}
		value, known := s.bindings[name]
		return value, known
	})
	s.addToTotalSize(e.Position, len(e.lines)+len(text)+len(expanded))
	return expanded, err
}

// get returns the expanded and parsed value of key. It returns fallback if the key is missing or the loader has failed.
func get[T any](s *sectionReader, key string, fallback T, parse func(string) (T, error)) T {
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
	s.fail(key, err.Error())
	return fallback
}

// expandAgain wraps the parser of a key that supervisord expands twice, and in which %%%% is thus one percent sign.
func expandAgain[T any](s *sectionReader, key string, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (value T, err error) {
		text, err = s.expand(key, text)
		if err != nil {
			return value, errors.New("is expanded twice, and the second time " + err.Error())
		}
		return parse(text)
	}
}

// readLog reads a key such as stdout_logfile, along with stdout_logfile_maxbytes and stdout_logfile_backups. If the value is AUTO
// or syslog, the log goes to ownStream, which is candor's own stdout or stderr.
func (s *sectionReader) readLog(key string, ownStream Destination, fallback Log) Log {
	isProcessLog := key != "logfile"
	parse := func(text string) (Log, error) {
		if text == "" && isProcessLog { // For example, stdout_logfile=%(ENV_LOG)s with LOG empty.
			return Log{To: ToNowhere}, nil
		}
		switch strings.ToLower(text) {
		case "none", "off", "/dev/null":
			return Log{To: ToNowhere}, nil
		case "syslog":
			s.warn(key, "asks for syslog, which candor does not write to; the output goes to its "+string(ownStream))
			return Log{To: ownStream}, nil
		case "auto":
			return Log{To: ownStream, Auto: true}, nil
		case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
			return Log{To: ToStdout}, nil
		case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
			return Log{To: ToStderr}, nil
		}
		path, err := s.parseFileToCreate(text)
		return Log{To: ToFile, Path: path}, err
	}
	if isProcessLog {
		parse = expandAgain(s, key, parse)
	}
	log := get(s, key, fallback, parse)
	maxBytes, backups := get(s, key+"_maxbytes", 50<<20, parseSize), get(s, key+"_backups", 10, parseCount)
	if log.To == ToFile || log.Auto {
		log.MaxBytes, log.Backups = maxBytes, backups
	}
	return log
}
