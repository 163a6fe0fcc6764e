package database

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// NamedDataDir returns the data directory that a command's arguments or variables name, or "".
// It may be relative to the program's directory, and need not exist. db may be nil.
func (db *Database) NamedDataDir(args, environ []string) string {
	if db == nil || db.DataDirs == nil {
		return ""
	}
	for _, dir := range db.DataDirs(args, environ) {
		if dir, complete := expand(dir, environ); complete && dir != "" {
			return dir
		}
	}
	return ""
}

// DataDir returns the named directory, else guarded (the value of --data-dir), else the image's usual one.
// That last is only a place to look for evidence, and never one to name in a message without any.
func (db *Database) DataDir(args, environ []string, guarded string) string {
	if dir := cmp.Or(db.NamedDataDir(args, environ), guarded); dir != "" || db == nil {
		return dir
	}
	for _, usual := range db.UsualDataDirs {
		if strings.Contains(strings.Join(args, " "), usual.Script) {
			return usual.Dir
		}
	}
	return ""
}

// CanBeWatched reports whether candor knows a file by which to tell that the server's data is still there.
func (db *Database) CanBeWatched() bool { return db.Marker != "" || db.OpenFile != "" }

// ReadFiles returns the text of the files that match a pattern.
type ReadFiles func(pattern string) string

// settingValues returns what a file of lines such as `name = 'value'` gives for one name.
func settingValues(text, name string) (values []string) {
	for line := range strings.Lines(text) {
		if key, value := splitSetting(line); key == name && value != "" {
			values = append(values, value)
		}
	}
	return values
}

// FileOf returns the file that a server's arguments give for an option, or "".
func (db *Database) FileOf(option string, args []string) string {
	paths := optionValues(args, option)
	if option == "" || len(paths) == 0 {
		return ""
	}
	path := paths[len(paths)-1]
	if !filepath.IsAbs(path) {
		path = filepath.Join(db.DataDir(args, nil, ""), path)
	}
	return path
}

// expand fills in the variables of a word from a shell's command line. It is incomplete if only the shell can.
func expand(word string, environ []string) (expanded string, complete bool) {
	complete = !strings.ContainsAny(word, "(`")
	expanded = os.Expand(word, func(name string) string {
		name, fallback, _ := strings.Cut(name, ":-")
		value := cmp.Or(model.Getenv(environ, name), fallback)
		complete = complete && value != ""
		return value
	})
	return expanded, complete
}

// wordsOf returns a command line's arguments, and then the words within them, as in `sh -c 'server --name VALUE'`.
func wordsOf(args []string) []string {
	words := slices.Clone(args)
	for _, arg := range args {
		if strings.ContainsAny(arg, " \t\n") {
			words = append(words, strings.Fields(arg)...)
		}
	}
	return words
}

// optionValues returns what a command line gives for an option, as `--name VALUE` or `--name=VALUE`.
func optionValues(args []string, name string) (values []string) {
	words := wordsOf(args)
	for i, word := range words {
		value, given := strings.CutPrefix(word, name+"=")
		if word == name && i+1 < len(words) {
			value, given = words[i+1], true
		}
		value = strings.Trim(value, `"';`)
		if given && value != "" {
			values = append(values, value)
		}
	}
	return values
}

// variableValues returns the values of those variables that are set.
func variableValues(environ []string, names ...string) (values []string) {
	for _, name := range names {
		if value := model.Getenv(environ, name); value != "" {
			values = append(values, value)
		}
	}
	return values
}
