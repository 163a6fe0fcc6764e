package database

var cassandra = Database{
	Name: "cassandra",

	Processes: []string{"CassandraDaemon"},

	Scheme: "cql",
	Port:   "9042",

	PortSettings: []string{"cassandra.native_transport_port"},

	// Operators drain a node before a stop, which closes this port.
	ReadyOnly: true,

	StopSignal: "TERM",
	PreStop:    "nodetool drain",
	OOMCodes:   jvmOutOfMemory,
}
