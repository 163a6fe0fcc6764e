package database

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClickHousesErrorLog(t *testing.T) {
	for config, want := range map[string]string{
		"<logger><errorlog>/a.log</errorlog></logger>":                          "/a.log",
		"<errorlog>\r\n\t/a.log\r\n</errorlog><!--\n<errorlog>/b</errorlog>-->": "/a.log",
		"<errorlog>/a.log</errorlog>\nlogger:\n  errorlog: '/b.log'\r\n":        "/b.log",
		"logger:\n  # errorlog: /a.log\n<errorlog remove=\"1\"/>":               "",
	} {
		require.Equal(t, want, clickhouseErrorLog(config), config)
	}
}

func TestDataDir(t *testing.T) {
	for _, c := range []struct {
		preset   string
		args     []string
		variable string
		guarded  string
		want     string
	}{
		{"postgres", []string{"entry.sh", "postgres", "-D", "/flag"}, "PGDATA=/variable", "/guarded", "/flag"},
		{"postgres", []string{"entry.sh", "postgres"}, "PGDATA=/variable", "/guarded", "/variable"},
		{"postgres", []string{"entry.sh", "postgres"}, "", "/guarded", "/guarded"},
		{"postgres", []string{"entry.sh", "postgres"}, "", "", "/var/lib/postgresql/data"},
		{"postgres", []string{"sh", "-c", `postgres -D "${VOLUME}/data"`}, "VOLUME=/volume", "", "/volume/data"},
		{"postgres", []string{"sh", "-c", `own=/x; postgres -D $own/data`}, "PGDATA=/variable", "", "/variable"},
		{"mysql", []string{"mysqld", "--datadir=/my data"}, "", "", "/my data"},
		{"mysql", []string{"sh", "-c", "mariadbd --datadir '/flag';"}, "", "", "/flag"},
		{"mysql", []string{"run.sh"}, "MYSQL_DATA_DIR=/variable", "", "/variable"},
		{"mysql", []string{"mysqld", "--datadir"}, "", "", "/var/lib/mysql"},
		{"mongodb", []string{"mongod", "--configsvr", "--dbpath", "/flag"}, "", "", "/flag"},
		{"mongodb", []string{"mongod", "--configsvr"}, "", "", "/data/configdb"},
		{"mongodb", []string{"mongod"}, "", "", "/data/db"},
		{"kafka", []string{"kafka"}, "", "", ""},
		{"", []string{"postgres", "-D", "/flag"}, "", "/guarded", "/guarded"},
	} {
		require.Equal(t, c.want, Find(c.preset).DataDir(c.args, []string{c.variable}, c.guarded), "%+v", c)
	}
}

func FuzzOptionValues(f *testing.F) {
	f.Add("sh\x00-c\x00mysqld --datadir '/data' --datadir=/other")
	f.Fuzz(func(t *testing.T, line string) {
		for _, value := range optionValues(strings.Split(line, "\x00"), "--datadir") {
			require.NotEmpty(t, value)
			require.Contains(t, line, value)
		}
	})
}
