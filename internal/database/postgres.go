package database

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

var postgres = Database{
	Name:         "postgres",
	Aliases:      []string{"postgresql", "pg", "pgsql"},
	CommandNames: []string{"postgresql", "postmaster"},

	StartScripts: []string{
		"run-postgresql", "run-postgresql-master", "run-postgresql-slave", "scripts/postgresql/run.sh", "scripts/postgresql-repmgr/run.sh",
	},
	Controllers:    []string{"pg_ctl", "pg_ctlcluster"},
	Managers:       []string{"patroni"},
	ImageVariables: []string{"PG_MAJOR"},

	Processes: []string{"postgres", "postmaster"},
	ToolOptions: []string{
		"--version", "-V", "--help", "--boot", "--check", "--single", "-C", "--describe-config",
		"--validate-config", "--generate-config", // These two are options of Patroni, which manages a Postgres server.
	},
	Clients: []string{"psql", "pg_ctl", "pg_dump", "pg_dumpall", "pg_restore", "pgbench"},
	Canary:  "checkpointer",

	Scheme: "postgres",
	Port:   "5432",

	PortSettings:     []string{"PGPORT", "port", "p", "listen_port"}, // listen_port is the setting of the PgBouncer connection pooler.
	MayTryPorts:      true,
	MayTryUnixSocket: true,

	// SIGINT is the fast shutdown. After SIGTERM, Postgres would wait for every idle client to leave.
	StopSignal: "INT",

	DataDirs:           postgresDataDirs,
	ConfiguredDataDirs: postgresConfiguredDataDirs,
	UsualDataDirs: []UsualDataDir{
		{"/opt/bitnami/", "/bitnami/postgresql/data"}, {"run-postgresql", "/var/lib/pgsql/data/userdata"}, {"", "/var/lib/postgresql/data"},
	},
	DataMarker: "PG_VERSION",
	// candor locks the data directory, as Postgres's own lock relies on a pid and on System V memory, and containers share neither.
	NeedsLock: true,
	Setup: &Setup{
		Tools:       []string{"initdb"},
		ToolOptions: []string{"--boot"},
		// pg_basebackup creates data too, but is not in Tools, because candor takes any running tool as proof that a database is
		// being created. A replica may retry pg_basebackup, and write nothing, for as long as its primary is down.
		Clients:        []string{"psql", "pg_restore", "createdb", "createuser", "pg_basebackup"},
		TemporaryArgs:  []string{"listen_addresses=", "-p"},
		CopyFiles:      []string{"standby.signal", "recovery.signal", "backup_label", "recovery.conf"},
		MemberFiles:    []string{"patroni.dynamic.json"},
		RefusesEmptied: true,
	},

	Log:      &postgresLog,
	LogIndex: "current_logfiles",
}

//go:embed settings/postgres.txt
var postgresSettings string

// PostgresLock is a postmaster.pid in which an earlier container's Postgres may have left its pid. Postgres refuses to start
// while a process has that pid, and in a new container any process may have it.
type PostgresLock struct {
	Path string // may be relative to the program's working directory
}

// OverrideVariable returns the NAME=VALUE with which Postgres starts although the lock's pid is in use.
func (PostgresLock) OverrideVariable(pid int) string {
	return "PG_GRANDPARENT_PID=" + strconv.Itoa(pid)
}

// PostgresLocks returns the lock files that a Postgres started by this command may read, the likeliest first.
// It does not require the command to be recognisable as Postgres, so it also covers a script that starts Postgres.
// dataDirSetting is the value of candor's own --data-dir flag.
func PostgresLocks(args, environ []string, dataDirSetting string) (locks []PostgresLock) {
	for _, dir := range append(postgresDataDirs(args, environ), dataDirSetting) {
		if dir != "" {
			locks = append(locks, PostgresLock{dir + "/postmaster.pid"})
		}
	}
	return locks
}

// ExplainSecondReady returns the likely reason why a server has sent sd_notify's READY=1 a second time, for use in a warning about that.
func ExplainSecondReady() string { return "Postgres does so after a crash of one of its processes" }

func postgresDataDirs(args, environ []string) (dirs []string) {
	words := argsAndWords(args)
	for i, word := range words {
		for _, prefix := range []string{"--pgdata=", "--data-directory=", "--data_directory=", "data_directory=", "-D"} {
			dir, ok := strings.CutPrefix(word, prefix)
			valueIsNext := word == prefix || word+"=" == prefix
			if valueIsNext && i+1 < len(words) {
				dir, ok = words[i+1], true
			}
			dir = trimShellSyntax(dir)
			// A word like -Dkey=value is a JVM's property, and not a directory.
			if ok && dir != "" && !strings.Contains(dir, "=") {
				dirs = append(dirs, dir)
			}
		}
	}
	return append(dirs, variableValues(environ, "PGDATA", "POSTGRESQL_DATA_DIR")...)
}

// postgresConfiguredDataDirs reads data_directory from postgresql.conf. In Debian's layout the command line names only that file.
func postgresConfiguredDataDirs(args, environ []string, workDir string, read ReadFiles) []string {
	pattern := ""
	if named := postgresDataDirs(args, environ); named != nil {
		pattern = named[0] + "/postgresql.conf"
	}
	for _, word := range argsAndWords(args) {
		switch name, value, _ := strings.Cut(strings.ReplaceAll(word, "config-file=", "config_file="), "="); {
		case strings.HasSuffix(name, "data_directory"):
			return nil // The command line overrides the file.
		case strings.HasSuffix(name, "config_file"):
			pattern = trimShellSyntax(value)
		case strings.HasSuffix(word, "pg_ctlcluster"), strings.HasSuffix(word, "init.d/postgresql"), word == "service":
			pattern = "/etc/postgresql/*/*/postgresql.conf"
		}
	}
	pattern, _ = expand(pattern, environ)
	dirs := settingValues(read(resolvePath(workDir, pattern)), "data_directory")
	if strings.Contains(pattern, "*") && len(dirs) > 1 {
		return nil // There are several clusters, and any of them may be the one that starts.
	}
	return dirs
}

const postgresSeverity = `(DEBUG|INFO|NOTICE|WARNING|ERROR|LOG|FATAL|PANIC)`

// In Postgres's log, an ERROR ends only a statement, and a FATAL may end only a session. Both can repeat a client's words.
var postgresLog = LogRules{
	// These are jsonlog, csvlog and verbose text.
	Formats: []Format{
		{`^\{"timestamp":.*?"error_severity":"` + postgresSeverity + `",(?:"state_code":"\w+",)?"message":"` + jsonText, "$1:  $2"},
		{`^\d{4}-\S+ [\d:.]+ [\w+-]+,.*?,` + postgresSeverity + `,[0-9A-Z]{5},"((?:[^"]|"")*)`, "$1:  $2"},
		{`^(?:\S+ )*?\S*?\b` + postgresSeverity + `:  [0-9A-Z]{5}: (.*)`, "$1:  $2"},
	},
	Causes: []CauseRule{
		{Cause: model.DiskFull, Lines: Patterns{"hint:  check free disk space"}},
		{Cause: model.FileLimit, Lines: Patterns{"insufficient file descriptors available"}},
		{Cause: model.Permission, Lines: Patterns{
			"has wrong ownership", "has invalid permissions", "data directory * has group or world access",
			"execution of the postgresql server is not permitted", "cannot be run as root", "could not look up effective user id",
		}},
		{Cause: model.Locked, Lines: Patterns{"lock file \"postmaster.pid\" already exists", "pre-existing shared memory block"}},
		{Cause: model.PortInUse, Lines: Patterns{"lock file \"*.s.pgsql.*already exists"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"database files are incompatible with server", "incompatible library*version mismatch",
			"there appears to be postgresql data in",
		}},
		{Cause: model.CorruptData, Lines: Patterns{
			"could not locate a valid checkpoint record", "could not find redo location", "incorrect checksum in control file",
			"control file contains invalid", "invalid page in block", "wal contains references to invalid pages",
			"could not read file \"*: read * of ", "could not access status of transaction", "has wrong magic", "checksum mismatch for",
			"calculated crc checksum does not match", "bogus data in lock file", "invalid data in pid file", "fatal:  invalid data in file",
			"lock file \"*\" is empty", "pg_version\" does not contain valid data", "contains invalid data", "contains incorrect checksum",
			"required wal directory*does not exist", "could not open directory \"pg_*no such file", "wal ends before",
			"could not find the database system",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"unrecognized configuration parameter", "invalid value for parameter", "is outside the valid range for parameter",
			"parameter \"*\" requires a", "syntax error in file", "configuration file \"*\" contains errors",
			"could not access the server configuration file", "could not open configuration file", "invalid authentication method",
			"hostssl requires ssl", "authentication option", "invalid connection type", "invalid ip mask", "invalid cidr mask",
			"end-of-line before", "could not load *hba.conf", "fatal:  could not access file \"", "could not load server certificate file",
			"could not access private key file", "could not load private key file", "request for a shared memory segment exceeded",
			"postgres: invalid argument", "postgres: invalid option", "fatal:  -* requires a value", "must be less than*max_connections",
			"requires*wal_level", "wal archival cannot be enabled", "wal cannot be summarized when",
			"wal was generated with*wal_level=minimal", "too many server processes configured", "huge pages not supported",
			"could not find free replication state", "insufficient parameter settings", "hot standby is not possible because",
			"using recovery command file*is not supported", "must specify*restore_command", "superuser password is not specified",
			"does not know where to find the server configuration file", "are set (but are exclusive)",
			"could not create lock file*no such file", "could not load root certificate file", "multiple recovery targets specified",
			"initdb: error: invalid locale", "fatal:  recovery target timeline * does not exist", "exists, but wal_level <",
			`exists, but "wal_level" <`, "too many replication slots active before shutdown", "must be at least twice",
			"log:  could not translate host name \"*\", service", "fatal:  could not open log file*no such file",
			"from archive: command not found",
		}},
		{Cause: model.Crash, Lines: Patterns{
			"was terminated by signal 11", "was terminated by signal 8", "^trap: fail", "stuck spinlock detected",
		}},
		{Cause: model.Cluster, Lines: Patterns{
			"system id mismatch, node", "timeout waiting for replication master", "can not find new primary",
		}},
		{
			Cause: model.Permission, Lines: Patterns{"key file * has group or world access", "must be owned by the database user"},
			Advice: keyModeAdvice,
		},
		{
			Lines:  Patterns{"could not create semaphores"},
			Advice: "This is about the kernel's limit kernel.sem, and not a disk. Raise it, or lower max_connections.",
		},
		{Lines: Patterns{"directory \"*\" exists but is not empty"}, Advice: strayFilesAdvice},
		{
			Cause: model.BadConfig, Lines: Patterns{"(unused mount/volume)"},
			Advice: "From Postgres 18 on, the official image keeps its data in /var/lib/postgresql/VERSION/docker. " +
				"Mount the volume at /var/lib/postgresql, or set PGDATA to a directory on it.",
		},
		{
			Cause: model.BadConfig, Lines: Patterns{
				"io_uring queue: operation not permitted", "io_uring queue: permission denied", "io_uring queue: function not implemented",
			},
			Advice: "Container runtimes forbid io_uring by default. " +
				"Set io_method=worker, or use a seccomp profile and a kernel that allow it.",
		},
		{
			Lines: Patterns{"^bus error", "child process exited with exit code 135", "was terminated by signal 7"},
			Advice: "In a container, a bus error mostly means huge pages that it may not use, or a full /dev/shm. " +
				"Set huge_pages=off, request huge pages, or enlarge /dev/shm.",
		},
	},
	ClearsErrors: Patterns{
		"log:  *) was terminated by signal 9", // Earlier errors do not explain a SIGKILL, which mostly comes from the OOM killer.
		// Postgres opens its Unix socket after its TCP ports, of which one is enough. So earlier bind errors were not fatal.
		"log:  listening on unix socket",
	},
	Noise: Patterns{
		"^\t", " error:  ", "^error:  ", "location:  ", "statement:  ", "log:  statement: ", "log:  duration: ", "log:  execute ",
		"detail:  parameters", "detail:  failed process was running", "context:  ", "query:  ", "warning:  ", "notice:  ",
		"log:  connection ", "log:  disconnection", "could not bind ipv6 address*cannot assign", "could not open usermap file",
		"fatal:  role \"", "fatal:  database \"", "authentication failed", "pg_hba.conf entry", "pg_hba.conf rejects",
		"permission denied for ", "permission denied to ", "fatal:  terminating ", "fatal:  the database system is ",
		"fatal:  sorry, too many", "fatal:  remaining connection slots", "fatal:  unsupported frontend",
	},
	Details: Patterns{"detail:  "},
	// A bad setting ends only a server that is starting. Later it comes from a client's connection, or from a reload that is ignored.
	SessionErrors: Patterns{
		"fatal:  *parameter \"", "fatal:  invalid command-line argument", "fatal:  -* requires a value", "fatal:  could not access file \"",
		"log:  *parameter \"", "log:  *configuration file \"", "log:  syntax error in file", "log:  invalid ",
		"log:  authentication option", "log:  end-of-line before", "log:  could not load ", "log:  *private key file",
	},
	Milestones: Milestones{
		Started: Patterns{"log:  database system is ready to accept"},
		Stopping: Patterns{
			"log:  received smart shutdown request", "log:  received fast shutdown request", "log:  received immediate shutdown request",
		},
		Stopped: Patterns{"log:  database system is shut down"},
		Aborted: Patterns{"log:  abnormal database system shutdown", "log:  aborting startup due to", "^postgres: could not "},
	},
	StoppedServing: Patterns{"database system is shut down"},

	ErrorsWithoutLevel: Patterns{
		"log:  could not bind", "log:  could not open", "log:  could not write", "log:  could not create", "was terminated by signal",
	},
	VagueErrors: Patterns{"startup process*was terminated by signal 6"},
	Fatal:       Patterns{"panic:  "},
	Continued:   Patterns{"there appears to be postgresql data in:"},
	FollowUps:   Patterns{"detail:  ", "hint:  ", "context:  line ", "^initdb: detail: "},
	Recovered:   Patterns{"database system is ready to accept"},
	Resets:      Patterns{"terminating any other active server processes"},
	Settings:    postgresSettings,
	SafePhrases: Phrases{
		`could not {open|read|write|write to|create|access|stat|fsync|remove|rename|extend|load|change permissions of} ` +
			`{file|lock file|log file|directory|library|configuration file|control file} "{path}"`,
		`{certificate|key|configuration|command|lock|in} file "{path}"`, `directory "{path}"`, `file "{path}" does not contain valid data`,
		`" line {number}`, "line {number} of configuration file", `unrecognized configuration parameter "{setting}"`,
		`for parameter "{name}"`, `parameter "{name}" requires a`, ` "{setting}" {must be|requires}`, "--{setting} requires a value",
		"{max_connections|superuser_reserved_connections|max_wal_senders|max_worker_processes|max_prepared_transactions|" +
			"max_locks_per_transaction|wal_level|wal_segment_size}",
		"is a lower setting than on the primary server", `could not bind {ipv4|ipv6|unix} address`,
		"is another postmaster already running on port {number}?", "available memory, swap space, or huge pages",
		"could not setup io_uring queue",
		"the data directory was initialized by postgresql version {number}, which is not compatible with this version {number}",
		"counter to that, there appears to be postgresql data in:", "^{abspath} (unused mount/volume)",
		"^{/var/lib/postgresql/data|/var/lib/postgresql}", "it contains a lost+found directory", "database is uninitialized and",
		"is not a valid data directory", "could not locate required checkpoint record",
		"recovery ended before configured recovery target was reached",
		"{server process|client backend|startup process|checkpointer process|wal writer process} (pid {number})",
		"was terminated by signal {number}", "^initdb: {error|detail}: ",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove files from pg_wal. " +
			"Once it runs, look for an inactive replication slot or a failing archive_command."},
		{Cause: model.CorruptData, Text: "pg_resetwal loses transactions, and is a last resort for the copy."},
		{Cause: model.WrongVersion, Text: "A new major version needs pg_upgrade, or a dump and a restore."},
		{Cause: model.Permission, Text: "Postgres needs to own its data directory, with mode 0700 or 0750, and will not run as root."},
		{Cause: model.BadConfig, Text: "ALTER SYSTEM writes to postgresql.auto.conf, so look there too."},
	},
}
