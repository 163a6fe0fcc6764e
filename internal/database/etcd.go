package database

var etcd = Database{
	Name: "etcd",

	Scheme: "etcd",
	Port:   "2379",

	StopSignal: "TERM",
}
