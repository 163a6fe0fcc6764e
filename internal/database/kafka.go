package database

import "github.com/candor-init/candor/internal/cause"

var kafka = Database{
	Name:     "kafka",
	Commands: []string{"kafka-server-start.sh"},

	Launchers: []string{"kafka-server-start.sh", "kafka-server-start", "kafka_run.sh", "start-kafka.sh", "etc/kafka/docker/run", "scripts/kafka/run.sh"},

	Processes: []string{"kafka.Kafka"},

	Scheme: "kafka",
	Port:   "9092",

	PortSettings: []string{"listeners"},
	// A controller's listener answers while the broker beside it still recovers.
	InternalListener: "CONTROL",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemory,

	Marker:   "meta.properties",
	OpenFile: ".lock",

	Output: &kafkaOutput,
}

var kafkaOutput = cause.Signs{
	JVM: true,
	Causes: []cause.Sign{
		{Cause: cause.Locked, Lines: cause.Patterns{"failed to acquire lock on file .lock"}},
		{Cause: cause.WrongVersion, Lines: cause.Patterns{"unsupportedclassversionerror", "no metadataversion with", "can't load*metadata.version"}},
		{Cause: cause.CorruptData, Lines: cause.Patterns{"malformed line in checkpoint file", "error while reading the quorum status"}},
		{Cause: cause.BadConfig, Lines: cause.Patterns{
			"config.configexception", "illegalargumentexception: requirement failed", "inconsistentclusteridexception", "invalid cluster.id in",
			"stored node id * doesn't match", "no readable meta.properties", "failed to load ssl keystore", "is not in the form of topic-partition",
		}},
	},
	Dying:     cause.Patterns{"fatal error during", "got exception while starting", "exiting kafka due to", "encountered fatal fault", "shutdown broker because"},
	Recovered: cause.Patterns{"kafka server started"},
	Advice: []cause.Advice{
		{Cause: cause.DiskFull, Text: "Once it runs, lower the topics' retention."},
		{Cause: cause.HeapExhausted, Text: "Its scripts take the size from KAFKA_HEAP_OPTS."},
	},
}
