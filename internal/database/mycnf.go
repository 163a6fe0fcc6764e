package database

import (
	"path/filepath"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// This file reads MySQL's option files, loosely: every group of every file counts.

// LocksSockets reports whether a preset's server may have any [SocketLocks].
func LocksSockets(preset string) bool { return preset == mysql.Name }

// SocketLocks returns the files beside its Unix sockets in which an earlier MySQL may have left its pid. The server
// refuses to start while that pid is alive, and no variable overrides that. A path too many does no harm.
// dir is the program's.
func SocketLocks(preset string, args, environ []string, dir string, read ReadFiles) (locks []string) {
	if !LocksSockets(preset) {
		return nil
	}
	sockets, dataDirs := mysqlPaths(args, environ, dir, read)
	for _, socket := range sockets {
		for _, dataDir := range append(dataDirs, mysql.DataDir(args, environ, "")) { // The server is in one of these when it opens its sockets.
			locks = append(locks, within(dir, within(dataDir, socket))+".lock")
		}
	}
	return locks
}

func mysqlConfiguredDataDirs(args, environ []string, dir string, read ReadFiles) []string {
	_, dirs := mysqlPaths(args, environ, dir, read)
	return dirs
}

func mysqlPaths(args, environ []string, dir string, read ReadFiles) (sockets, dataDirs []string) {
	settings := mysqlDefaults
	for _, bin := range strings.Split(filepath.Dir(strings.Join(args[:min(1, len(args))], ""))+":"+model.Getenv(environ, "PATH"), ":") {
		settings += "!include " + bin + "/../etc/my.cnf\n"
	}
	// Each argument becomes a line, as in a file. One with no = may have its value in the next.
	previous := ""
	for _, word := range wordsOf(args) {
		if strings.HasPrefix(previous, "--") && !strings.Contains(previous, "=") {
			settings += previous + "=" + word + "\n"
		}
		settings += word + "\n"
		previous = word
	}
	for filesLeft := 100; settings != ""; { // Files may include each other.
		var line string
		line, settings, _ = strings.Cut(settings, "\n")
		name, value := splitSetting(line)
		value, _ = expand(value, environ)
		if name == "!includedir" {
			name, value = "!include", value+"/*.cnf"
		}
		switch {
		case value == "":
		case strings.HasSuffix(name, "socket"):
			sockets = append(sockets, value)
		case name == "datadir":
			dataDirs = append(dataDirs, value)
		case filesLeft > 0 && (name == "!include" || strings.HasPrefix(name, "--defaults")):
			settings += "\n" + read(within(dir, value))
			filesLeft--
		}
	}
	return sockets, dataDirs
}

// mysqlDefaults says, as an option file would, which files MySQL reads unasked, and where its builds put the sockets.
const mysqlDefaults = `
!include /etc/my.cnf
!include /etc/mysql/my.cnf
!include $MYSQL_HOME/my.cnf
!include $HOME/.my.cnf
socket=$MYSQL_UNIX_PORT
socket=$MYSQLX_UNIX_PORT
socket=/tmp/mysql.sock
socket=/tmp/mysqlx.sock
socket=/var/run/mysqld/mysqld.sock
socket=/var/run/mysqld/mysqlx.sock
socket=/var/lib/mysql/mysql.sock
socket=/var/lib/mysql/mysqlx.sock
`

func splitSetting(line string) (name, value string) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line) + "="
	end := strings.IndexAny(line, "= \t")
	return line[:end], strings.Trim(line[end:], "=\"'; \t")
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
