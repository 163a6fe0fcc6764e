package database

var kafka = Database{
	Name:     "kafka",
	Commands: []string{"kafka-server-start.sh"},

	Processes: []string{"kafka.Kafka"},

	Scheme: "kafka",
	Port:   "9092",

	PortSettings: []string{"listeners"},
	// A controller's listener answers while the broker beside it still recovers.
	InternalListener: "CONTROL",

	StopSignal: "TERM",
	OOMCodes:   jvmOutOfMemory,
}
