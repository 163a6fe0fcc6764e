package database

import (
	"path/filepath"
	"slices"
	"strings"
)

// All is every database that candor knows, in the order of the help.
var All = []*Database{&postgres, &mysql, &redis, &mongodb, &etcd, &zookeeper, &kafka, &cassandra, &scylla, &foundationdb}

// Database is what candor knows of one kind of server. Only Name, Processes, Scheme, Port and StopSignal are required.
type Database struct {
	// Name is the value of --preset, and the name of the file that describes the database.
	Name string
	// Aliases are other values that --preset accepts, such as mariadb for mysql. A released alias must stay.
	Aliases []string

	// Recognising a command that starts the server.

	// Commands are names, besides Name, that make a program or its command look like this database. See [Recognise].
	Commands []string
	// Launchers are path suffixes of programs and scripts whose only job is to run the server, such as mysqld_safe.
	Launchers []string
	// Controllers are programs that run the server only when given the argument "start", such as pg_ctl.
	Controllers []string
	// Managers are launchers that also stop and replace the server on purpose, such as patroni.
	Managers []string
	// ImageVariables are set in the official image. They tell apart images whose command is just docker-entrypoint.sh.
	ImageVariables []string

	// Recognising the server among the running processes.

	// Processes are the names of the server's process, or a JVM's main class.
	Processes []string
	// ToolOptions make the server's binary or launcher do one job and exit, such as --version.
	ToolOptions []string
	// CompanionOptions make the binary run as a companion, such as Redis Sentinel, which is the server only if no other runs.
	CompanionOptions []string
	// Clients are the programs through which a script uses the server. Leave out any that is also a user's or a directory's name.
	Clients []string
	// Canary is a word in the process title of a child that the server replaces only when it resets itself after a crash.
	Canary string

	// Checking the server.

	// Scheme is the protocol of the preset's checks, as package probes names it, and Port is the usual port.
	Scheme, Port string
	// ReadyOnly leaves out the preset's live check, for a server that may be healthy although it stops answering.
	ReadyOnly bool
	// PortSettings are the options, variables and configuration keys that set the clients' port.
	PortSettings []string
	// InternalListener is the prefix of those values of PortSettings that name a listener which is not for clients.
	InternalListener string
	// MemberSetting is the prefix of the keys that list a cluster's members, each with its clients' port after a semicolon.
	MemberSetting string
	// HealthPortSettings name a separate port for health checks. If one is set, the check goes there and not to the clients' port.
	HealthPortSettings []string
	// MayTryPorts allows a check at any port on which the server listens, except PeerPorts.
	MayTryPorts bool
	// PeerPorts are the ports that MayTryPorts must leave alone, because they speak another protocol.
	PeerPorts []uint16
	// MayTryUnixSocket allows a check at the Unix socket of a server that has no TCP port.
	MayTryUnixSocket bool
	// NoPortOption is the option with which an entry point keeps its temporary server off TCP, if there is only one such option.
	NoPortOption string

	// Stopping and restarting the server. A preset never sets a timeout or a path.

	// StopSignal is the preset's --stop-signal. The server must tolerate getting it twice, since a wrapper may send it too.
	// Name one even if it is TERM: that keeps a second stop request from reaching the server, where it could abort a save.
	StopSignal string
	// PreStop and OOMCodes are the preset's --pre-stop and --oom-codes, written as a user would write them.
	PreStop, OOMCodes string
	// HangsIfStoppedEarly says that a stop signal can hang the server for good if it comes before the server answers.
	HangsIfStoppedEarly bool
	// ExitsZeroToRestart says that the server, once it has been ready, asks for a restart by exiting with code 0.
	ExitsZeroToRestart bool
	// RestartCode is the exit code with which the server asks its wrapper for a restart.
	RestartCode int
	// PIDFileOption is the option that names a pid file which a clean shutdown removes and a crash leaves behind.
	PIDFileOption string

	// Guarding the data directory.

	// DataDirs returns the data directories that a command line and its variables name, the likeliest first.
	DataDirs func(args, environ []string) []string
	// ConfiguredDataDirs returns the data directories that the server's configuration files name, the likeliest last.
	ConfiguredDataDirs func(args, environ []string, workDir string, read ReadFiles) []string
	// UsualDataDirs are where images keep the data by default. The first that fits the command line counts.
	UsualDataDirs []UsualDataDir
	// DataMarker is a glob for an entry that the data directory has once it holds data. An entry point then skips its set-up.
	DataMarker string
	// OpenFile is a glob for a file in the data directory that the server keeps open whenever it has data to lose there.
	OpenFile string
	// NeedsLock has candor lock the data directory, because the server's own lock does not keep out another container's server.
	NeedsLock bool
	// Setup describes how images fill an empty data directory.
	Setup *Setup

	// Reading the log.

	// Log says how to find a failure's cause and a shutdown in the server's output.
	Log *LogRules
	// LogOption is the option that sends the log to a file.
	LogOption string
	// LogIndex is a file in the data directory whose first line holds a log format and the path of the current log file.
	LogIndex string
}

// UsualDataDir is where one image keeps the data by default.
type UsualDataDir struct {
	InCommand string // text by which to recognise the image's command line; empty matches any
	Dir       string
}

// Setup describes how images create a new database in an empty data directory at their first boot.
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
	// CopyFiles show that a directory was cloned or restored, so that a mark of an unfinished set-up in it is only a copy.
	CopyFiles []string
	// MemberFiles show that a directory belongs to a cluster member, which refills it from its peers if it is emptied.
	MemberFiles []string
	// RefusesEmptied has candor refuse a directory that held data and is empty, unless it had CopyFiles or MemberFiles.
	RefusesEmptied bool
}

// jvmOutOfMemory is the exit code of a JVM under -XX:+ExitOnOutOfMemoryError.
const jvmOutOfMemory = "3"

// Find returns the database of a preset, by its name or an alias, or nil.
func Find(preset string) *Database {
	preset = strings.ToLower(preset)
	return first(func(db *Database) bool { return db.Name == preset || slices.Contains(db.Aliases, preset) })
}

// Recognise returns the database that a program's name or the first word of its command suggests, or nil.
// It is a looser guess than [Infer], and does not mean that the command runs a server.
func Recognise(name string, command []string) *Database {
	return first(func(db *Database) bool {
		return db.isCalled(strings.ToLower(name)) || len(command) > 0 && db.isCalled(filepath.Base(command[0]))
	})
}

// first returns the first database that matches, or nil.
func first(matches func(*Database) bool) *Database {
	if i := slices.IndexFunc(All, matches); i >= 0 {
		return All[i]
	}
	return nil
}

// Names returns the names of the presets.
func Names() []string {
	names := make([]string, len(All))
	for i, db := range All {
		names[i] = db.Name
	}
	return names
}

func (db *Database) isCalled(name string) bool {
	return name == db.Name || slices.Contains(db.Commands, name)
}

// LogRules returns the rules for reading the server's output. db may be nil, for a program that is no known database.
func (db *Database) LogRules() *LogRules {
	if db == nil || db.Log == nil {
		return &GenericRules
	}
	return db.Log
}
