package database

import (
	"path/filepath"
	"slices"
	"strings"
)

// All is every database that candor knows, in the order in which `candor --help` lists them.
var All = []*Database{
	&postgres, &mysql, &redis, &mongodb, &etcd, &zookeeper, &kafka, &cassandra, &scylla, &foundationdb, &rabbitmq, &elasticsearch, &clickhouse,
}

// Database is what candor knows of one kind of server. Only Name, Processes, Scheme, Port and StopSignal are required.
type Database struct {
	// Name is the value of candor's --preset flag that selects this database's preset (its default settings), such as postgres.
	Name string
	// Aliases are other values that --preset accepts, such as mariadb for mysql. Never remove one that users may rely on.
	Aliases []string

	// Recognising a command that starts the server.

	// CommandNames are other words than Name that suggest this database in a program's name or its executable's, such as mysqld.
	CommandNames []string
	// Auxiliary says that the server often runs beside an application's main database, as a queue or an index. Its name alone then
	// proves little, since the workers that use it are named after it too.
	Auxiliary bool
	// StartScripts are path suffixes of scripts, and of a few binaries, whose only job is to run the server, such as mysqld_safe.
	StartScripts []string
	// Controllers are programs that run the server only when given the argument "start", such as pg_ctl.
	Controllers []string
	// Managers are programs that run the server, and also stop and replace it on purpose, such as patroni.
	Managers []string
	// ImageVariables are environment variables of the official image. They tell which database a docker-entrypoint.sh starts.
	ImageVariables []string
	// EntryPointNeedsNoArgs says that the official image's entry point starts the server if it is given no arguments at all.
	EntryPointNeedsNoArgs bool
	// MultiCall says that an executable called Name holds the server and its tools, so that `NAME server` is the same as NAME-server.
	MultiCall bool

	// Recognising the server among the running processes.

	// Processes are the names of the server's process. [RunsInside] says what the name is under a JVM or Erlang's VM.
	Processes []string
	// ToolOptions make the server's binary or start script do one job and exit, such as --version.
	ToolOptions []string
	// CompanionOptions make the server's binary run as another service, as --sentinel does for Redis.
	// candor takes a process with such an option for the server only if it finds no server process without one.
	CompanionOptions []string
	// Clients are the programs through which a script uses the server, such as psql. candor searches a start script's text for these
	// words, so leave out any that is also the name of a user or a directory, such as mysql.
	Clients []string
	// Canary is a word in the process title of a child that the server replaces only after a crash, such as Postgres's
	// checkpointer. A new pid for that child thus shows a crash that the server has survived.
	Canary string
	// Watchdog is the name that the server's first process takes if it forks the real server, and stays to watch it.
	Watchdog string

	// Checking the server.

	// Scheme is the URL scheme of the preset's health checks, such as cql (see package probes). Port is the clients' usual port.
	Scheme, Port string
	// TLSPort is the usual port of a server that takes only TLS, if that is not Port.
	TLSPort string
	// NoLiveCheck leaves the liveness check out of the preset, as for Cassandra, which closes its port after `nodetool drain`.
	NoLiveCheck bool
	// PortSettings are the options, variables and configuration keys that set the clients' port. A * at the end stands for any text.
	PortSettings []string
	// ConfigFiles returns globs for the configuration files that a server reads, if its arguments do not simply name them.
	ConfigFiles func(args, environ []string) []string
	// InternalListener is how a value of PortSettings begins if its port is not for clients, as in Kafka's CONTROLLER://:9093.
	InternalListener string
	// MemberSetting is the prefix of the configuration keys that list a cluster's members, such as "server." for ZooKeeper.
	// If no PortSettings are set, candor reads the clients' port from such a line: 2181 in server.1=host:2888:3888;2181.
	MemberSetting string
	// HealthPortSettings name a separate port for health checks. If one is set, the check goes there and not to the clients' port.
	HealthPortSettings []string
	// MayTryPorts allows a check at any port on which the server listens, except PeerPorts.
	MayTryPorts bool
	// PeerPorts are the ports that MayTryPorts must leave alone, because they speak another protocol.
	PeerPorts []uint16
	// MayTryUnixSocket allows a check at the Unix socket of a server that has no TCP port.
	MayTryUnixSocket bool
	// NoPortOption is the option, such as --skip-networking, that an entry point adds to keep the temporary server of a [Setup] off TCP.
	// candor uses it to tell the temporary server from a real server that listens only on a Unix socket.
	NoPortOption string
	// ExecChecksAwait names a process that must listen on some port before an exec check may run, for a server whose tools break its start.
	ExecChecksAwait string

	// Stopping and restarting the server.

	// StopSignal is the preset's --stop-signal. The server may get it twice, since a start script may forward it too.
	// Name one even if it is SIGTERM. With none, candor forwards each stop signal that it gets, and a second could abort a final save.
	StopSignal string
	// DiesOfSecondSignal says that a second StopSignal cuts the shutdown short, so that candor must not send one.
	DiesOfSecondSignal bool
	// PreStop is a command to run before the stop signal, and OOMCodes lists the exit codes that mean "out of memory".
	// They are written as a user would write the flags --pre-stop and --oom-codes.
	PreStop, OOMCodes string
	// HangsIfStoppedEarly says that a stop signal can hang the server until SIGKILL, if it comes before the server answers a check.
	HangsIfStoppedEarly bool
	// LosesEarlyStop says that a server which is not ready yet may miss the stop signal, so that candor repeats it.
	LosesEarlyStop bool
	// ExitsZeroToRestart says that the server, once it has been ready, asks for a restart by exiting with code 0.
	ExitsZeroToRestart bool
	// RestartCode is the exit code with which the server asks a wrapper such as mysqld_safe for a restart, or 0 if it has none.
	RestartCode int
	// PIDFileOption is the option that names a pid file which a clean shutdown removes and a crash leaves behind.
	PIDFileOption string

	// Guarding the data directory.

	// DataDirs returns the data directories that a command line and its variables name, the likeliest first.
	DataDirs func(args, environ []string) []string
	// ConfiguredDataDirs returns the data directories that the server's configuration files name, the likeliest last.
	ConfiguredDataDirs func(args, environ []string, workDir string, read ReadFiles) []string
	// UsualDataDirs are where images keep the data by default. The first whose InCommand is in the command line counts.
	UsualDataDirs []UsualDataDir
	// DataMarker is a glob for an entry that the data directory has once it holds a database, such as PG_VERSION.
	DataMarker string
	// OpenFile is a glob for a file in the data directory that the running server keeps open, such as MySQL's ibdata1. candor finds the
	// directory from that file's path in /proc/PID/fd. If there is no DataMarker, it also watches the file to detect deleted data.
	OpenFile string
	// NeedsLock has candor lock the data directory, because the server's own lock does not keep out another container's server.
	NeedsLock bool
	// Setup describes how images fill an empty data directory. It is nil if candor does not know.
	Setup *Setup

	// Reading the log.

	Log *LogRules
	// LogOption is the option that sends the log to a file.
	LogOption string
	// ConfiguredLog returns the log file that the text of ConfigFiles names, or "".
	ConfiguredLog func(config string) string
	// LogIndex is a file in the data directory whose first line holds a log format and the path of the current log file.
	LogIndex string
}

type UsualDataDir struct {
	InCommand string // text by which to recognise the image's command line; empty matches any
	Dir       string
}

// Setup describes a set-up: how an image's entry point creates a new database in an empty data directory.
// It mostly runs a tool, then a temporary server for the user's init scripts, and then the real server.
type Setup struct {
	// Tools are the programs that create the data, such as initdb.
	Tools []string
	// ToolOptions make the server's own binary create the data, such as --initialize.
	ToolOptions []string
	// ServerCreatesData says that no tool or option is needed: an ordinary server fills an empty directory.
	ServerCreatesData bool
	// Clients are the programs through which an init script loads data.
	Clients []string
	// TemporaryArgs are suffixes of arguments. A server that has all of them is the official image's temporary server.
	TemporaryArgs []string
	// TemporaryArgsAreCommon says that a real server may have them too. They then count only once a command has run beside the server.
	TemporaryArgsAreCommon bool
	// CopyFiles are files which show that a directory was cloned or restored, such as backup_label. candor marks a directory with a file
	// while its set-up is unfinished, but ignores that mark beside any of CopyFiles, since the mark was then copied along with the data.
	CopyFiles []string
	// MemberFiles are files which show that the server is a cluster member, and so can refill an emptied directory from its peers.
	MemberFiles []string
	// RefusesEmptied has candor refuse to start on a directory that held data and is empty, unless it had CopyFiles or MemberFiles.
	RefusesEmptied bool
}

// jvmOutOfMemoryCode is the exit code of a JVM under -XX:+ExitOnOutOfMemoryError.
const jvmOutOfMemoryCode = "3"

// Find returns the database of a preset, by its name or an alias, or nil.
func Find(preset string) *Database {
	preset = strings.ToLower(preset)
	return findFirst(func(db *Database) bool { return db.Name == preset || slices.Contains(db.Aliases, preset) })
}

// Recognise returns the database that a program's name or the first word of its command suggests, or nil.
// It is a looser guess than [Infer], and does not mean that the command runs a server.
func Recognise(name string, command []string) *Database {
	return findFirst(func(db *Database) bool {
		return db.isCalled(strings.ToLower(name)) || len(command) > 0 && db.isCalled(filepath.Base(command[0]))
	})
}

func findFirst(matches func(*Database) bool) *Database {
	if i := slices.IndexFunc(All, matches); i >= 0 {
		return All[i]
	}
	return nil
}

func Names() []string {
	names := make([]string, len(All))
	for i, db := range All {
		names[i] = db.Name
	}
	return names
}

func (db *Database) isCalled(name string) bool {
	return name == db.Name || slices.Contains(db.CommandNames, name)
}

// LogRules returns the rules for reading the server's output. db may be nil, for a program that is no known database.
func (db *Database) LogRules() *LogRules {
	if db == nil || db.Log == nil {
		return &GenericRules
	}
	return db.Log
}
