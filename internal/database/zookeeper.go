package database

import "github.com/candor-init/candor/internal/model"

var zookeeper = Database{
	Name:         "zookeeper",
	Aliases:      []string{"zk"},
	CommandNames: []string{"zkServer.sh", "zookeeper-server-start.sh"},

	StartScripts: []string{
		"zookeeper-server-start.sh", "zookeeper-server-start", "zookeeper_run.sh", "start-zookeeper", "start-zk.sh",
		"scripts/zookeeper/run.sh",
	},
	Controllers: []string{"zkServer.sh"},

	Processes: []string{"QuorumPeerMain", "ZooKeeperServerMain"},

	Scheme: "zookeeper",
	Port:   "2181",

	PortSettings:  []string{"clientPort", "secureClientPort"},
	MemberSetting: "server.",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemoryCode,

	ConfiguredDataDirs: zookeeperDataDirs,
	DataMarker:         "version-2/snapshot.*",

	Log: &zookeeperLog,
}

// zookeeperDataDirs tries the server's last argument both as zoo.cfg and, for the form `PORT DATADIR`, as the data directory itself.
func zookeeperDataDirs(args, _ []string, workDir string, read ReadFiles) []string {
	if len(args) == 0 {
		return nil
	}
	last := args[len(args)-1]
	return append(settingValues(read(resolvePath(workDir, last)), "dataDir"), last)
}

var zookeeperLog = LogRules{
	JVM: true,
	Causes: []CauseRule{
		{Cause: model.Permission, Lines: Patterns{
			"cannot write to data directory", "cannot write to snap directory", "unable to create data directory",
			"unable to create snap directory",
		}},
		{Cause: model.WrongVersion, Lines: Patterns{"unsupportedclassversionerror"}},
		{Cause: model.CorruptData, Lines: Patterns{
			"crc check failed", "no snapshot found, but there are log entries", "not able to find valid snapshots",
			"has invalid magic number", "is older than the last zxid", "is less than the current epoch",
			"failed to process transaction type", "ioexception: found * in *epoch",
		}},
		{Cause: model.Cluster, Lines: Patterns{"my id * not in the peer list"}},
		{Cause: model.BadConfig, Lines: Patterns{
			"invalid config, exiting", "invalid arguments, exiting", "myid file is missing", "no jaas configuration section",
			"has snapshot files. check if datalogdir", "has log files. check if datalogdir",
		}},
	},
	Noise:       Patterns{"server environment:", "unreasonable length", "len error"},
	VagueErrors: Patterns{"exiting jvm with code"},
	Fatal:       Patterns{"severe unrecoverable error", "exiting abnormally"},
	SafePhrases: Phrases{
		"{data|snap} directory {abspath}", "valid snapshots in {abspath}", " {abspath} file is missing", "error processing {abspath}",
		"my id {number} not in the peer list", "unable to load database on disk",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "autopurge.purgeInterval and zkCleanup.sh remove only the snapshots and logs that it no longer needs."},
		{Cause: model.CorruptData, Text: "While the others have a quorum, move version-2 aside and keep myid, and it syncs from the leader."},
		{Cause: model.HeapExhausted, Text: "It keeps all its data in the heap; zkServer.sh takes the size from ZK_SERVER_HEAP."},
	},
}
