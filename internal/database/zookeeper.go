package database

var zookeeper = Database{
	Name:     "zookeeper",
	Aliases:  []string{"zk"},
	Commands: []string{"zkServer.sh", "zookeeper-server-start.sh"},

	Processes: []string{"QuorumPeerMain", "ZooKeeperServerMain"},

	Scheme: "zookeeper",
	Port:   "2181",

	PortSettings: []string{"clientPort", "secureClientPort"},

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemory,
}
