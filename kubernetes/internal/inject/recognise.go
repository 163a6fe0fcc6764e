package inject

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file tells a database's container from a client, a backup job, a Sentinel or an exporter, which often have the same image.

// mayServe reports whether a container may be a database, going by the pod alone. A registry is asked only about those that may.
func mayServe(spec *corev1.PodSpec, c *corev1.Container) bool {
	db, _ := recognise(spec, c, slices.Concat(c.Command, c.Args))
	return db != nil || namedAfter(c) != nil && runsImagesProgram(c)
}

// runsImagesProgram reports whether a container leaves the program to its image, and at most gives it options.
func runsImagesProgram(c *corev1.Container) bool {
	return len(c.Command) == 0 && (len(c.Args) == 0 || isServerArgument(c.Args[0]))
}

// recognise returns the database that a container runs with this command line, or nil.
func recognise(spec *corev1.PodSpec, c *corev1.Container, line []string) (*database, recipe) {
	commands, db := commandsIn(line), namedAfter(c)
	for _, command := range commands {
		switch server := command.server(); {
		case server != nil && server == db && command.inScript:
			return db, db.behindScript()
		case server != nil && command.final: // An application's script may start a server for its own use, and then go on.
			return server, recipe{}
		}
	}
	runsScript := len(commands) > 0 && (commands[0].inScript || scriptFile.MatchString(commands[0].program))
	if db != nil && runsScript && (declares(c, db.port) || isMainContainer(spec, c, db) && !slices.ContainsFunc(commands, db.isSideWork)) {
		return db, db.behindScript()
	}
	return nil, recipe{}
}

// behindScript names the preset, since candor infers it only from a command that plainly starts the server.
func (db *database) behindScript() recipe {
	return recipe{replace: db.replace, settings: settings{"preset": db.preset}}
}

// isMainContainer judges a container that runs a script in a database's image, and does not declare the database's port.
func isMainContainer(spec *corev1.PodSpec, c *corev1.Container, db *database) bool {
	first := slices.IndexFunc(spec.Containers, func(other corev1.Container) bool { return namedAfter(&other) == db })
	isJob := spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyAlways
	servesSomethingElse := len(c.Ports) > 0 && !runsImagesProgram(c)
	return (first < 0 || spec.Containers[first].Name == c.Name) && !isJob && !servesSomethingElse
}

func (db *database) isSideWork(c command) bool {
	return db.tools.MatchString(c.program) || sideWork.MatchString(c.program) || c.isOneOff()
}

// namedAfter returns the database whose image a container seems to have, or nil. As in English, the last word of a name says what
// the thing is: orders-postgres is a Postgres, and postgres-operator is not. With the database's port, the word may stand anywhere.
func namedAfter(c *corev1.Container) *database {
	repository, _, _ := strings.Cut(path.Base(strings.Split(c.Image, "@")[0]), ":")
	words := strings.FieldsFunc(repository, func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	if slices.Contains(words, "exporter") {
		return nil
	}
	isLast := true
	for _, word := range slices.Backward(words) {
		for _, db := range databases {
			if slices.Contains(db.images, strings.TrimRight(word, "0123456789")) && (isLast || declares(c, db.port)) {
				return db
			}
		}
		isLast = isLast && imageVariant.MatchString(word)
	}
	return nil
}

func declares(c *corev1.Container, port int32) bool {
	return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
}

// server returns the database whose server a command starts, or nil.
func (c command) server() *database {
	// A plain word after the program is a subcommand, as in `etcd gateway`, or shows that the program was a host to wait for.
	hasSubcommand := len(c.args) > 0 && !isServerArgument(c.args[0]) && !strings.HasPrefix(c.args[0], "start")
	i := slices.IndexFunc(databases, func(db *database) bool { return db.servers.MatchString(c.program) })
	if i < 0 || hasSubcommand || c.isOneOff() {
		return nil
	}
	return databases[i]
}

// isOneOff reports whether an option makes a server's program do something other than serve data.
func (c command) isOneOff() bool {
	return slices.ContainsFunc(c.args, func(arg string) bool { return arg == "--sentinel" || arg == "--version" || arg == "--help" })
}
