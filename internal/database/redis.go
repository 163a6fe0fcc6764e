package database

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

var redis = Database{
	Name:         "redis",
	Aliases:      []string{"valkey"},
	CommandNames: []string{"redis-server", "valkey", "valkey-server"},

	StartScripts: []string{
		"redis-stack-server", "run-redis", "run-valkey", "scripts/redis/run.sh", "scripts/redis-cluster/run.sh", "scripts/valkey/run.sh",
		"scripts/valkey-cluster/run.sh", "start-scripts/start-master.sh", "start-scripts/start-primary.sh",
		"start-scripts/start-replica.sh", "start-scripts/start-node.sh",
	},
	ImageVariables: []string{"REDIS_VERSION", "VALKEY_VERSION"},

	Processes:        []string{"redis-server", "valkey-server"},
	ToolOptions:      []string{"--version", "-v", "--help", "-h", "--test-memory", "--check-system"},
	CompanionOptions: []string{"--sentinel", "[sentinel]"},
	Clients:          []string{"redis-cli", "valkey-cli", "redis-benchmark", "valkey-benchmark"},

	Scheme: "redis",
	Port:   "6379",

	// The binaries' names are listed because Redis replaces its command line with a title like "redis-server *:6380".
	// candor parses that title as a setting "redis-server" with the value "*:6380", and so finds the port.
	PortSettings:     []string{"port", "tls-port", "redis-server", "valkey-server", "redis-sentinel", "valkey-sentinel"},
	MayTryPorts:      true,
	MayTryUnixSocket: true,

	StopSignal: "TERM",

	// candor detects deleted data by watching a file that the server keeps open, and Redis keeps its append-only file (AOF) open.
	// The RDB snapshot file is not watched: if it is deleted, the next save writes it again from memory.
	OpenFile: "*.aof",

	Log:       &redisLog,
	LogOption: "--logfile",
}

//go:embed settings/redis.txt
var redisSettings string

// redisIsFromOtherProcess reports whether a log line's PID:ROLE prefix, such as "45:X", has another pid than the server's.
// A Redis Sentinel that shares the log announces its exit in the same words as the server, and must not be mistaken for it.
func redisIsFromOtherProcess(line string, server model.PID) bool {
	prefix, rest, _ := strings.Cut(line, ":")
	pid, err := strconv.Atoi(prefix)
	return err == nil && strings.Index(rest, " ") == 1 && model.PID(pid) != server
}

// Redis marks both errors and harmless warnings with a #, so Noise, the lines to ignore, lists the warnings. It also lists errors
// with the prefix PID:C, which come from the child that saves in the background, whose failure never ends the server.
var redisLog = LogRules{
	// These are Valkey's json and logfmt. Its errors have the level "warning", which the default format writes as #.
	Formats: []Format{
		{`^\{"pid":(\d+),"role":"[^"]*","timestamp":"([^"]*)","level":"warning","message":"` + jsonText, "$1:M $2 # $3"},
		{`^pid=(\d+) role=\S+ timestamp="([^"]*)" level=warning message="` + jsonText, "$1:M $2 # $3"},
	},
	Causes: []CauseRule{
		{Cause: model.DiskFull, Lines: Patterns{"short write while writing to the aof file"}},
		{Cause: model.FileLimit, Lines: Patterns{"'ulimit -n' of * is not enough"}},
		{Cause: model.Locked, Lines: Patterns{"is already used by a different * cluster node"}},
		{Cause: model.WrongVersion, Lines: Patterns{"can't handle rdb format version"}},
		{Cause: model.CorruptData, Lines: Patterns{
			"short read or oom loading db", "unexpected eof reading rdb", "wrong rdb checksum", "rdb crc error",
			"wrong signature trying to load db", "internal error in rdb reading", "error loading data from rdb (short read",
			"terminating server after rdb file reading failure", "bad file format reading the append only file",
			"unexpected end of file reading the append only file", "invalid aof manifest", "fatal aof manifest file error",
			"corrupted cluster config file", "the aof file * doesn't exist",
		}},
		{Cause: model.Cluster, Lines: Patterns{"can't resolve *instance hostname"}},
		{Cause: model.BadConfig, Lines: Patterns{
			">>> '", "can't open config file", "module configuration detected without loadmodule", "unresolved configuration",
			"can't load module from", "aborting * startup because of acl errors", "failed to configure tls",
			"configured to not listen anywhere", "^can't open the log file", "directive not allowed in cluster mode",
			"unix socket: bind: no such file", "file was created with a*server configured to handle more", "acl file path is invalid",
			"port number too high", "sentinel needs config file", "failed to load certificate", "failed to load private key",
			"must be specified when tls-", "i can't load: no matching module", "failed to configure locale",
		}},
		{Cause: model.Crash, Lines: Patterns{" crashed by signal", "=== assertion failed", "guru meditation"}},
	},
	// Errors above this line were not fatal, such as a failure to bind an optional IPv6 address or to write the pid file.
	ClearsErrors: Patterns{"server initialized"},
	Noise: Patterns{
		"# warning ", "# warning: the tcp backlog", "# warning: no config file", "can't set maximum open files", "you requested maxclients",
		"possible security attack", "error accepting a client", " is starting oo0", "just started", "# configuration loaded",
		"# server initialized", "is now ready to exit", ":c * # failed opening the ", ":c * # write error", ":c * # error moving temp",
	},
	ErrorsWithoutLevel: Patterns{"^*:* # ", "^>>> '", "^reading the configuration file"},
	Continued:          Patterns{"^reading the configuration file", "^>>> '"},
	Recovered:          Patterns{"ready to accept connections", "db saved on disk", "aof write error looks solved"},
	Milestones: Milestones{
		Started:  Patterns{"server initialized", "ready to accept connections", "sentinel id is "},
		Stopping: Patterns{"user requested shutdown..."},
		Stopped:  Patterns{" is now ready to exit, bye bye"},
		Aborted: Patterns{
			" fatal config file error", "# fatal error", "# failed listening on port", "unrecoverable error, aborting now",
			"# can't open the append-only file",
		},
		IsFromOtherProcess: redisIsFromOtherProcess,
	},
	RefusesStop: Patterns{"error trying to save the db, can't exit", "writing initial aof, can't exit"},
	Settings:    redisSettings,
	SafePhrases: Phrases{
		"^reading the configuration file, at line {number}", "^>>> '{setting}", "^unresolved configuration(s) detected:",
		`^>>> '{dir|logfile|include|aclfile|pidfile|unixsocket|loadmodule} {"|}{abspath}`, "^bad directive or wrong number of arguments",
		"^wrong number of arguments", "^argument{(s)|} {must be|couldn't be parsed}",
		"^{unbalanced quotes in configuration line|unrecognized sentinel configuration statement}",
		"could not create server tcp listening socket", "failed opening unix socket", "can't open config file '{path}'",
		"can't load module from {abspath}", "acl errors: {abspath}:{number}: ", "can't open the {rdb|append-only} file {path}",
		"reading the append only file {path}", "failed opening the {temp |}rdb file {path}", "fatal error loading the db",
		"write error {while saving db to the|saving db on} disk", "tls-ca-cert-file", "rdb format version {number}",
		"crashed by signal: {number}", "'ulimit -n' of {number} is not enough",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "A save needs room for a second copy of the data."},
		{Cause: model.CorruptData, Text: "redis-check-rdb and redis-check-aof show the damage; " +
			"--fix drops all that follows it, so use it on the copy. " +
			"A wrong signature may instead be a sound file of Valkey 9 or later, which Redis cannot read."},
		{Cause: model.WrongVersion, Text: "An older server cannot read a newer one's files."},
		{Cause: model.FileLimit, Text: "It wants maxclients and 32 more."},
	},
}
