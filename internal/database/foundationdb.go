package database

var foundationdb = Database{
	Name:         "foundationdb",
	Aliases:      []string{"fdb"},
	CommandNames: []string{"fdbserver"},

	StartScripts: []string{"fdbmonitor", "fdb.bash"},

	Processes:   []string{"fdbserver"},
	ToolOptions: []string{"--version", "-v", "--help"},

	Scheme: "tcp",
	Port:   "4500",

	PortSettings: []string{"listen-address", "public-address"},

	// candor runs no liveness check by default: it could only test that the TCP port is open, which says nothing of the server's health.
	NoLiveCheck: true,

	StopSignal:         "TERM",
	OOMCodes:           "20",
	ExitsZeroToRestart: true,
}
