package database

import "github.com/candor-init/candor/internal/model"

var kafka = Database{
	Name:         "kafka",
	CommandNames: []string{"kafka-server-start.sh"},

	StartScripts: []string{
		"kafka-server-start.sh", "kafka-server-start", "kafka_run.sh", "start-kafka.sh", "etc/kafka/docker/run", "scripts/kafka/run.sh",
	},

	Processes: []string{"kafka.Kafka"},

	Scheme: "kafka",
	Port:   "9092",

	PortSettings: []string{"listeners"},
	// candor's health check avoids a listener whose name begins with this, as in CONTROLLER://:9093. That port belongs to
	// Kafka's controller, which answers even while the broker in the same process is still recovering.
	InternalListener: "CONTROL",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemoryCode,

	DataMarker: "meta.properties",
	OpenFile:   ".lock",

	Log: &kafkaLog,
}

var kafkaLog = LogRules{
	JVM: true,
	Causes: []CauseRule{
		{Cause: model.Locked, Lines: Patterns{"failed to acquire lock on file .lock"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"unsupportedclassversionerror", "no metadataversion with", "can't load*metadata.version",
		}},
		{Cause: model.CorruptData, Lines: Patterns{"malformed line in checkpoint file", "error while reading the quorum status"}},
		{Cause: model.Permission, Lines: Patterns{"dub path * writable] failed"}},
		{Cause: model.Cluster, Lines: Patterns{
			"inconsistentclusteridexception", "error*timed out waiting for connection to zookeeper", "zookeeperclienttimeoutexception",
			"unable to register with the controller quorum",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"config.configexception", "illegalargumentexception: requirement failed", "invalid cluster.id in",
			"stored node id * doesn't match", "failed to load ssl keystore",
		}},
		{
			Cause: model.BadConfig, Lines: Patterns{"no readable meta.properties"},
			Advice: "Its log directories are not formatted. If this node had data, check log.dirs and the mount. " +
				"For a new one, run kafka-storage.sh format.",
		},
		{
			Cause: model.BadConfig, Lines: Patterns{"is not in the form of topic-partition"},
			Advice: "A log directory holds one that is not Kafka's, such as the volume's lost+found. " +
				"Point log.dirs at a subdirectory, or move that one away.",
		},
	},
	Fatal: Patterns{
		"fatal error during", "got exception while starting", "exiting kafka due to", "encountered fatal fault", "shutdown broker because",
	},
	Recovered: Patterns{"kafka server started"},
	SafePhrases: Phrases{
		"configexception", " for configuration {name}: ", `missing required configuration "{name}"`,
		"{advertised.listeners|inter.broker.listener.name|listener.security.protocol.map|controller.listener.names|" +
			"controller.quorum.voters|process.roles|zookeeper.connect|node.id|broker.id}",
		"found directory {abspath}", "on file .lock in {abspath}", "checkpoint file [{abspath}]", "ssl keystore {abspath}",
		"cluster.id in: {abspath}", "dub path {abspath} writable", "doesn't match stored clusterid",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Once it runs, lower the topics' retention."},
		{Cause: model.HeapExhausted, Text: "Its scripts take the size from KAFKA_HEAP_OPTS."},
	},
}
