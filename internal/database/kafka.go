package database

var kafka = Database{
	Name:     "kafka",
	Commands: []string{"kafka-server-start.sh"},

	Processes: []string{"kafka.Kafka"},

	Scheme: "kafka",
	Port:   "9092",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemory,
}
