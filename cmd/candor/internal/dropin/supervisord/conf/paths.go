package conf

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
)

// expandHome replaces a leading ~ or ~USER, if that home is known.
func (l *loader) expandHome(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	home, known := l.environ["HOME"]
	if name != "" || !known {
		account, err := user.LookupUser(name)
		if name == "" {
			account, err = user.LookupUid(os.Getuid())
		}
		if err != nil {
			return path
		}
		home = account.Home
	}
	if first == path {
		return home
	}
	return strings.TrimRight(home, "/") + path[len(first):]
}

func (l *loader) parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("is empty; give a path")
	}
	return filepath.Abs(l.expandHome(text))
}

func (l *loader) parseDirectory(text string) (string, error) {
	path, err := l.parsePath(text)
	if err == nil && !isDirectory(path) {
		err = missingDirectory(text, "must be")
	}
	return path, err
}

func (l *loader) parseNewFile(text string) (string, error) {
	path, err := l.parsePath(text)
	if err == nil && !isDirectory(filepath.Dir(path)) {
		err = missingDirectory(text, "must lie in")
	}
	return path, err
}

func missingDirectory(text, must string) error {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		return errors.New("begins with a quote, which counts as a part of the path; remove the quotes")
	}
	return errors.New(must + " a directory that exists; create it first")
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// glob is Python's: [!x] negates, \ and ^ are plain, and wildcards skip hidden files.
func glob(pattern string) []string {
	pattern = filepath.Clean(pattern)
	translated := strings.NewReplacer(`\`, `\\`, "[!", "[^", "[^", `[\^`).Replace(pattern)
	matches, err := filepath.Glob(translated)
	if _, missing := os.Lstat(pattern); err != nil && missing == nil {
		return []string{pattern} // an unclosed [ stands for itself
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

// include reads the files that the main file's [include] section names.
func (l *loader) include() {
	if l.doc.byName["include"] == nil {
		return
	}
	s := l.scope(l.doc.byName["include"])
	s.require("files")
	e := s.entry("files")
	for i, pattern := range strings.FieldsFunc(get(s, "files", "", parseText), isSpace) {
		shown := "pattern " + strconv.Itoa(i+1)
		if slices.Contains(e.lines, pattern) {
			shown = pattern // as written, so it holds no variable's value
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(l.doc.files[0]), pattern)
		}
		l.includes++
		if l.includes > maxIncludes {
			break
		}
		matches := glob(pattern)
		if len(matches) == 0 {
			l.warn(e.Position, "[include] files: "+shown+" matches no file")
		}
		l.includes += len(matches)
		if l.includes > maxIncludes {
			break
		}
		for _, path := range matches {
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				l.warn(e.Position, "[include] files: "+path+" is skipped, as it is not a regular file")
			} else {
				l.read(path)
			}
		}
	}
	if l.includes > maxIncludes {
		s.fail("files", errors.New("has more than 2,000 patterns and files together; merge some"))
	}
}
