package conf

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/user"
)

// expandHome replaces a leading ~ or ~USER with that home directory, if it is known, as Python's expanduser does.
func (l *loader) expandHome(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	home, known := l.inheritedEnv["HOME"]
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
		err = missingDirectoryError(text, "must be")
	}
	return path, err
}

// parseFileToCreate parses the path of a file that need not exist yet, although its directory must.
func (l *loader) parseFileToCreate(text string) (string, error) {
	path, err := l.parsePath(text)
	if err == nil && !isDirectory(filepath.Dir(path)) {
		err = missingDirectoryError(text, "must lie in")
	}
	return path, err
}

// missingDirectoryError explains a path whose directory does not exist. A quoted path, as in logfile="/dev/null", gets a hint of its own.
func missingDirectoryError(text, must string) error {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		return errors.New("begins with a quote, which counts as a part of the path; remove the quotes")
	}
	return errors.New(must + " a directory that exists; create it first")
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// glob matches files as Python's glob does: [!x] negates, \ and ^ are literal, and wildcards skip hidden files.
func glob(pattern string) []string {
	pattern = filepath.Clean(pattern)
	translated := strings.NewReplacer(`\`, `\\`, "[!", "[^", "[^", `[\^`).Replace(pattern)
	matches, err := filepath.Glob(translated)
	if _, missing := os.Lstat(pattern); err != nil && missing == nil {
		return []string{pattern} // An unclosed [ is literal.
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
