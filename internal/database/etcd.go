package database

var etcd = Database{
	Name: "etcd",

	Processes:   []string{"etcd"},
	ToolOptions: []string{"--version", "--help"},

	Scheme: "etcd",
	Port:   "2379",

	PortSettings: []string{"listen-client-urls", "ETCD_LISTEN_CLIENT_URLS"},

	StopSignal: "TERM",
}
