package database

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPostgresDirs(t *testing.T) {
	for _, args := range [][]string{
		{"postgres", "-D", "/data"},
		{"postgres", "-D/data"},
		{"pg_ctl", "--pgdata=/data"},
		{"pg_ctl", "--pgdata", "/data"},
		{"postgres", "--data-directory=/data"},
		{"postgres", "-c", "data_directory=/data"},
		{"sh", "-c", `exec postgres -D "/data";`},
		{"sh", "-c", "postgres\t-D\t/data\n"},
	} {
		require.Equal(t, []string{"/data"}, postgresDataDirs(args, nil), "%q", args)
	}
	require.Contains(t, postgresDataDirs([]string{"postgres", "-D", "/my data"}, nil), "/my data")
	require.Equal(t, []string{"/flag", "/variable"}, postgresDataDirs([]string{"postgres", "-D/flag"}, []string{"PGDATA=/variable"}))
	require.Empty(t, postgresDataDirs([]string{"java", "-Dkey=value", "-D"}, []string{"PGDATA="}))
	require.Empty(t, postgresDataDirs([]string{"sh", "-c", `postgres -D ""`}, nil))
}

func FuzzPostgresDirs(f *testing.F) {
	f.Add("sh\x00-c\x00postgres -D '/data' -c data_directory=/other")
	f.Fuzz(func(t *testing.T, line string) {
		for _, dir := range postgresDataDirs(strings.Split(line, "\x00"), nil) {
			require.NotEmpty(t, dir)
			require.Contains(t, line, dir)
		}
	})
}

func TestPostgresLocks(t *testing.T) {
	locks := Locks([]string{"postgres", "-D", "data"}, []string{"PGDATA=/variable"}, "/guarded")
	var paths []string
	for _, lock := range locks {
		paths = append(paths, lock.Path)
		require.Equal(t, "PG_GRANDPARENT_PID=7", lock.Disregard(7))
	}
	require.Equal(t, []string{"data/postmaster.pid", "/variable/postmaster.pid", "/guarded/postmaster.pid"}, paths)
	require.Empty(t, Locks([]string{"redis-server"}, nil, ""))
}
