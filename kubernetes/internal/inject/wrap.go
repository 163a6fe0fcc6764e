package inject

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file puts candor into a container's command line.

// commandLine returns what the container runs today.
func (t target) commandLine() []string {
	switch {
	case len(t.Command) > 0:
		return slices.Concat(t.Command, t.Args)
	case len(t.Args) > 0:
		return slices.Concat(t.image.Entrypoint, t.Args)
	}
	return slices.Concat(t.image.Entrypoint, t.image.Cmd)
}

// dropIns maps the name of an init to the subcommand with which candor takes its command line.
var dropIns = map[string]string{"tini": "tini", "tini-static": "tini", "docker-init": "tini", "dumb-init": "dumb-init", "supervisord": "supervisord"}

// wrap puts candor in front of the command. If that starts with an init, candor takes its place, since the init would hide how the
// database ended.
func (t target) wrap(undo *undo) {
	// A command hides both the ENTRYPOINT and the CMD of the image.
	if len(t.Command) == 0 {
		undo.Entrypoint = escapeAll(t.image.Entrypoint)
		t.Command = slices.Clone(undo.Entrypoint)
		if len(t.Args) == 0 {
			undo.Cmd = escapeAll(t.image.Cmd)
			t.Args = slices.Clone(undo.Cmd)
		}
	}
	program := firstWord(t.Container)
	if subcommand, isInit := dropIns[path.Base(*program)]; isInit {
		undo.Init, *program = *program, subcommand
		t.Command = slices.Insert(t.Command, 0, binaryPath)
	} else {
		t.Command = slices.Insert(t.Command, 0, binaryPath, "--")
	}
}

// firstWord needs a container that has a command or args.
func firstWord(c *corev1.Container) *string {
	if len(c.Command) > 0 {
		return &c.Command[0]
	}
	return &c.Args[0]
}

// escape keeps the kubelet from expanding $(NAME) and $$, as it does in a command, args and env, but not in an image's ENTRYPOINT.
func escape(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func escapeAll(words []string) (escaped []string) {
	for _, word := range words {
		escaped = append(escaped, escape(word))
	}
	return escaped
}
