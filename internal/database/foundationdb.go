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

	// There is no live check: an open TCP port shows that the server has started, but says nothing of its health.
	NoLiveCheck: true,

	StopSignal:         "TERM",
	OOMCodes:           "20",
	ExitsZeroToRestart: true,
}
