package database

var zookeeper = Database{
	Name:     "zookeeper",
	Aliases:  []string{"zk"},
	Commands: []string{"zkServer.sh", "zookeeper-server-start.sh"},

	Processes: []string{"QuorumPeerMain", "ZooKeeperServerMain"},

	Scheme: "zookeeper",
	Port:   "2181",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemory,
}
