package database

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// ReadFiles returns the text of the files that match a glob. The caller provides it, since this package does no I/O.
type ReadFiles func(glob string) string

// NamedDataDir returns the data directory that a command's arguments or variables name, or "".
// The directory may be relative to the program's working directory, and need not exist. db may be nil.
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

// DataDir returns the data directory that the command names, else dataDirSetting (candor's own --data-dir flag), else the image's
// default. That default is only a guess, so a message to the user must not name it unless data was found there. db may be nil.
func (db *Database) DataDir(args, environ []string, dataDirSetting string) string {
	if dir := cmp.Or(db.NamedDataDir(args, environ), dataDirSetting); dir != "" || db == nil {
		return dir
	}
	for _, usual := range db.UsualDataDirs {
		if strings.Contains(strings.Join(args, " "), usual.InCommand) {
			return usual.Dir
		}
	}
	return ""
}

// ReadConfig returns the text of a server's [Database.ConfigFiles]. A relative path is taken from workDir.
func (db *Database) ReadConfig(args, environ []string, workDir string, read ReadFiles) (text string) {
	if db.ConfigFiles != nil {
		for _, glob := range db.ConfigFiles(args, environ) {
			text += read(resolvePath(workDir, glob))
		}
	}
	return text
}

// CanWatchData reports whether candor knows a file, such as PG_VERSION, whose presence shows that the server's data is still there.
func (db *Database) CanWatchData() bool { return db.DataMarker != "" || db.OpenFile != "" }

// OptionPath returns the path that a server's arguments give for an option, or "". A relative path is taken from the data directory.
func (db *Database) OptionPath(option string, args []string) string {
	paths := optionValues(args, option)
	if option == "" || len(paths) == 0 {
		return ""
	}
	return resolvePath(db.DataDir(args, nil, ""), paths[len(paths)-1])
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// expand fills in $NAME and ${NAME:-fallback}. The result is incomplete if a variable is unset, or the word runs a command.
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

// argsAndWords returns the arguments followed by the words within them, so as to find an option in `sh -c 'server --name VALUE'`.
func argsAndWords(args []string) []string {
	words := slices.Clone(args)
	for _, arg := range args {
		if strings.ContainsAny(arg, " \t\n") {
			words = append(words, strings.Fields(arg)...)
		}
	}
	return words
}

// trimShellSyntax removes the quotes and the semicolon that stay on a word when a script is split at spaces: `"/data";` becomes `/data`.
func trimShellSyntax(word string) string { return strings.Trim(word, `"';`) }

// optionValues returns what a command line gives for an option, as `--name VALUE` or `--name=VALUE`.
func optionValues(args []string, name string) (values []string) {
	words := argsAndWords(args)
	for i, word := range words {
		value, given := strings.CutPrefix(word, name+"=")
		if word == name && i+1 < len(words) {
			value, given = words[i+1], true
		}
		value = trimShellSyntax(value)
		if given && value != "" {
			values = append(values, value)
		}
	}
	return values
}

// variableValues returns the values of the named variables, leaving out any that is unset or empty.
func variableValues(environ []string, names ...string) (values []string) {
	for _, name := range names {
		if value := model.Getenv(environ, name); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// settingValues returns what the text of a configuration file gives for one setting.
func settingValues(file, name string) (values []string) {
	for line := range strings.Lines(file) {
		if key, value := splitSetting(line); key == name && value != "" {
			values = append(values, value)
		}
	}
	return values
}

// splitSetting parses a line of a configuration file, such as `name = 'value' # comment` or `name value`.
func splitSetting(line string) (name, value string) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line) + "=" // so that IndexAny finds a separator even after a name with no value
	end := strings.IndexAny(line, "= \t")
	return line[:end], strings.Trim(line[end:], "=\"'; \t")
}
