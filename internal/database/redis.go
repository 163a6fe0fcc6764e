package database

// redis is also Valkey.
var redis = Database{
	Name:     "redis",
	Commands: []string{"redis-server", "valkey", "valkey-server"},

	Scheme: "redis",
	Port:   "6379",

	StopSignal: "TERM",
}
