package database

import "github.com/candor-init/candor/internal/model"

var cassandra = Database{
	Name: "cassandra",

	StartScripts:   []string{"cassandra", "scripts/cassandra/run.sh"},
	ImageVariables: []string{"CASSANDRA_VERSION"},

	Processes:   []string{"CassandraDaemon"},
	ToolOptions: []string{"-v", "-h"}, // These are options of the start script, bin/cassandra.

	Scheme: "cql",
	Port:   "9042",

	PortSettings: []string{"cassandra.native_transport_port"},

	// candor runs no liveness check by default: `nodetool drain`, which operators run before a stop, closes a healthy server's CQL port.
	NoLiveCheck: true,

	StopSignal: "TERM",
	PreStop:    "nodetool drain",
	OOMCodes:   jvmOutOfMemoryCode,

	OpenFile: "CommitLog-*.log",

	Log: &cassandraLog,
}

var cassandraLog = LogRules{
	JVM: true,
	Causes: []CauseRule{
		{Cause: model.Permission, Lines: Patterns{
			"has no write permission", "doesn't have write permissions", "running cassandra as root user",
		}},
		{Cause: model.PortInUse, Lines: Patterns{"is in use by another process"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"unsupportedclassversionerror", "detected unreadable sstables", "incompatible sstable found",
		}},
		{Cause: model.CorruptData, Lines: Patterns{"corruptsstableexception", "commitlogreadexception", "commitlogreplayexception"}},
		{Cause: model.Cluster, Lines: Patterns{
			"unable to gossip with any ", "already exists, cancelling join", "other bootstrapping/leaving/moving nodes detected",
			"the seed provider lists no seeds", "this node was decommissioned", "exception*unable to contact any seeds",
			"a node required to move the data consistently is down",
		}},
		{Cause: model.BadConfig, Lines: Patterns{"invalid yaml", "exceptions.configurationexception", "cannot start node if snitch's"}},
	},
	Fatal: Patterns{
		"encountered during startup", "fatal configuration error", "fatal exception during initialization", "exiting due to error",
		"exiting forcefully",
	},
	Recovered: Patterns{"startup complete"},
	SafePhrases: Phrases{
		"encountered during startup", "saved cluster name", "!= configured name",
		"cannot change the number of tokens from {number} to {number}", "cannot create property={name}", "invalid yaml: file:{abspath}",
		"please remove properties", ":{number} is in use by another process", "corrupted: {abspath}", "in file {abspath}",
		"failed to mkdirs {abspath}", "unable to find snitch class",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "nodetool listsnapshots shows what old snapshots take."},
		{Cause: model.HeapExhausted, Text: "Its scripts take the size from MAX_HEAP_SIZE."},
	},
}
