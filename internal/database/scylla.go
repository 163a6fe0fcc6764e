package database

var scylla = Database{
	Name:     "scylla",
	Aliases:  []string{"scylladb"},
	Commands: []string{"scylla-server", "scylla-service.sh"},

	Processes:   []string{"scylla"},
	ToolOptions: []string{"--version", "--help", "--build-id"},

	Scheme: "cql",
	Port:   "9042",

	PortSettings: []string{"native-transport-port"},

	// Operators drain a node before a stop, which closes this port.
	ReadyOnly: true,

	StopSignal: "TERM",
	PreStop:    "nodetool drain",
}
