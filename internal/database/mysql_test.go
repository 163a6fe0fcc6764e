package database

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSocketLocksAreFoundWhereverTheSocketIsSet(t *testing.T) {
	files := map[string]string{
		"/etc/my.cnf":                  "[mysqld]\r\n  socket = \"/quoted/s\" # why\r\n#socket=/comment\n!includedir /etc/conf.d\n!include /etc/my.cnf\n",
		"/etc/conf.d/*.cnf":            "loose_mysqlx_socket=/included/x\ndatadir=/data\n",
		"/srv/extra.cnf":               "socket=relative",
		"/home/db/.my.cnf":             "socket=/home/s",
		"/opt/mysql/bin/../etc/my.cnf": "socket=/prefix/s",
	}
	read := func(pattern string) string { return files[pattern] }
	args := []string{"sh", "-c", "mysqld --defaults-extra-file=extra.cnf --socket /word/s --mysqlx-socket=$RUN/x"}
	locks := MySQLSocketLocks("mysql", args, []string{"HOME=/home/db", "PATH=/opt/mysql/bin", "RUN=/run", "MYSQL_UNIX_PORT=/variable/s"}, "/srv", read)
	for _, socket := range []string{"/quoted/s", "/included/x", "/data/relative", "/home/s", "/prefix/s", "/word/s", "/run/x", "/variable/s", "/tmp/mysqlx.sock"} {
		require.Contains(t, locks, socket+".lock")
	}
	require.NotContains(t, locks, "/comment.lock")
	require.Empty(t, MySQLSocketLocks("", args, nil, "", nil), "nothing is read for another program")
}
