package database

var redis = Database{
	Name:     "redis",
	Aliases:  []string{"valkey"},
	Commands: []string{"redis-server", "valkey", "valkey-server"},

	Processes:   []string{"redis-server", "valkey-server"},
	ToolOptions: []string{"--version", "-v", "--help", "-h", "--test-memory", "--check-system"},

	Scheme: "redis",
	Port:   "6379",

	PortSettings: []string{"port", "tls-port"},
	MayTryPorts:  true,

	StopSignal: "TERM",
}
