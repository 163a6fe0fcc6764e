package database

var mysql = Database{
	Name:     "mysql",
	Aliases:  []string{"mariadb"},
	Commands: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"},

	Scheme: "mysql",
	Port:   "3306",

	StopSignal: "TERM",
}
