package database

import "github.com/candor-init/candor/internal/model"

var scylla = Database{
	Name:         "scylla",
	Aliases:      []string{"scylladb"},
	CommandNames: []string{"scylla-server", "scylla-service.sh"},

	StartScripts: []string{"scylla-server.sh", "scylla-service.sh", "scripts/scylladb/run.sh"},

	Processes:   []string{"scylla"},
	ToolOptions: []string{"--version", "--help", "--build-id"},

	Scheme: "cql",
	Port:   "9042",

	PortSettings: []string{"native-transport-port"},

	// candor runs no liveness check by default: `nodetool drain`, which operators run before a stop, closes a healthy server's CQL port.
	NoLiveCheck: true,

	StopSignal: "TERM",
	PreStop:    "nodetool drain",

	Log: &scyllaLog,
}

var scyllaLog = LogRules{
	Causes: []CauseRule{
		{Cause: model.Permission, Lines: Patterns{"file not owned by current euid"}},
		{Cause: model.CorruptData, Lines: Patterns{"malformed_sstable_exception"}},
		{Cause: model.Cluster, Lines: Patterns{
			"startup failed*unable to gossip", "startup failed*unable to contact any seeds",
			"startup failed*failed to learn about other nodes", "startup failed*cannot achieve consistency level",
			"already exists, cancelling join", "this node was decommissioned",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"bad_configuration_error", "could not read configuration file", "error: unrecognised option",
		}},
		{Cause: model.Crash, Lines: Patterns{"^aborting on shard"}},
	},
	Fatal:     Patterns{"startup failed", "shutting down communications due to i/o errors"},
	Recovered: Patterns{"initialization completed"},
	SafePhrases: Phrases{
		"startup failed", "unrecognised option '--{setting}'", "could not setup async i/o", "insufficient physical memory",
	},
}
