// Package database holds all that candor knows of particular databases, in one
// file for each. It is facts and pure functions, so any package may import it.
//
// To add a database, write its file and name it in [All]. Its preset, the help
// and the settings page follow from that. If no check speaks its protocol yet,
// add a file to the probes package too.
//
// Keep each Database a plain literal of constants and named functions. The
// compiler lays those out in the binary, so they cost a start nothing.
package database

import (
	"path/filepath"
	"slices"
	"strings"
)

// All is every database that candor knows, in the order of the help.
var All = []*Database{&postgres, &mysql, &redis, &mongodb, &etcd, &zookeeper, &kafka, &cassandra, &scylla, &foundationdb}

// Database is what candor knows of one kind of server. An empty field means that there is nothing to know.
type Database struct {
	// Name is the name of its preset.
	Name string
	// Aliases is what else people call it, or a server that its preset suits as well. Once released, they stay.
	Aliases []string
	// Commands is what images call the server or its launcher, besides Name.
	Commands []string
	// Launchers are the ends of the paths of programs and images' scripts whose one job is to run the server.
	// Controllers start it when they are told to. Managers also set it up, stop it and replace it, on purpose.
	Launchers, Controllers, Managers []string
	// ImageVariables are set in its official images, whose entry points have nothing in their names to tell them apart.
	ImageVariables []string

	// Processes are the names of the server's own process; for a JVM, its main class.
	// ToolOptions make that program do some job and exit, instead of serving.
	Processes, ToolOptions []string
	// CompanionOptions make it a helper of the server, which is the server only where no other runs.
	CompanionOptions []string
	// Clients are the programs through which a script uses the server. None is also the name of a user or a directory.
	Clients []string
	// Canary is a word in the title of a child that the server replaces only when it resets itself after a crash.
	Canary string

	// Scheme is the protocol of its checks, and Port is where it usually serves that.
	Scheme, Port string
	// PortSettings names the arguments, variables and keys of configuration files that move that port.
	// InternalListener, if set, begins those of their values that are not for clients.
	PortSettings     []string
	InternalListener string
	// MemberSetting begins the keys that list a cluster's members, each with its clients' port after a semicolon.
	MemberSetting string
	// HealthPortSettings name a port that, where it is set, serves the check in place of the clients' port.
	HealthPortSettings []string
	// MayTryUnixSocket allows a check at the Unix socket of a server that has no TCP port.
	MayTryUnixSocket bool
	// NoPortOption is the argument by which an entry point keeps its temporary server off TCP, if there is only one way to.
	NoPortOption string
	// MayTryPorts allows a check at any port on which the server listens, but for its PeerPorts.
	MayTryPorts bool
	PeerPorts   []uint16
	// ReadyOnly leaves out the live check, where a server that stops answering may be well.
	ReadyOnly bool

	// StopSignal, PreStop and OOMCodes are its preset's values for the settings of those names,
	// written as a user would. A preset never sets a deadline or a path. Naming a stop signal,
	// even TERM, also keeps a second request from reaching the server, where it could abort a save.
	// It must be a signal that does no harm if a wrapper has sent it already.
	StopSignal, PreStop, OOMCodes string
	// HangsIfStoppedEarly says that a stop signal which comes before the server answers can hang it for good.
	HangsIfStoppedEarly bool
	// ExitsZeroToRestart says that a server that was ready asks for a restart with exit code 0.
	ExitsZeroToRestart bool
	// RestartCode is the exit code with which a server asks its wrapper for a restart.
	RestartCode int

	// DataDirs returns the directories that a command line and its variables may name for the data, the likeliest first.
	DataDirs func(args, environ []string) []string
	// ConfiguredDataDirs returns those that its configuration files name, the likeliest last. dir is the program's.
	ConfiguredDataDirs func(args, environ []string, dir string, read ReadFiles) []string
	// UsualDataDirs are where images keep the data when nothing names a directory. The first that fits the command line counts.
	UsualDataDirs []UsualDataDir
	// Marker is a pattern for an entry that a data directory has once it holds data. An entry point then skips its set-up.
	Marker string
	// OpenFile is a pattern for a file in the data directory that the server keeps open, if it has any data to lose there.
	OpenFile string
	// NeedsLock says that the server's own lock does not keep out the server of another container.
	NeedsLock bool
	// Setup is how its images fill an empty data directory.
	Setup *Setup
	// LockFile is the file in the data directory that holds the server's pid. The server
	// refuses to start while that pid is alive, unless DisregardVariable is set to it.
	LockFile, DisregardVariable string
	// PIDFileOption names a pid file that the server removes when it shuts down, and that a crash leaves.
	PIDFileOption string
	// SecondReady says, as a clause, when the server announces again that it is ready.
	SecondReady string

	// Output is how its output names the cause of a failure.
	Output *Signs
	// LogOption names the file that takes its log.
	LogOption string
	// LogIndex is the file in the data directory whose first line is a format and the path of the present log file.
	LogIndex string
}

// UsualDataDir is where an image keeps the data.
type UsualDataDir struct {
	Script string // a part of that image's command line; empty for the official image
	Dir    string
}

// jvmOutOfMemory is the exit code of a JVM under -XX:+ExitOnOutOfMemoryError.
const jvmOutOfMemory = "3"

// Find returns the database of a preset, by its name or an alias, or nil.
func Find(preset string) *Database {
	preset = strings.ToLower(preset)
	for _, db := range All {
		if db.Name == preset || slices.Contains(db.Aliases, preset) {
			return db
		}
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

// Recognise returns the database that a program seems to be, by its name or its command, or nil.
func Recognise(name string, command []string) *Database {
	for _, db := range All {
		if db.goesBy(strings.ToLower(name)) || len(command) > 0 && db.goesBy(filepath.Base(command[0])) {
			return db
		}
	}
	return nil
}

func (db *Database) goesBy(word string) bool {
	return word == db.Name || slices.Contains(db.Commands, word)
}

// Signs returns how to read its output. It may be called on nil, for a program that is no known database.
func (db *Database) Signs() *Signs {
	if db == nil || db.Output == nil {
		return &Unknown
	}
	return db.Output
}
