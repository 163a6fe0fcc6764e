package database

var mongodb = Database{
	Name:     "mongodb",
	Commands: []string{"mongo", "mongod"},

	Scheme: "mongodb",
	Port:   "27017",

	StopSignal: "TERM",
}
