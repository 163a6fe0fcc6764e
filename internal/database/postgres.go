package database

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/process"
)

var postgres = Database{
	Name:     "postgres",
	Aliases:  []string{"postgresql", "pg", "pgsql"},
	Commands: []string{"postgresql", "postmaster"},

	Scheme: "postgres",
	Port:   "5432",

	// After TERM, Postgres waits for every idle client to leave.
	StopSignal: "INT",

	DataDirs:          postgresDataDirs,
	LockFile:          "postmaster.pid",
	DisregardVariable: "PG_GRANDPARENT_PID",
	SecondReady:       "Postgres does so after a crash of one of its processes",
}

func postgresDataDirs(args, environ []string) (dirs []string) {
	// The words of `sh -c 'postgres -D /data'` count too.
	words := slices.Clone(args)
	for _, arg := range args {
		if strings.ContainsAny(arg, " \t\n") {
			words = append(words, strings.Fields(arg)...)
		}
	}
	for i, word := range words {
		for _, prefix := range []string{"--pgdata=", "--data-directory=", "--data_directory=", "data_directory=", "-D"} {
			dir, ok := strings.CutPrefix(word, prefix)
			if (ok && dir == "" || word+"=" == prefix) && i+1 < len(words) {
				dir, ok = words[i+1], true
			}
			dir = strings.Trim(dir, `"';`)
			// A word like -Dkey=value is a JVM's.
			if ok && dir != "" && !strings.Contains(dir, "=") {
				dirs = append(dirs, dir)
			}
		}
	}
	if dir := process.Getenv(environ, "PGDATA"); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}
