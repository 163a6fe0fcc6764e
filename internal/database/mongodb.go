package database

import "slices"

var mongodb = Database{
	Name:     "mongodb",
	Aliases:  []string{"mongo"},
	Commands: []string{"mongo", "mongod"},

	Processes:   []string{"mongod"},
	ToolOptions: []string{"--version", "--help", "--sysinfo", "--shutdown", "--repair", "--outputConfig"},

	Scheme: "mongodb",
	Port:   "27017",

	PortSettings: []string{"port"},
	MayTryPorts:  true,

	StopSignal: "TERM",

	DataDirs:     mongodbDataDirs,
	ImageDataDir: "/data/db",
	Setup: &Setup{
		Marker:            "WiredTiger",
		ServerCreatesData: true,
		Clients:           []string{"mongosh", "mongo", "mongorestore", "mongoimport"},
		TemporaryArgs:     []string{"docker-entrypoint-temp-mongod.pid"},
	},
}

func mongodbDataDirs(args, environ []string) []string {
	dirs := append(optionValues(args, "--dbpath"), variableValues(environ, "MONGODB_DATA_DIR")...)
	if slices.Contains(args, "--configsvr") {
		dirs = append(dirs, "/data/configdb")
	}
	return dirs
}
