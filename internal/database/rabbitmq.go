package database

import (
	"cmp"

	"github.com/candor-init/candor/internal/model"
)

var rabbitmq = Database{
	Name:         "rabbitmq",
	CommandNames: []string{"rabbitmq-server"},
	Auxiliary:    true,

	StartScripts: []string{"rabbitmq-server", "scripts/rabbitmq/run.sh"},

	// The executable is beam.smp, as for rabbitmqctl and every other Erlang program.
	Processes: []string{"rabbit.boot"},
	Clients:   []string{"rabbitmqctl", "rabbitmqadmin"},

	Scheme:  "amqp",
	Port:    "5672",
	TLSPort: "5671",

	PortSettings: []string{"listeners.tcp.*", "RABBITMQ_NODE_PORT"},
	ConfigFiles:  rabbitmqConfigFiles,

	// candor runs no liveness check by default: `rabbitmq-upgrade drain`, which the operator runs before a stop, closes the port.
	NoLiveCheck: true,
	// A tool such as rabbitmq-diagnostics that runs first creates the server's cookie as the wrong user. It also starts Erlang's
	// name server, epmd, which would end with the check.
	ExecChecksAwait: "beam.smp",

	StopSignal: "TERM",
	// Erlang's VM catches SIGTERM from its first moment, but drops it until it has loaded the code that acts on it.
	LosesEarlyStop: true,

	OpenFile: "quorum/*/names.dets",

	Log: &rabbitmqLog,
}

func rabbitmqConfigFiles(_, environ []string) []string {
	file := cmp.Or(model.Getenv(environ, "RABBITMQ_CONFIG_FILE"), "/etc/rabbitmq/rabbitmq")
	more := cmp.Or(model.Getenv(environ, "RABBITMQ_CONFIG_FILES"), "/etc/rabbitmq/conf.d")
	return []string{file, file + ".conf", more, more + "/*.conf", "/opt/bitnami/rabbitmq/etc/rabbitmq/rabbitmq.conf"}
}

var rabbitmqLog = LogRules{
	// Each line of a report has the time, the level and an Erlang pid, also a line that is empty.
	Formats: []Format{
		{`^\S+ \S+ \[\w+\] <[\d.]+> *$`, ""},
		{`^\S+ \S+ \[(\w+)\] <[\d.]+> +(.*)`, "[$1] $2"},
	},
	// Erlang names a system error by an atom, as in {error,eacces}.
	Causes: []CauseRule{
		{Cause: model.Permission, Lines: Patterns{"eacces}", "erofs}", "cookie*: eacces"}},
		{
			Cause: model.Permission, Lines: Patterns{"cookie file * must be accessible by owner only"},
			Advice: "Run chmod 600 on that file. A pod's fsGroup opens it to the group at each start, " +
				"unless fsGroupChangePolicy is OnRootMismatch.",
		},
		{Cause: model.FileLimit, Lines: Patterns{"emfile}"}},
		{Cause: model.PortInUse, Lines: Patterns{"could not bind to distribution port", "duplicate_node_name"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"required feature flag not enabled", "incompatible_feature_flags", "schema_integrity_check_failed",
		}},
		{Cause: model.CorruptData, Lines: Patterns{"not_a_dets_file", "wal_checksum_validation_failure", "unknown_wal_file_format"}},
		{Cause: model.Cluster, Lines: Patterns{"timeout_waiting_for_tables", "inconsistent_cluster"}},
		{Cause: model.BadConfig, Lines: Patterns{
			"you've tried to set *but there is no setting with that name", "error preparing configuration", "error parsing configuration",
			"failed_to_prepare_configuration", "failed_to_parse_configuration_file", "cannot_read_enabled_plugins_file",
			"plugins_not_found", "^error: * is set but deprecated",
		}},
		{
			Lines:  Patterns{"too short cookie string"},
			Advice: "Its .erlang.cookie is empty, as a full disk leaves it. Make room, and then write the cluster's cookie there or delete it.",
		},
	},
	Noise: Patterns{"amqp connection", "channel error on connection", "caused a channel exception", "could not write core file"},
	// These begin every report of a crashed Erlang process.
	VagueErrors: Patterns{
		"boot failed", "] =====", "] crasher:", "] initial call: ", "] pid: ", "] registered_name: ", "] supervisor: ", "] errorcontext: ",
	},
	// An Erlang term about a file has its name, the path and the error on a line each.
	Continued: Patterns{"file_error,", "_file,", `] "/*",`},
	FollowUps: Patterns{"^[error] - "},
	Fatal:     Patterns{"boot failed", "** fatal **", "^kernel pid terminated", "^runtime terminating during boot"},
	Recovered: Patterns{"server startup complete"},
	// After a signal, no line marks the end of its shutdown. So a missing one shows nothing, and Started is left empty.
	Milestones: Milestones{
		Stopping: Patterns{"> sigterm received", "> rabbitmq is asked to stop"},
		Stopped:  Patterns{"> halting erlang vm"},
		Aborted:  Patterns{"^kernel pid terminated"}, // not "BOOT FAILED", which a stop during the boot prints too,
	},
	SafePhrases: Phrases{
		"error transforming datatype for: {name}", "syntax error in {abspath} after line {number} column {number}",
		"cookie file {abspath} must", "failed to start ranch listener", "port,{number}", "failed to open log file", "{file_error|could_not_write_file}", "error during startup",
	},
	Advice: []Advice{
		{Cause: model.WrongVersion, Text: "Go one release series at a time, and run rabbitmqctl enable_feature_flag all before each."},
		{Cause: model.Cluster, Text: "After all nodes have stopped, each waits for the others: use podManagementPolicy: Parallel."},
	},
}
