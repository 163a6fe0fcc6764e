package early

import "path"

// Tool is an init or supervisor program that candor can replace, by imitating its command line and behaviour.
type Tool uint8

const (
	NoTool Tool = iota
	Tini
	DumbInit
	Supervisord
	Supervisorctl
)

// StandsInFor returns the tool that candor is asked to imitate, and that tool's arguments. The tool is named
// by args[0], as with a symlink called tini, or by args[1], as in `candor tini -- postgres`.
func StandsInFor(args []string) (Tool, []string) {
	for i, word := range args[:min(len(args), 2)] {
		if i == 0 {
			word = path.Base(word)
		}
		switch rest := args[i+1:]; word {
		case "tini", "tini-static", "docker-init":
			return Tini, rest
		case "dumb-init":
			return DumbInit, rest
		case "supervisord":
			return Supervisord, rest
		case "supervisorctl":
			return Supervisorctl, rest
		}
	}
	return NoTool, nil
}
