package database

import (
	_ "embed"
	"path/filepath"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

var mysql = Database{
	Name:         "mysql",
	Aliases:      []string{"mariadb"},
	CommandNames: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"},

	StartScripts: []string{
		"mysqld_safe", "mariadbd-safe", "run-mysqld", "run-mysqld-master", "run-mysqld-slave",
		"scripts/mysql/run.sh", "scripts/mariadb/run.sh", "scripts/mariadb-galera/run.sh",
	},
	Controllers:    []string{"mysql.server"},
	ImageVariables: []string{"MYSQL_MAJOR", "MARIADB_VERSION"},

	Processes: []string{"mysqld", "mariadbd"},
	ToolOptions: []string{
		"--version", "-V", "--help", "--print-defaults", "--bootstrap", "--initialize", "-I", "--initialize-insecure", "--validate-config",
		"--wsrep-recover", "--wsrep_recover",
	},
	Clients: []string{"mysqladmin", "mariadb-admin", "mysqldump", "mariadb-dump"},

	Scheme: "mysql",
	Port:   "3306",

	PortSettings: []string{"port", "P", "MYSQL_TCP_PORT"},
	MayTryPorts:  true,
	// When candor looks for a port at which to check the server's health, it skips these. The first three are Galera's, where a stray
	// connection breaks a state transfer. The others are for the X protocol, group replication and administration.
	PeerPorts: []uint16{4444, 4567, 4568, 33060, 33061, 33062},

	MayTryUnixSocket: true,
	NoPortOption:     "--skip-networking",

	StopSignal: "TERM",
	// MariaDB 10.11 can hang on a SIGTERM that comes while it starts, even if its port is already open. Only SIGKILL ends it then.
	HangsIfStoppedEarly: true,
	// MySQL exits with this code to ask for a restart, after the SQL statement RESTART or CLONE INSTANCE.
	RestartCode: 16,

	DataDirs:           mysqlDataDirs,
	ConfiguredDataDirs: mysqlConfiguredDataDirs,
	PIDFileOption:      "--pid-file",
	UsualDataDirs: []UsualDataDir{
		{"/bitnami/scripts/mariadb", "/bitnami/mariadb/data"}, {"/bitnami/scripts/mysql", "/bitnami/mysql/data"},
		{"run-mysqld", "/var/lib/mysql/data"}, {"", "/var/lib/mysql"},
	},
	DataMarker: "mysql",
	OpenFile:   "ibdata1",
	Setup: &Setup{
		Tools:          []string{"mariadb-install-db", "mysql_install_db"},
		ToolOptions:    []string{"--initialize", "-I", "--initialize-insecure", "--bootstrap"},
		Clients:        []string{"mysql", "mariadb", "mysqlimport", "mariadb-import", "mysqlsh"},
		TemporaryArgs:  []string{"--skip-networking", "--default-time-zone=SYSTEM"},
		MemberFiles:    []string{"grastate.dat"}, // Galera writes this file.
		RefusesEmptied: true,
	},

	Log:       &mysqlLog,
	LogOption: "--log-error",
}

// mysqlSettings lists the names of the server's settings, except those of plugins and some rare ones.
//
//go:embed settings/mysql.txt
var mysqlSettings string

func mysqlDataDirs(args, environ []string) []string {
	return append(optionValues(args, "--datadir"), variableValues(environ, "MARIADB_DATA_DIR", "MYSQL_DATA_DIR", "MYSQL_DATADIR")...)
}

func mysqlConfiguredDataDirs(args, environ []string, workDir string, read ReadFiles) []string {
	_, dataDirs := readMySQLOptions(args, environ, workDir, read)
	return dataDirs
}

// HasSocketLocks reports whether the database that candor's --preset flag names may have any [MySQLSocketLocks]. Only MySQL does.
func HasSocketLocks(preset string) bool { return preset == mysql.Name }

// MySQLSocketLocks returns the lock files beside MySQL's Unix sockets, in which an earlier container's server may have left its pid.
// MySQL refuses to start while any process has that pid, so the caller keeps new processes from getting it.
// The list has every path that such a file may have; most will not exist.
func MySQLSocketLocks(preset string, args, environ []string, workDir string, read ReadFiles) (locks []string) {
	if !HasSocketLocks(preset) {
		return nil
	}
	sockets, dataDirs := readMySQLOptions(args, environ, workDir, read)
	dataDirs = append(dataDirs, mysql.DataDir(args, environ, ""))
	for _, socket := range sockets {
		for _, dataDir := range dataDirs { // The server changes to its data directory before it opens its sockets.
			locks = append(locks, resolvePath(workDir, resolvePath(dataDir, socket))+".lock")
		}
	}
	return locks
}

// readMySQLOptions returns every socket and data directory that the defaults, the arguments and the option files name.
// It reads loosely: every [group] of every file counts, and not only [mysqld].
func readMySQLOptions(args, environ []string, workDir string, read ReadFiles) (sockets, dataDirs []string) {
	unread := mysqlDefaults + mysqlCommandAsOptions(args, environ)
	for includesLeft := 100; unread != ""; { // The limit ends the loop if files include each other.
		var line string
		line, unread, _ = strings.Cut(unread, "\n")
		name, value := splitSetting(line)
		value, _ = expand(value, environ)
		if name == "!includedir" {
			name, value = "!include", value+"/*.cnf"
		}
		switch {
		case value == "":
		case strings.HasSuffix(name, "socket"):
			sockets = append(sockets, value)
		case name == "datadir":
			dataDirs = append(dataDirs, value)
		case includesLeft > 0 && (name == "!include" || strings.HasPrefix(name, "--defaults")):
			unread += "\n" + read(resolvePath(workDir, value))
			includesLeft--
		}
	}
	return sockets, dataDirs
}

// mysqlCommandAsOptions turns a command line into the text of an option file, so that readMySQLOptions can parse it like one. The text has
// an !include of ../etc/my.cnf for each directory in which the server's binary may be, and then a line for each argument.
func mysqlCommandAsOptions(args, environ []string) (options string) {
	commandDir := "."
	if len(args) > 0 {
		commandDir = filepath.Dir(args[0])
	}
	for binDir := range strings.SplitSeq(commandDir+":"+model.Getenv(environ, "PATH"), ":") {
		options += "!include " + binDir + "/../etc/my.cnf\n"
	}
	previous := ""
	for _, word := range argsAndWords(args) {
		if strings.HasPrefix(previous, "--") && !strings.Contains(previous, "=") { // as in `--socket PATH`
			options += previous + "=" + word + "\n"
		}
		options += word + "\n"
		previous = word
	}
	return options
}

// mysqlDefaults says, as an option file would, which files MySQL reads by default, and where its builds put the sockets.
const mysqlDefaults = `
!include /etc/my.cnf
!include /etc/mysql/my.cnf
!include $MYSQL_HOME/my.cnf
!include $HOME/.my.cnf
socket=$MYSQL_UNIX_PORT
socket=$MYSQLX_UNIX_PORT
socket=/tmp/mysql.sock
socket=/tmp/mysqlx.sock
socket=/var/run/mysqld/mysqld.sock
socket=/var/run/mysqld/mysqlx.sock
socket=/var/lib/mysql/mysql.sock
socket=/var/lib/mysql/mysqlx.sock
`

var mysqlLog = LogRules{
	Causes: []CauseRule{
		{Cause: model.DiskFull, Lines: Patterns{
			"error number 28 ", "errno: 28 ", "errno 28 ", "errcode: 28 ", "failed with error 28", "disk is full",
		}},
		{Cause: model.FileLimit, Lines: Patterns{"error number 24 ", "errno: 24 ", "errno 24 ", "errcode: 24 "}},
		{Cause: model.Permission, Lines: Patterns{
			"error number 13 ", "error number 30 ", "errno 13 ", "errno 30 ", "must be writable", "does not have the access rights",
			"can't be opened in read-write mode", "how to run mysqld as root", "how to run mariadbd as root",
			"^cannot change ownership of the database directories",
		}},
		{Cause: model.Locked, Lines: Patterns{
			"unable to lock ", "can't lock aria control file", "another process with pid * is using unix socket",
		}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"upgrade after a crash is not supported", "upgrade is not supported after a crash", "unsupported redo log format",
			"unknown redo log format", "invalid mysql server upgrade", "invalid mysql server downgrade", "cannot downgrade from",
			"cannot upgrade from", "downgrade is only permitted", "cannot boot server version", "mysql-8.0 tablespace",
			"tablespace flags are invalid*space id:0, flags: 21.", "tablespace flags*mysql 8", "data dictionary version*is not supported",
			"upgrading the data dictionary from*not supported", "was created with*mariadb",
		}},
		{Cause: model.CorruptData, Lines: Patterns{
			"page corruption", "data structure corruption", "checksum mismatch", "invalid log header checksum",
			"invalid redo log header checksum", "no valid checkpoint", "missing file_checkpoint", "missing mlog_checkpoint",
			"corrupt log record", "redo log*corrupt", "header page consists of zero bytes", "corrupted page", "is corrupted",
			"redo log files are missing", "bad magic header in tc log", "aria recovery failed", "is in the future",
			"inconsistent tablespace id", "space id in fsp header is", "header page contains inconsistent data",
			"binlog has bad magic number", "tablespace * was not found at", "not a valid aria control file",
			"privilege tables: incorrect file format", "creating system tablespace with existing redo log",
		}},
		{Cause: model.Cluster, Lines: Patterns{
			"[error]*failed to open gcomm backend connection", "safe to bootstrap the cluster from this node",
			"error*it is not safe to bootstrap", "will never receive state",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"[error]*unknown variable", "[error]*unknown option", "[error]*unknown suffix", "error while setting value",
			"[error]*requires an argument", "[error]*ambiguous option", "too many arguments (first extra", "option without preceding group",
			"wrong group definition", "could not open required defaults file", "fatal error in defaults handling",
			"[error]*unknown collation", "is not a compiled character set", "is not valid for character set",
			"different lower_case_table_names settings", "but the innodb_page_size start-up parameter is",
			"[error]*.index' not found (*no such file", "failed to set datadir*no such file", "[error]*ssl error: unable to get",
			"can't create ip socket: name or service", "password option is not specified", "mysql_user=\"root\"",
			"are set (but are exclusive)", "bind on unix socket: no such file", "the socket file path is too long",
			"unknown default time zone", "failed to normalize the argument for", "failed to access directory for --",
			"can't get stat of*no such file", "wsrep_load(): dlopen()*no such file", "[error]*is set to an invalid value",
			"requires enforce_gtid_consistency", "only binlog_format*is currently supported", "can't create pid file: no such file",
			"ssl_ctx_set_default_verify_paths failed", "no secure transports*are configured",
		}},
		{Cause: model.Crash, Lines: Patterns{" got signal ", "assertion failure"}},
		{Lines: Patterns{"--initialize specified but the data directory has files"}, Advice: strayFilesAdvice},
	},
	// These lines show that the server has survived the errors above them, by doing without its general or slow log, or without TLS.
	ClearsErrors: Patterns{"could not use *turning logging off", "[warning]*failed to set up ssl because"},
	Noise: Patterns{
		"] event scheduler: ", "access denied for user", "aborted connection", "plugin mysqlx reported", " query\t", "^query (",
		"[warning]*io_uring", "[warning]*could not increase number", "ib_buffer_pool' for reading",
	},
	FollowUps: Patterns{"do you already have another"},
	VagueErrors: Patterns{
		"] aborting", "plugin initialization aborted", "registration as a storage engine failed", "init function returned error",
		"unknown/unsupported storage engine: innodb", "failed to initialize dd storage engine", "data dictionary initialization failed",
		"failed to initialize plugins", "could not open mysql.plugin table", "can't init tc log", "] cannot continue operation",
		"do you already have another", "unable to setup unix socket lock file", "database creation was aborted",
	},
	Fatal: Patterns{"] aborting", "[fatal]", "plugin initialization aborted"},
	Milestones: Milestones{
		Started:  Patterns{": ready for connections"},
		Stopping: Patterns{": normal shutdown", "received shutdown from user"},
		Stopped:  Patterns{": shutdown complete"},
		Aborted:  Patterns{"[error]*] aborting", "[error] aborting", "[error]* got signal "},
	},
	Recovered: Patterns{": ready for connections"},
	Settings:  mysqlSettings,
	SafePhrases: Phrases{
		"unknown variable '{setting}=", "{unknown|ambiguous} option '--{setting}", "for variable '{name}'", "' to '{setting}'",
		"option '--{name}' requires an argument", "option --{name} is set to", "{errcode|os errno|errno|error|error number}{:|} {number}",
		"can't {create/write to|open|read|create test|lock aria control} file '{path}'",
		"can't {change dir to|read dir of|get stat of} '{path}'", "{error writing|when opening|data} file '{path}'",
		"file '{path}' not found", "{for|to} file {abspath}", "file {abspath} was not found", "datafile{:|} {abspath}", "datafile '{path}'",
		"unable to lock {abspath}", "failed to set datadir to '{path}'", "config file{:|} {abspath} at line{:|} {number}",
		"defaults file: {abspath}", "can't start server{ :|:} bind on {tcp/ip port|unix socket}",
		"do you already have another {mysqld |}server running on port: {number}", "database is uninitialized and",
		"cannot {upgrade|downgrade} from {number} to {number}", "was created with {mysql|mariadb} {number}", "got signal {number}",
		"failed to reach primary view", "it {is|may} not {be |}safe to bootstrap", "unknown/unsupported storage engine",
		"can't open and lock privilege tables", "is of a different size", "cannot allocate memory for the buffer pool",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove ibdata1 or the redo log. Once it runs, PURGE BINARY LOGS frees what no replica needs."},
		{Cause: model.CorruptData, Text: "On the copy, innodb_force_recovery=1 may let you dump it; values above 3 can destroy data."},
		{Cause: model.WrongVersion, Text: "Shut the old version down cleanly first, and skip no series. " +
			"Between MySQL and MariaDB, use a dump."},
		{Cause: model.FileLimit, Text: "open_files_limit and table_open_cache say how many it wants."},
	},
}
