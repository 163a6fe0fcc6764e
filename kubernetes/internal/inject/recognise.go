package inject

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file tells a database's container from a client, a backup job, a Sentinel or an exporter, which often have the same image.

// mayServe reports whether a container may be a database, going by the pod alone. A registry is asked only about those that may.
func (t target) mayServe(spec *corev1.PodSpec) bool {
	db, _ := t.recognise(spec)
	named, _ := namedAfter(t.Container)
	return db != nil || named != nil && t.runsImagesProgram()
}

// runsImagesProgram reports whether a container leaves the program to its image, and at most gives it options.
func (t target) runsImagesProgram() bool {
	return len(t.Command) == 0 && (len(t.Args) == 0 || isServerArgument(t.Args[0]))
}

// recognise returns the database that a container runs, or nil. The recipe names the preset where it is certain, and candor would not
// infer it. A wrong one would give some other program the database's stop signal.
func (t target) recognise(spec *corev1.PodSpec) (*database, recipe) {
	commands := commandsIn(t.commandLine())
	if len(commands) == 0 || slices.ContainsFunc(commands, command.isSentinel) {
		return nil, recipe{}
	}
	if server := commands[0].server(); server != nil && !commands[0].inScript {
		return server, recipe{}
	}
	isJob := spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyAlways && t.RestartPolicy == nil
	if isJob || !commands[0].inScript && !scriptFile.MatchString(commands[0].program) {
		return nil, recipe{} // A job's script may start a server for its own use, and has to end with its own exit code.
	}

	db, isLastWord := namedAfter(t.Container)
	if t.runsImagesProgram() && len(t.Args) > 0 { // The image's entry point takes these options for the program in its CMD.
		commands = append(commands, commandsIn(t.image.Cmd)...)
	}
	for _, c := range commands {
		switch server := c.server(); {
		case db != nil && (server == db || sharedScript.MatchString(c.program)):
			return db, recipe{replace: db.replace, settings: settings{"preset": db.preset}}
		case server != nil && c.final: // An application's script, too, may start a server and then go on.
			return server, recipe{}
		}
	}
	switch {
	case db == nil || !isLastWord || sideWork.MatchString(t.Name):
	case db.hasPortIn(t.Container):
		return db, recipe{replace: db.replace, settings: settings{"preset": db.preset}}
	case len(t.Ports) == 0 && spec.Containers[0].Name == t.Name && db.mayHideIn(commands):
		return db, recipe{replace: db.replace}
	}
	return nil, recipe{}
}

// mayHideIn reports whether commands run a script file, in which the server may be, and show no other purpose.
func (db *database) mayHideIn(commands []command) bool {
	isSideWork := func(c command) bool { return db.tools.MatchString(c.program) || sideWork.MatchString(c.program) }
	isScriptFile := func(c command) bool { return scriptFile.MatchString(c.program) }
	return slices.ContainsFunc(commands, isScriptFile) && !slices.ContainsFunc(commands, isSideWork)
}

// namedAfter returns the database whose image a container may have, or nil. As in English, the last word of a name says what the thing
// is: orders-postgres is a Postgres, and postgres-operator is not. With the database's port, another word is worth a closer look.
func namedAfter(c *corev1.Container) (_ *database, isLastWord bool) {
	repository, _, _ := strings.Cut(path.Base(strings.Split(c.Image, "@")[0]), ":")
	words := strings.FieldsFunc(repository, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	if slices.ContainsFunc(words, clientImage.MatchString) {
		return nil, false
	}
	isLastWord = true
	for _, word := range slices.Backward(words) {
		for _, db := range databases {
			if slices.Contains(db.images, strings.TrimRight(word, "0123456789")) && (isLastWord || db.hasPortIn(c)) {
				return db, isLastWord
			}
		}
		isLastWord = isLastWord && imageVariant.MatchString(word)
	}
	return nil, false
}

func (db *database) hasPortIn(c *corev1.Container) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
		return p.ContainerPort == db.port || slices.Contains(db.otherPorts, p.ContainerPort)
	})
}

// server returns the database whose server a command starts, or nil.
func (c command) server() *database {
	// A plain word after the program is a subcommand, as in `etcd gateway`, or shows that the program was a host to wait for.
	hasSubcommand := len(c.args) > 0 && plainWord.MatchString(c.args[0]) && !strings.HasPrefix(c.args[0], "start")
	asksForInfo := slices.Contains(c.args, "--version") || slices.Contains(c.args, "--help")
	i := slices.IndexFunc(databases, func(db *database) bool { return db.servers.MatchString(c.program) })
	if i < 0 || hasSubcommand || asksForInfo {
		return nil
	}
	return databases[i]
}

func (c command) isSentinel() bool { return slices.Contains(c.args, "--sentinel") }
