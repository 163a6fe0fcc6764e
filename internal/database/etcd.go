package database

var etcd = Database{
	Name: "etcd",

	Processes:   []string{"etcd"},
	ToolOptions: []string{"--version", "--help"},

	Scheme: "etcd",
	Port:   "2379",

	StopSignal: "TERM",
}
