package database

var mysql = Database{
	Name:     "mysql",
	Aliases:  []string{"mariadb"},
	Commands: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"},

	Processes:   []string{"mysqld", "mariadbd"},
	ToolOptions: []string{"--version", "-V", "--help", "--print-defaults", "--bootstrap", "--initialize", "--initialize-insecure", "--validate-config", "--wsrep-recover", "--wsrep_recover"},

	Scheme: "mysql",
	Port:   "3306",

	PortSettings: []string{"port", "MYSQL_TCP_PORT"},
	MayTryPorts:  true,
	// Galera, whose state transfer a stray connection breaks; the X protocol, group replication and administration.
	PeerPorts: []uint16{4444, 4567, 4568, 33060, 33061, 33062},

	StopSignal: "TERM",

	DataDirs:     mysqlDataDirs,
	ImageDataDir: "/var/lib/mysql",
	Setup: &Setup{
		Marker:        "mysql",
		Tools:         []string{"mariadb-install-db", "mysql_install_db"},
		ToolOptions:   []string{"--initialize", "--initialize-insecure", "--bootstrap"},
		Clients:       []string{"mysql", "mariadb", "mysqlimport", "mariadb-import", "mysqlsh"},
		TemporaryArgs: []string{"--skip-networking", "--default-time-zone=SYSTEM"},
	},
}

func mysqlDataDirs(args, environ []string) []string {
	return append(optionValues(args, "--datadir"), variableValues(environ, "MARIADB_DATA_DIR", "MYSQL_DATA_DIR", "MYSQL_DATADIR")...)
}
