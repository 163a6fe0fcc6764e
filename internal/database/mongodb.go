package database

var mongodb = Database{
	Name:     "mongodb",
	Aliases:  []string{"mongo"},
	Commands: []string{"mongo", "mongod"},

	Scheme: "mongodb",
	Port:   "27017",

	StopSignal: "TERM",
}
