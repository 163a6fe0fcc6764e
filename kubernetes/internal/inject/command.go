package inject

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file finds the programs that a command line runs, behind wrappers and in `sh -c`. It is no shell: it only has to see the name
// of a server where a command begins, so it takes no notice of quoting.

// command is one program with its arguments.
type command struct {
	program  string
	args     []string
	inScript bool
	final    bool // the script has nothing else to do after it
}

var (
	// wrapper matches a word that comes before the program: a shell's keyword, an assignment, or a program that runs its arguments.
	wrapper = regexp.MustCompile(`^(exec|then|else|do|\{|\w+=.*)$|` +
		`(^|/)(env|nohup|setsid|nice|ionice|numactl|taskset|setpriv|tini(-static)?|(dumb|docker)-init|python3?)$`)
	userWrapper = pathEndsIn(`gosu|su-exec|su|runuser|chroot`) // takes a user or a directory before the program
	// option matches an option of a wrapper, or a value of one, as in `tini -e 143` and `bash -o pipefail`.
	option     = regexp.MustCompile(`^(-.*|[\d:,-]+|SIG[A-Z]+|all|pipefail|(inherit_)?errexit|nounset)$`)
	plainWord  = regexp.MustCompile(`^\w[\w-]*$`)
	entryPoint = pathEndsIn(`[^/]*entry-?point[^/]*`)
	shell      = pathEndsIn(`(ba|a|da|k|z)?sh`)
	scriptFile = pathEndsIn(`[^/]*\.(sh|bash|py)|[^/]*entry-?point[^/]*|run`)
	scriptFlag = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
	separator  = regexp.MustCompile(`[\n;]|&&|[&|]\s`)
	// waiting matches what a script does while its server runs.
	waiting = pathEndsIn(`wait|sleep|tail|tee|echo|trap|exit|fi|done|esac|\}|#.*`)
)

// commandsIn returns the commands of a command line, which are several only in `sh -c`.
func commandsIn(line []string) []command {
	var isWrapped, runsShell, scriptFollows bool
	for i := 0; i < len(line); i++ {
		word, rest := line[i], line[i+1:]
		switch {
		case isWrapped && option.MatchString(word):
			scriptFollows = scriptFollows || runsShell && scriptFlag.MatchString(word)
		case scriptFollows:
			return commandsInScript(word)
		case shell.MatchString(word):
			runsShell = true
		case userWrapper.MatchString(word):
			runsShell, i = true, i+1 // su takes -c as a shell does
		case wrapper.MatchString(word):
		case entryPoint.MatchString(word) && len(rest) > 0 && !isServerArgument(rest[0]): // It is handed a command.
		case path.Base(word) == "clickhouse" && len(rest) > 0: // `clickhouse server` is the same as clickhouse-server.
			return []command{{program: word + "-" + rest[0], args: rest[1:], final: true}}
		default:
			return []command{{program: word, args: rest, final: true}}
		}
		isWrapped = true
	}
	return nil
}

func commandsInScript(script string) (commands []command) {
	script = strings.NewReplacer("\\\n", " ", `"`, "", "'", "").Replace(script)
	last := true
	for _, text := range slices.Backward(separator.Split(script, -1)) {
		words := strings.Fields(text)
		for _, c := range commandsIn(words) {
			c.inScript, c.final = true, last || slices.Contains(words, "exec")
			last = last && waiting.MatchString(c.program)
			commands = append(commands, c)
		}
	}
	return commands
}

// isServerArgument reports whether a word is an option, a variable or a settings file, as opposed to a program or a subcommand.
func isServerArgument(word string) bool {
	return strings.HasPrefix(word, "-") || strings.HasPrefix(word, "$") ||
		slices.Contains([]string{".conf", ".cnf", ".cfg", ".properties", ".yml", ".yaml"}, path.Ext(word))
}

func runsCandor(line []string) bool {
	// Every container of every pod comes here, and reading a long script is the dearest part of a review.
	mentionsIt := slices.ContainsFunc(line, func(word string) bool { return strings.Contains(word, "candor") })
	return mentionsIt && slices.ContainsFunc(commandsIn(line), func(c command) bool { return path.Base(c.program) == "candor" })
}
