package database

import "github.com/candor-init/candor/internal/model"

var mysql = Database{
	Name:     "mysql",
	Aliases:  []string{"mariadb"},
	Commands: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"},

	Launchers: []string{
		"mysqld_safe", "mariadbd-safe", "run-mysqld", "run-mysqld-master", "run-mysqld-slave",
		"scripts/mysql/run.sh", "scripts/mariadb/run.sh", "scripts/mariadb-galera/run.sh",
	},
	Controllers:    []string{"mysql.server"},
	ImageVariables: []string{"MYSQL_MAJOR", "MARIADB_VERSION"},

	Processes:   []string{"mysqld", "mariadbd"},
	ToolOptions: []string{"--version", "-V", "--help", "--print-defaults", "--bootstrap", "--initialize", "-I", "--initialize-insecure", "--validate-config", "--wsrep-recover", "--wsrep_recover"},
	Clients:     []string{"mysqladmin", "mariadb-admin", "mysqldump", "mariadb-dump"},

	Scheme: "mysql",
	Port:   "3306",

	PortSettings: []string{"port", "P", "MYSQL_TCP_PORT"},
	MayTryPorts:  true,
	// Galera, whose state transfer a stray connection breaks; the X protocol, group replication and administration.
	PeerPorts: []uint16{4444, 4567, 4568, 33060, 33061, 33062},

	MayTryUnixSocket: true,
	NoPortOption:     "--skip-networking",

	StopSignal: "TERM",
	// MariaDB 10.11 does, even when its port is open already, and no further signal helps but KILL.
	HangsIfStoppedEarly: true,
	// After MySQL's RESTART statement, or a clone.
	RestartCode: 16,

	DataDirs:           mysqlDataDirs,
	ConfiguredDataDirs: mysqlConfiguredDataDirs,
	PIDFileOption:      "--pid-file",
	UsualDataDirs: []UsualDataDir{
		{"/bitnami/scripts/mariadb", "/bitnami/mariadb/data"}, {"/bitnami/scripts/mysql", "/bitnami/mysql/data"}, {"run-mysqld", "/var/lib/mysql/data"}, {"", "/var/lib/mysql"},
	},
	Marker:   "mysql",
	OpenFile: "ibdata1",
	Setup: &Setup{
		Tools:          []string{"mariadb-install-db", "mysql_install_db"},
		ToolOptions:    []string{"--initialize", "-I", "--initialize-insecure", "--bootstrap"},
		Clients:        []string{"mysql", "mariadb", "mysqlimport", "mariadb-import", "mysqlsh"},
		TemporaryArgs:  []string{"--skip-networking", "--default-time-zone=SYSTEM"},
		MemberFiles:    []string{"grastate.dat"}, // Galera's
		RefusesEmptied: true,
	},

	Output:    &mysqlOutput,
	LogOption: "--log-error",
}

func mysqlDataDirs(args, environ []string) []string {
	return append(optionValues(args, "--datadir"), variableValues(environ, "MARIADB_DATA_DIR", "MYSQL_DATA_DIR", "MYSQL_DATADIR")...)
}

var mysqlOutput = Signs{
	Causes: []Sign{
		{Cause: model.DiskFull, Lines: Patterns{
			"error number 28 ", "errno: 28 ", "errno 28 ", "errcode: 28 ", "failed with error 28", "disk is full",
		}},
		{Cause: model.FileLimit, Lines: Patterns{"error number 24 ", "errno: 24 ", "errno 24 ", "errcode: 24 "}},
		{Cause: model.Permission, Lines: Patterns{
			"error number 13 ", "error number 30 ", "errno 13 ", "errno 30 ", "must be writable", "does not have the access rights", "can't be opened in read-write mode", "how to run mysqld as root", "how to run mariadbd as root",
			"^cannot change ownership of the database directories",
		}},
		{Cause: model.Locked, Lines: Patterns{"unable to lock ", "can't lock aria control file", "another process with pid * is using unix socket"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"upgrade after a crash is not supported", "upgrade is not supported after a crash", "unsupported redo log format", "unknown redo log format",
			"invalid mysql server upgrade", "invalid mysql server downgrade", "cannot downgrade from", "cannot upgrade from", "downgrade is only permitted", "cannot boot server version",
			"mysql-8.0 tablespace", "tablespace flags are invalid*space id:0, flags: 21.", "tablespace flags*mysql 8", "data dictionary version*is not supported", "upgrading the data dictionary from*not supported", "was created with*mariadb",
		}},
		{Cause: model.CorruptData, Lines: Patterns{
			"page corruption", "data structure corruption", "checksum mismatch", "invalid log header checksum", "invalid redo log header checksum", "no valid checkpoint",
			"missing file_checkpoint", "missing mlog_checkpoint", "corrupt log record", "redo log*corrupt", "header page consists of zero bytes", "corrupted page", "is corrupted",
			"redo log files are missing", "bad magic header in tc log", "aria recovery failed", "is in the future", "inconsistent tablespace id", "space id in fsp header is", "header page contains inconsistent data",
			"binlog has bad magic number", "tablespace * was not found at", "not a valid aria control file", "privilege tables: incorrect file format",
			"creating system tablespace with existing redo log",
		}},
		{Cause: model.Cluster, Lines: Patterns{
			"[error]*failed to open gcomm backend connection", "safe to bootstrap the cluster from this node", "error*it is not safe to bootstrap", "will never receive state",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"[error]*unknown variable", "[error]*unknown option", "[error]*unknown suffix", "error while setting value", "[error]*requires an argument", "[error]*ambiguous option", "too many arguments (first extra",
			"option without preceding group", "wrong group definition", "could not open required defaults file", "fatal error in defaults handling",
			"[error]*unknown collation", "is not a compiled character set", "is not valid for character set", "different lower_case_table_names settings", "but the innodb_page_size start-up parameter is",
			"[error]*.index' not found (*no such file", "failed to set datadir*no such file", "[error]*ssl error: unable to get", "can't create ip socket: name or service",
			"password option is not specified", "mysql_user=\"root\"", "are set (but are exclusive)",
			"bind on unix socket: no such file", "the socket file path is too long", "unknown default time zone", "failed to normalize the argument for", "failed to access directory for --",
			"can't get stat of*no such file", "wsrep_load(): dlopen()*no such file",
			"[error]*is set to an invalid value", "requires enforce_gtid_consistency", "only binlog_format*is currently supported", "can't create pid file: no such file",
			"ssl_ctx_set_default_verify_paths failed", "no secure transports*are configured",
		}},
		{Cause: model.Crash, Lines: Patterns{" got signal ", "assertion failure"}},
		{Lines: Patterns{"--initialize specified but the data directory has files"}, Advice: StrayFiles},
	},
	// It goes on without a general or slow log that it cannot open, and MySQL without TLS.
	Outlived: Patterns{"could not use *turning logging off", "[warning]*failed to set up ssl because"},
	Noise: Patterns{
		"] event scheduler: ", "access denied for user", "aborted connection", "plugin mysqlx reported", " query\t", "^query (", "[warning]*io_uring", "[warning]*could not increase number", "ib_buffer_pool' for reading",
	},
	Sequels: Patterns{"do you already have another"},
	Afterwords: Patterns{
		"] aborting", "plugin initialization aborted", "registration as a storage engine failed", "init function returned error", "unknown/unsupported storage engine: innodb",
		"failed to initialize dd storage engine", "data dictionary initialization failed", "failed to initialize plugins", "could not open mysql.plugin table",
		"can't init tc log", "] cannot continue operation", "do you already have another", "unable to setup unix socket lock file", "database creation was aborted",
	},
	Dying: Patterns{"] aborting", "[fatal]", "plugin initialization aborted"},
	Milestones: Milestones{
		Started:  Patterns{": ready for connections"},
		Stopping: Patterns{": normal shutdown", "received shutdown from user"},
		Stopped:  Patterns{": shutdown complete"},
		Aborted:  Patterns{"[error]*] aborting", "[error] aborting", "[error]* got signal "},
	},
	Recovered: Patterns{": ready for connections"},
	Settings:  mysqlSettings,
	Phrases: Phrases{
		"unknown variable '{setting}=", "{unknown|ambiguous} option '--{setting}", "for variable '{name}'", "' to '{setting}'", "option '--{name}' requires an argument", "option --{name} is set to",
		"{errcode|os errno|errno|error|error number}{:|} {number}", "can't {create/write to|open|read|create test|lock aria control} file '{path}'", "can't {change dir to|read dir of|get stat of} '{path}'",
		"{error writing|when opening|data} file '{path}'", "file '{path}' not found", "{for|to} file {abspath}", "file {abspath} was not found", "datafile{:|} {abspath}", "datafile '{path}'", "unable to lock {abspath}",
		"failed to set datadir to '{path}'", "config file{:|} {abspath} at line{:|} {number}", "defaults file: {abspath}",
		"can't start server{ :|:} bind on {tcp/ip port|unix socket}", "do you already have another {mysqld |}server running on port: {number}", "database is uninitialized and",
		"cannot {upgrade|downgrade} from {number} to {number}", "was created with {mysql|mariadb} {number}", "got signal {number}", "failed to reach primary view", "it {is|may} not {be |}safe to bootstrap",
		"unknown/unsupported storage engine", "can't open and lock privilege tables", "is of a different size", "cannot allocate memory for the buffer pool",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove ibdata1 or the redo log. Once it runs, PURGE BINARY LOGS frees what no replica needs."},
		{Cause: model.CorruptData, Text: "On the copy, innodb_force_recovery=1 may let you dump it; values above 3 can destroy data."},
		{Cause: model.WrongVersion, Text: "Shut the old version down cleanly first, and skip no series. Between MySQL and MariaDB, use a dump."},
		{Cause: model.FileLimit, Text: "open_files_limit and table_open_cache say how many it wants."},
	},
}
