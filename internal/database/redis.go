package database

var redis = Database{
	Name:     "redis",
	Aliases:  []string{"valkey"},
	Commands: []string{"redis-server", "valkey", "valkey-server"},

	Processes:   []string{"redis-server", "valkey-server"},
	ToolOptions: []string{"--version", "-v", "--help", "-h", "--test-memory", "--check-system"},

	Scheme: "redis",
	Port:   "6379",

	// It replaces its arguments with a title like "redis-server *:6380".
	PortSettings: []string{"port", "tls-port", "redis-server", "valkey-server"},
	MayTryPorts:  true,

	StopSignal: "TERM",
}
