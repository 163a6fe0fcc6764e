package database

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Invocation is the command that starts a server, with the variables that it will have.
type Invocation struct {
	DB            *Database // nil if there is none
	Args, Environ []string
}

// Infer finds the server that a command line is there to run. A wrong answer is as bad as none, so it
// follows the line from each wrapper to the command that this runs, and never goes by a word that is only mentioned.
func Infer(command, environ []string) Invocation {
	for ; len(command) > 0 && isAssignment(command[0]); command = command[1:] {
		environ = assign(command[0], environ)
	}
	if len(command) == 0 {
		return Invocation{}
	}
	name, args := filepath.Base(command[0]), command[1:]
	if script, scriptArgs, found := inlineScript(name, args); found {
		return InferScript(script, scriptArgs, environ)
	}
	if wrapped, found := unwrap(name, args); found {
		return Infer(wrapped, environ)
	}
	for _, db := range All {
		if db.isStartedBy(command[0], args, environ) {
			return Invocation{db, command, environ}
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 || !strings.Contains(strings.ReplaceAll(name, "-", ""), "entrypoint") {
		return Invocation{}
	}
	// An official image's entry point takes the server's own arguments in place of a command.
	if db := OfImage(environ); db != nil && (strings.HasPrefix(args[0], "-") || strings.HasSuffix(args[0], ".conf")) && !db.isOneOff(args) {
		return Invocation{db, command, environ}
	}
	return Infer(args, environ)
}

// OfImage returns the database whose official image has such variables, or nil.
func OfImage(environ []string) *Database {
	for _, db := range All {
		if len(variableValues(environ, db.ImageVariables...)) > 0 {
			return db
		}
	}
	return nil
}

// OfServer returns the database whose server has these arguments as a running process, or nil.
func OfServer(args []string) *Database {
	if len(args) == 0 {
		return nil
	}
	title := append(strings.Fields(args[0]), args[1:]...) // Redis writes its address into the first.
	for _, db := range All {
		if len(title) > 0 && (db.IsServer(title[0]) || db.isMainClassOf(title[0], title[1:])) && !db.isOneOff(title[1:]) {
			return db
		}
	}
	return nil
}

// sharedScripts start whichever server a variable of their image names.
var sharedScripts = [...]struct{ path, variable string }{
	{"/etc/confluent/docker/run", "COMPONENT"},
	{"/scripts/setup.sh", "BITNAMI_APP_NAME"},
}

func (db *Database) isStartedBy(path string, args, environ []string) bool {
	for _, script := range sharedScripts {
		if path == script.path {
			return Find(model.Getenv(environ, script.variable)) == db
		}
	}
	name := filepath.Base(path)
	switch {
	case name == "service" && len(args) > 0:
		return db.goesBy(args[0]) && saysStart(args)
	case strings.Contains(path, "/init.d/"):
		return db.goesBy(name) && saysStart(args)
	case slices.Contains(db.Controllers, name):
		return saysStart(args)
	}
	isIt := func(launcher string) bool { return strings.HasSuffix("/"+path, "/"+launcher) }
	runsIt := db.isMainClassOf(path, args) || db.IsServer(name) || slices.ContainsFunc(db.Launchers, isIt) || slices.ContainsFunc(db.Managers, isIt)
	return runsIt && !db.isOneOff(args)
}

func saysStart(args []string) bool {
	return slices.Contains(args, "start") || slices.Contains(args, "start-foreground")
}

func (db *Database) isMainClassOf(path string, args []string) bool {
	name := filepath.Base(path)
	return (name == "java" || name == "kafka-run-class.sh") && db.Signs().JVM && slices.ContainsFunc(args, func(arg string) bool {
		return !strings.ContainsAny(arg, "=:/") && slices.ContainsFunc(db.Processes, func(class string) bool { return strings.HasSuffix("."+arg, "."+class) })
	})
}

// isOneOff reports whether the arguments of a server's program have it do something other than serve.
func (db *Database) isOneOff(args []string) bool {
	// A server's first argument is an option or a file. A plain word is a subcommand, as in `etcd gateway`,
	// or shows that the server's name was a host's, as in `entrypoint.sh postgres npm run dev`.
	isPlainWord := len(args) > 0 && args[0] != "" && args[0][0] != '-' && !strings.ContainsAny(args[0], "$/.:")
	return isPlainWord || slices.ContainsFunc(args, func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		return option == "--help" || option == "--version" || slices.Contains(db.ToolOptions, option) || slices.Contains(db.CompanionOptions, option)
	})
}
