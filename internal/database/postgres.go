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

	Processes:   []string{"postgres", "postmaster"},
	ToolOptions: []string{"--version", "-V", "--help", "--boot", "--check", "--single", "-C", "--describe-config"},
	Sentinel:    "checkpointer",

	Scheme: "postgres",
	Port:   "5432",

	PortSettings: []string{"PGPORT", "port", "p"},
	MayTryPorts:  true,

	// After TERM, Postgres waits for every idle client to leave.
	StopSignal: "INT",

	DataDirs:          postgresDataDirs,
	LockFile:          "postmaster.pid",
	DisregardVariable: "PG_GRANDPARENT_PID",
	SecondReady:       "Postgres does so after a crash of one of its processes",

	ImageDataDir: "/var/lib/postgresql/data",
	Setup: &Setup{
		Marker:        "PG_VERSION",
		Tools:         []string{"initdb", "pg_basebackup"},
		ToolOptions:   []string{"--boot"},
		Clients:       []string{"psql", "pg_restore", "createdb", "createuser"},
		Managers:      []string{"patroni"},
		TemporaryArgs: []string{"listen_addresses=", "-p"},
		Unfinished:    postgresUnfinished,
	},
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

// postgresUnfinished relies on postmaster.opts, where each server that starts writes its arguments.
func postgresUnfinished(read func(name string) (string, bool), args []string) string {
	options, _ := read("postmaster.opts")
	ownOption := slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, "listen_addresses=") })
	if strings.Contains(options, `"listen_addresses=" "-p"`) && !ownOption {
		return "by its postmaster.opts, the last server to run there was probably an entry point's temporary one"
	}
	return ""
}
