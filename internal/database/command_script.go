package database

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// This file finds the commands that shell scripts and wrappers such as gosu run.

// InferScript finds the database server that a shell script is meant to run. The server must be the script's last command, apart from
// any that only wait or log. So `redis-server --daemonize yes && npm start` yields none: that script is meant to run the application.
func InferScript(script string, args, environ []string) Invocation {
	commands := parseScript(script, args, environ)
	commands = slices.DeleteFunc(commands, func(c scriptCommand) bool { return onlyWaitsOrLogs(c.words) })
	if len(commands) == 0 {
		return Invocation{}
	}
	last := commands[len(commands)-1].infer()
	for _, earlier := range commands[:len(commands)-1] {
		if earlier.words[0] == "exec" && earlier.infer().DB != last.DB {
			return Invocation{} // The server may never be reached, as in `[ -n "$WORKER" ] && exec worker; exec redis-server`.
		}
	}
	return last
}

// FindStartInScript returns the last command of a shell script that starts this database's server, whatever follows that command.
func (db *Database) FindStartInScript(script string, args, environ []string) Invocation {
	for _, command := range slices.Backward(parseScript(script, args, environ)) {
		if found := command.infer(); found.DB == db {
			return found
		}
	}
	return Invocation{}
}

// Mentions reports whether a command line or a script has one of the programs among its words.
func Mentions(script string, programs []string) bool {
	for word := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(" \t\r\n;|&()'\"`", r) }) {
		if slices.Contains(programs, filepath.Base(word)) {
			return true
		}
	}
	return false
}

// scriptCommand is one command of a script, with the variables as the lines before it have set them.
type scriptCommand struct{ words, environ []string }

func (c scriptCommand) infer() Invocation { return Infer(c.words, c.environ) }

var shellKeywords = []string{
	"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "!", "{", "}", "export", "readonly", "local",
}

// parseScript returns a script's commands without leading keywords and assignments, and with args in place of "$@".
func parseScript(script string, args, environ []string) (commands []scriptCommand) {
	for _, words := range text.ScriptCommands(script) {
		commandEnviron := environ
		for ; len(words) > 0 && (slices.Contains(shellKeywords, words[0]) || isAssignment(words[0])); words = words[1:] {
			commandEnviron = withAssignment(words[0], commandEnviron)
		}
		if len(words) == 0 { // Assignments with no command hold for the rest of the script.
			environ = commandEnviron
		}
		if at := max(slices.Index(words, "$@"), slices.Index(words, "${@}")); at >= 0 {
			words = slices.Concat(words[:at], args, words[at+1:])
		}
		commands = append(commands, scriptCommand{words, commandEnviron})
	}
	return commands
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && !strings.ContainsAny(name, "/-")
}

// withAssignment returns environ with a NAME=VALUE in front. A value that only a shell can work out, such as $(hostname), becomes "".
func withAssignment(word string, environ []string) []string {
	const maxValueLength, maxVariables = 4096, 1000 // so that no script can make the variables grow without bound
	name, value, found := strings.Cut(word, "=")
	if !found || len(environ) > maxVariables {
		return environ
	}
	value, complete := expand(value, environ)
	if !complete || len(value) > maxValueLength {
		value = ""
	}
	return append([]string{name + "=" + value}, environ...)
}

// idleCommands do no work of their own. A script uses them to stay alive beside a server, as in `mysqld_safe & wait`.
var idleCommands = []string{
	"wait", "sleep", "tail", "read", "trap", "exit", "break", "continue", ":", "true", "false", "test", "[", "[[", "echo", "printf", "date",
}

func onlyWaitsOrLogs(command []string) bool {
	if len(command) == 0 {
		return true
	}
	name := filepath.Base(command[0])
	if name == "exec" {
		return onlyWaitsOrLogs(command[1:])
	}
	return slices.Contains(idleCommands, name) || model.IsLogFilter(name) || name == "kill" && slices.Contains(command, "-0")
}

var shells = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}

// wrappers are the programs whose arguments end in the command that they run.
var wrappers = [...]struct {
	names        []string
	operands     int      // how many arguments, such as a user, stand between the options and the command
	valueOptions []string // the options that take the next argument as their value
}{
	{[]string{"exec", "nohup", "setsid", "stdbuf", "prlimit", "eatmydata", "busybox", "catatonit", "python", "python3"}, 0, nil},
	{shells, 0, []string{"-o"}},
	{[]string{"gosu", "su-exec", "setuser", "setuidgid", "s6-setuidgid", "chroot", "chrt", "taskset", "pidproxy", "clickhouse-su"}, 1, nil},
	{[]string{"sudo", "doas", "runuser", "chpst", "env"}, 0, []string{"-u", "-g", "-U", "--user"}},
	{[]string{"setpriv"}, 0, []string{"--reuid", "--regid", "--groups", "--inh-caps", "--bounding-set"}},
	{[]string{"nice", "ionice", "numactl"}, 0, []string{"-n", "-c", "-i", "-m", "-N", "-C", "--interleave"}},
	{[]string{"tini", "tini-static", "docker-init", "dumb-init"}, 0, []string{"-e", "-p", "-r", "--rewrite"}},
}

// unwrap returns the command that one of the wrappers runs: for `gosu postgres pg_ctl start`, that is `pg_ctl start`.
func unwrap(name string, args []string) (command []string, isWrapper bool) {
	for _, wrapper := range wrappers {
		if !slices.Contains(wrapper.names, name) {
			continue
		}
		for len(args) > 0 && strings.HasPrefix(args[0], "-") {
			if slices.Contains(wrapper.valueOptions, args[0]) && len(args) > 1 {
				args = args[1:]
			}
			args = args[1:]
		}
		return args[min(wrapper.operands, len(args)):], true
	}
	return nil, false
}

// inlineScript returns the script that follows -c, and its "$@", if the program called name is a shell, su, runuser or script(1).
func inlineScript(name string, args []string) (script string, scriptArgs []string, found bool) {
	isShell := slices.Contains(shells, name)
	if !isShell && name != "su" && name != "runuser" && name != "script" {
		return "", nil, false
	}
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	for i, arg := range args {
		isOptionValue := i > 0 && strings.HasSuffix(args[i-1], "o") // as in `bash -o pipefail -c`
		isScriptFile := isShell && isOperand(arg) && !isOptionValue
		if isScriptFile || arg == "--" || name == "runuser" && arg == "-u" {
			break // Any later -c belongs to another command, as in `sh backup.sh -c postgres`.
		}
		isShortOptions := !isOperand(arg) && !strings.HasPrefix(arg, "--")
		if arg == "--command" || isShortOptions && strings.Contains(arg, "c") {
			// More options may stand between the -c and the script. The word after the script is its $0.
			if at := slices.IndexFunc(args[i:], isOperand); at >= 0 {
				return args[i+at], args[min(i+at+2, len(args)):], true
			}
		}
	}
	return "", nil, false
}
