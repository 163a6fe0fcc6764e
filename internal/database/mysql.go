package database

// mysql is also MariaDB.
var mysql = Database{
	Name:     "mysql",
	Commands: []string{"mysqld", "mysqld_safe", "mariadb", "mariadbd", "mariadbd-safe"},

	Scheme: "mysql",
	Port:   "3306",

	StopSignal: "TERM",
}
