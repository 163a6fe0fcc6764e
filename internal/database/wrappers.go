package database

import (
	"slices"
	"strings"
)

const shells = "sh ash bash dash ksh zsh"

// wrappers are the programs whose arguments end in the command that they run.
var wrappers = [...]struct {
	names    string
	operands int    // that come before the command, such as a user
	valued   string // the options whose value is a word of its own
}{
	{"exec nohup setsid stdbuf prlimit eatmydata busybox catatonit python python3", 0, ""},
	{shells, 0, "-o"},
	{"gosu su-exec setuser setuidgid s6-setuidgid chroot chrt taskset pidproxy", 1, ""},
	{"sudo doas runuser chpst env", 0, "-u -g -U --user"},
	{"setpriv", 0, "--reuid --regid --groups --inh-caps --bounding-set"},
	{"nice ionice numactl", 0, "-n -c -i -m -N -C --interleave"},
	{"tini tini-static docker-init dumb-init", 0, "-e -p -r --rewrite"},
}

// unwrap returns the command that a wrapper runs.
func unwrap(name string, args []string) (command []string, isWrapper bool) {
	for _, wrapper := range wrappers {
		if !hasWord(wrapper.names, name) {
			continue
		}
		for len(args) > 0 && strings.HasPrefix(args[0], "-") {
			if hasWord(wrapper.valued, args[0]) && len(args) > 1 {
				args = args[1:]
			}
			args = args[1:]
		}
		return args[min(wrapper.operands, len(args)):], true
	}
	return nil, false
}

func hasWord(list, word string) bool {
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}

// inlineScript returns what a shell, su or the like is given with -c, and what "$@" is there.
func inlineScript(name string, args []string) (script string, scriptArgs []string, found bool) {
	if !hasWord(shells, name) && !hasWord("su runuser script", name) {
		return "", nil, false
	}
	for i, arg := range args {
		isOption := strings.HasPrefix(arg, "-")
		if arg == "--" || arg == "-u" && name == "runuser" || !isOption && hasWord(shells, name) && (i == 0 || !strings.HasSuffix(args[i-1], "o")) {
			break // A command or a file follows, and any -c is its own.
		}
		if arg == "--command" || isOption && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			// Options may also stand between the -c and the script.
			if at := slices.IndexFunc(args[i:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }); at >= 0 {
				return args[i+at], args[min(i+at+2, len(args)):], true
			}
		}
	}
	return "", nil, false
}
