package database

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Invocation is the command that starts a server, with the environment that the command will have.
type Invocation struct {
	DB            *Database // which database the server is, such as Postgres; nil if the command starts no known server
	Args, Environ []string
}

// Infer finds the database server that a command line is meant to run. It looks through wrappers such as gosu, `sh -c` and
// entry points to the command that they run, and ignores a name that is only mentioned, as in `pg_dump -h postgres`.
func Infer(command, environ []string) Invocation {
	for ; len(command) > 0 && isAssignment(command[0]); command = command[1:] {
		environ = withAssignment(command[0], environ)
	}
	if len(command) == 0 {
		return Invocation{}
	}
	command = withSubcommand(command)
	name, args := filepath.Base(command[0]), command[1:]
	if script, scriptArgs, found := inlineScript(name, args); found {
		return InferScript(script, scriptArgs, environ)
	}
	if wrapped, found := unwrap(name, args); found {
		return Infer(wrapped, environ)
	}
	if db := findFirst(func(db *Database) bool { return db.isStartedBy(command[0], args, environ) }); db != nil {
		return Invocation{db, command, environ}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	isEntryPoint := strings.Contains(strings.ReplaceAll(name, "-", ""), "entrypoint")
	if !isEntryPoint {
		return Invocation{}
	}
	// An official image's entry point takes the server's arguments in place of a command: `docker-entrypoint.sh --appendonly yes`.
	hasServerArgs := len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasSuffix(args[0], ".conf"))
	db := cmp.Or(Recognise(name, nil), OfImage(environ))
	if db != nil && (hasServerArgs && !db.isOneOff(args) || len(args) == 0 && db.EntryPointNeedsNoArgs) {
		return Invocation{db, command, environ}
	}
	return Infer(args, environ)
}

// OfImage returns the database whose official image this is, judging by a variable such as PG_MAJOR in environ, or nil.
func OfImage(environ []string) *Database {
	return findFirst(func(db *Database) bool { return len(variableValues(environ, db.ImageVariables...)) > 0 })
}

// OfServer returns the database whose server a running process is, judging by the process's arguments, or nil.
func OfServer(args []string) *Database {
	if len(args) == 0 {
		return nil
	}
	words := append(strings.Fields(args[0]), args[1:]...) // Redis rewrites its first argument to "redis-server *:6379".
	if len(words) == 0 {
		return nil
	}
	words = withSubcommand(words)
	path, args := words[0], words[1:]
	return findFirst(func(db *Database) bool {
		return (db.IsServer(path) || db.hasServerInside(path, args)) && !db.isOneOff(args)
	})
}

// IsServer reports whether a path or a process name is that of this database's server.
func (db *Database) IsServer(path string) bool {
	return slices.Contains(db.Processes, filepath.Base(path))
}

// sharedStartScripts are scripts that Confluent or Bitnami put at the same path in the images of different databases.
// The environment variable tells which server the script starts, as in COMPONENT=kafka.
var sharedStartScripts = [...]struct{ path, variable string }{
	{"/etc/confluent/docker/run", "COMPONENT"},
	{"/scripts/setup.sh", "BITNAMI_APP_NAME"},
}

// isStartedBy reports whether the program at path starts this database's server when it is given these arguments.
func (db *Database) isStartedBy(path string, args, environ []string) bool {
	for _, script := range sharedStartScripts {
		if path == script.path {
			return Find(model.Getenv(environ, script.variable)) == db
		}
	}
	name := filepath.Base(path)
	saysStart := slices.Contains(args, "start") || slices.Contains(args, "start-foreground")
	switch {
	case name == "service" && len(args) > 0:
		return db.isCalled(args[0]) && saysStart
	case strings.Contains(path, "/init.d/"):
		return db.isCalled(name) && saysStart
	case slices.Contains(db.Controllers, name):
		return saysStart
	}
	endsPath := func(suffix string) bool { return strings.HasSuffix("/"+path, "/"+suffix) }
	runsServer := slices.ContainsFunc(db.StartScripts, endsPath) || slices.ContainsFunc(db.Managers, endsPath)
	return (runsServer || db.IsServer(name) || db.hasServerInside(path, args)) && !db.isOneOff(args)
}

// hasServerInside reports whether a command starts a JVM, or the like, on this database's server.
func (db *Database) hasServerInside(path string, args []string) bool {
	command := append([]string{path}, args...)
	// A name with no dot or capital is an executable's, and no class: `java -jar migrate.jar --to postgres` starts no server.
	isClass := func(name string) bool { return strings.Contains(name, ".") || name != strings.ToLower(name) }
	return slices.ContainsFunc(db.Processes, func(name string) bool { return isClass(name) && RunsInside(command, name) })
}

// isOneOff reports whether these arguments make the server's binary do something other than serve, such as --version or --sentinel.
func (db *Database) isOneOff(args []string) bool {
	// A server's first argument is an option or a file. A plain word there is a subcommand, as in `etcd gateway`, or shows that what
	// looked like the server's binary is a host name, as in `entrypoint.sh postgres npm run dev`, which waits for the host postgres.
	isPlainWord := len(args) > 0 && args[0] != "" && args[0][0] != '-' && !strings.ContainsAny(args[0], "$/.:")
	return isPlainWord || slices.ContainsFunc(args, func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		asksForInfo := option == "--help" || option == "--version"
		return asksForInfo || slices.Contains(db.ToolOptions, option) || slices.Contains(db.CompanionOptions, option)
	})
}

// Role is how likely a command line is to run the server, judged before it has run.
type Role uint8

const (
	// SurelyServer is a command that names the server's binary, or that gives an entry point nothing but flags for the server.
	SurelyServer Role = iota
	// PerhapsServer is a command that candor cannot judge, such as a script of the user's own.
	PerhapsServer
	// ProbablyOneOff is a command that does one job and exits, as `docker-entrypoint.sh psql` and `postgres --version` do.
	ProbablyOneOff
)

// RoleOf says whether a command is likely to run this database's server.
func (db *Database) RoleOf(command []string) Role {
	ifNotServer := PerhapsServer
	if len(command) > 0 && strings.Contains(filepath.Base(command[0]), "entrypoint") {
		command, ifNotServer = command[1:], ProbablyOneOff
	}
	switch {
	case len(command) > 0 && !strings.HasPrefix(command[0], "-") && !db.IsServer(command[0]):
		if Infer(command, nil).DB == db { // a start script, as in `docker-entrypoint.sh rabbitmq-server`
			return PerhapsServer
		}
		return ifNotServer
	case slices.ContainsFunc(command, func(arg string) bool { return slices.Contains(db.ToolOptions, arg) }):
		return ProbablyOneOff
	}
	return SurelyServer
}

// IsManager reports whether a process is a program such as Patroni, which stops and replaces a server on purpose.
func IsManager(p model.Process) bool {
	names := []string{p.Name}
	if strings.HasPrefix(p.Name, "python") { // as in `python3 /usr/bin/patroni` and `python3 -m patroni`
		names = p.Args[:min(3, len(p.Args))]
	}
	return slices.ContainsFunc(All, func(db *Database) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(db.Managers, filepath.Base(name)) })
	})
}
