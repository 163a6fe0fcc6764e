package database

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

var mongodb = Database{
	Name:         "mongodb",
	Aliases:      []string{"mongo"},
	CommandNames: []string{"mongo", "mongod"},

	StartScripts:   []string{"run-mongod", "scripts/mongodb/run.sh"},
	ImageVariables: []string{"MONGO_MAJOR"},

	Processes:   []string{"mongod"},
	ToolOptions: []string{"--version", "--help", "--sysinfo", "--shutdown", "--repair", "--outputConfig"},
	Clients:     []string{"mongosh", "mongodump", "mongorestore", "mongoimport"},

	Scheme: "mongodb",
	Port:   "27017",

	PortSettings:     []string{"port"},
	MayTryPorts:      true,
	MayTryUnixSocket: true,

	StopSignal: "TERM",

	DataDirs:      mongodbDataDirs,
	UsualDataDirs: []UsualDataDir{{"/opt/bitnami/", "/bitnami/mongodb/data/db"}, {"", "/data/db"}},
	DataMarker:    "WiredTiger",
	OpenFile:      "WiredTiger.lock",
	Setup: &Setup{
		ServerCreatesData: true,
		Clients:           []string{"mongosh", "mongo", "mongorestore", "mongoimport"},
		TemporaryArgs:     []string{"docker-entrypoint-temp-mongod.pid"},
	},

	Log:       &mongodbLog,
	LogOption: "--logpath",
}

func mongodbDataDirs(args, environ []string) []string {
	dirs := append(optionValues(args, "--dbpath"), variableValues(environ, "MONGODB_DATA_DIR")...)
	if slices.Contains(args, "--configsvr") {
		dirs = append(dirs, "/data/configdb")
	}
	return dirs
}

var mongodbLog = LogRules{
	Causes: []CauseRule{
		{Cause: model.DiskFull, Lines: Patterns{"insufficient free space for journal"}},
		{Cause: model.Permission, Lines: Patterns{"on a read-only directory", "read security file failed*error opening file"}},
		{Cause: model.Permission, Lines: Patterns{"permissions on * are too open"}, Advice: keyModeAdvice},
		{Cause: model.Locked, Lines: Patterns{"unable to lock the lock file", "database is already being managed by another process"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"wrong mongod version", "invalid featurecompatibilityversion", "invalid feature compatibility version", "upgrade problem",
			"too recent to start up on the existing data", "version incompatibility detected", "unsupported wiredtiger * version",
			"requires a newer version of", "created by the 'mmapv1' storage engine",
		}},
		{Cause: model.CorruptData, Lines: Patterns{
			"read checksum error", "potential hardware corruption", "wt_try_salvage", "metadata corruption detected",
			"does not appear to be a wiredtiger file", "encountered an illegal file format", "fatal read error",
			"file is corrupted or missing", "log file * corrupted", "storage engine metadata file*invalidbson",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"error parsing command line", "unrecognized option", "unrecognised option", "error parsing yaml config",
			"error opening config file", "error reading config file", "^badvalue", "error during global initialization*badvalue",
			"invalidsslconfiguration", "nonexistentpath: data directory", "with an unknown storage engine", "security.keyfile is required",
			"missing 'mongo_initdb_root_", "read security file failed*no such file",
			"requested option conflicts with current storage engine option", "unknown configuration key", "^invalid command: ",
			"unable to acquire security key",
		}},
		{Cause: model.Crash, Lines: Patterns{"got signal: ", "invalid access at address", "invariant failure"}},
		{Cause: model.Cluster, Lines: Patterns{"node * did not become available", "as primary node in the replica set scenario"}},
	},
	// This error does not say whether the log's directory is missing or not writable. candor shows a line that matches ClearsErrors
	// to the user, but derives no cause from it, and so cannot name the wrong one.
	ClearsErrors: Patterns{"can't initialize rotatable log file"},
	Noise: Patterns{
		`"msg":"slow query"`, `"c":"access"*"ctx":"conn`, `"msg":"client metadata"`, `"msg":"options set by command line"`,
		`"s":"i",*"ctx":"conn`, `"s":"w",*"ctx":"conn`,
	},
	ErrorsWithoutLevel: Patterns{`"s":"e"`, `"s":"f"`, "exception in initandlisten", " e storage ", " f storage ", " f control "},
	VagueErrors:        Patterns{"aborting after ", `"msg":"fatal assertion"`},
	Fatal:              Patterns{`"s":"f"`, "exception in initandlisten", "wt_panic"},
	Milestones: Milestones{
		Started:  Patterns{`"msg":"waiting for connections"`},
		Stopping: Patterns{`"msg":"received signal"`, `"msg":"terminating via shutdown command"`},
		Stopped:  Patterns{`"msg":"shutting down","attr":{"exitcode":0}`},
		Aborted:  Patterns{`"msg":"dbexception in initandlisten`},
	},
	Recovered: Patterns{"waiting for connections"},
	SafePhrases: Phrases{
		"unrecognized option: {storage|net|systemlog|security|replication|sharding|processmanagement|operationprofiling|setparameter}.{name}",
		"unrecognised option '--{setting}'", "for option '--{name}'", "error at line {number}, column {number}",
		"{dbexception|exception} in initandlisten", "error during global initialization", "read security file failed",
		":{number} :: caused by :: setup bind", "lock file: {abspath}", "{data|read-only} directory{:|} {abspath}",
		"permissions on {abspath} are too open", "{opening|to} file: {abspath}",
		":{abspath}: {handle-open|handle-write|handle-read|handle-sync}: ", "got signal: {number}", "can't initialize rotatable log file",
		"can not set up pem key file", "fatal assertion",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove the journal."},
		{Cause: model.CorruptData, Text: "mongod --repair discards what it cannot read, so use it only on the copy, " +
			"and not for a member of a replica set."},
		{Cause: model.WrongVersion, Text: "Go one major version at a time, and set featureCompatibilityVersion after each."},
	},
}
