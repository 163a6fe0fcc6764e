package database

import (
	"path/filepath"
	"slices"
	"strings"
)

// RunsInside reports whether a command line runs the program called name inside an executable that many programs share.
// Such a program goes by one of these names:
//
//	java -cp libs kafka.Kafka      its main class, with or without the package or the module
//	java -jar app.jar              its jar
//	beam.smp -s rabbit boot        the module and the function that Erlang's VM starts, as rabbit.boot
//	clickhouse server              the executable and its subcommand, as clickhouse-server
func RunsInside(command []string, name string) bool {
	if len(command) < 2 {
		return false
	}
	switch executable, args := filepath.Base(command[0]), command[1:]; executable {
	case "java", "kafka-run-class.sh":
		return slices.ContainsFunc(args, func(arg string) bool {
			isClass := strings.HasSuffix(arg, "."+name) && arg[0] != '/' && strings.Count(arg, "/") <= 1
			return !strings.ContainsAny(arg, "=:") && (filepath.Base(arg) == name || isClass) // not -Dmain=kafka.Kafka or a class path
		})
	case "beam.smp":
		return strings.Contains(strings.Join(args, " ")+" ", " -s "+strings.Replace(name, ".", " ", 1)+" ")
	}
	return withSubcommand(command)[0] == name
}

// withSubcommand rewrites a use of a [Database.MultiCall] executable: `clickhouse server` becomes `clickhouse-server`.
func withSubcommand(command []string) []string {
	name := filepath.Base(command[0])
	if len(command) < 2 || findFirst(func(db *Database) bool { return db.MultiCall && db.Name == name }) == nil {
		return command
	}
	return slices.Concat([]string{name + "-" + strings.TrimPrefix(command[1], "--")}, command[2:])
}
