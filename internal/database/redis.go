package database

var redis = Database{
	Name:     "redis",
	Aliases:  []string{"valkey"},
	Commands: []string{"redis-server", "valkey", "valkey-server"},

	Scheme: "redis",
	Port:   "6379",

	StopSignal: "TERM",
}
