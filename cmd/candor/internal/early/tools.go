package early

import "path"

// Tool is a program that candor stands in for.
type Tool uint8

const (
	NoTool Tool = iota
	Tini
	DumbInit
	Supervisord
	Supervisorctl
)

// StandsInFor returns the tool that candor was called as, by its own name
// or with the tool's name as the first argument, and that tool's arguments.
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
