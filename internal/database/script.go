package database

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// InferScript is Infer for a shell script and its arguments. If anything but waiting or logging
// follows the server, the script is a job or an application that has started it for its own use.
func InferScript(script string, args, environ []string) Invocation {
	commands := commandsOf(script, args, environ)
	commands = slices.DeleteFunc(commands, func(c scriptCommand) bool { return onlyWaitsOrLogs(c.words) })
	if len(commands) == 0 {
		return Invocation{}
	}
	found := commands[len(commands)-1].infer()
	for _, other := range commands[:len(commands)-1] {
		if other.words[0] == "exec" && other.infer().DB != found.DB {
			return Invocation{} // One branch becomes something else, and only the run can show which is taken.
		}
	}
	return found
}

// StartIn finds the last command of a shell script that starts this database's server, for whatever purpose.
func (db *Database) StartIn(script string, args, environ []string) Invocation {
	for _, command := range slices.Backward(commandsOf(script, args, environ)) {
		if found := command.infer(); found.DB == db {
			return found
		}
	}
	return Invocation{}
}

// scriptCommand is one command of a script, with the variables as the lines before it have set them.
type scriptCommand struct{ words, environ []string }

func (c scriptCommand) infer() Invocation { return Infer(c.words, c.environ) }

// commandsOf returns a script's commands without the keywords before them, and with its arguments in place of "$@".
func commandsOf(script string, args, environ []string) (commands []scriptCommand) {
	keywords := []string{"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}", "export", "readonly", "local"}
	for _, command := range text.ScriptCommands(script) {
		own := environ
		for ; len(command) > 0 && (slices.Contains(keywords, command[0]) || isAssignment(command[0])); command = command[1:] {
			own = assign(command[0], own)
		}
		if len(command) == 0 {
			environ = own
		}
		if at := max(slices.Index(command, "$@"), slices.Index(command, "${@}")); at >= 0 {
			command = slices.Concat(command[:at], args, command[at+1:])
		}
		commands = append(commands, scriptCommand{command, own})
	}
	return commands
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && !strings.ContainsAny(name, "/-")
}

// assign adds a NAME=VALUE to the variables. A value that only the shell can work out counts as unset.
func assign(word string, environ []string) []string {
	const longest, most = 4096, 1000 // so that no script can make these grow without bound
	name, value, found := strings.Cut(word, "=")
	if !found || len(environ) > most {
		return environ
	}
	value, complete := expand(value, environ)
	if !complete || len(value) > longest {
		value = ""
	}
	return append([]string{name + "=" + value}, environ...)
}

func onlyWaitsOrLogs(command []string) bool {
	if len(command) == 0 {
		return true
	}
	name := filepath.Base(command[0])
	if name == "exec" {
		return onlyWaitsOrLogs(command[1:])
	}
	idle := []string{"wait", "sleep", "tail", "read", "trap", "exit", "break", "continue", ":", "true", "false", "test", "[", "[[", "echo", "printf", "date"}
	return slices.Contains(idle, name) || model.IsLogFilter(name) || name == "kill" && slices.Contains(command, "-0")
}
