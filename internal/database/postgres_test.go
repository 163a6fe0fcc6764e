package database

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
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
	locks := PostgresLocks([]string{"postgres", "-D", "data"}, []string{"PGDATA=/variable"}, "/guarded")
	var paths []string
	for _, lock := range locks {
		paths = append(paths, lock.Path)
		require.Equal(t, "PG_GRANDPARENT_PID=7", lock.OverrideVariable(7))
	}
	require.Equal(t, []string{"data/postmaster.pid", "/variable/postmaster.pid", "/guarded/postmaster.pid"}, paths)
	require.Empty(t, PostgresLocks([]string{"redis-server"}, nil, ""))
}

func TestEveryFormOfPostgresLogIsReadAlike(t *testing.T) {
	for name, form := range map[string]struct{ line, quote string }{
		"verbose": {`2026-01-02 03:04:05.678 UTC [52] LEVEL:  53100: TEXT`, `"`},
		"csvlog": {`2026-01-02 03:04:05.678 UTC,"app","app",52,"127.0.0.1:50212",6b2f8367.34,1,"INSERT",2026-01-02 03:04:05 UTC,3/2,725,` +
			`LEVEL,53100,"TEXT",,,,,,"insert into t values ('hunter2')",,,"psql","client backend",,0`, `""`},
		"jsonlog": {`{"timestamp":"2026-01-02 03:04:05.678 UTC","user":"app","dbname":"app","pid":52,"session_id":"6b2f8367.34","line_num":1,"txid":725,` +
			`"error_severity":"LEVEL","state_code":"53100","message":"TEXT","statement":"insert into t values ('hunter2')"}`, `\"`},
	} {
		read := func(level, text string) Finding {
			line := strings.NewReplacer("LEVEL", level, "TEXT", strings.ReplaceAll(text, `"`, form.quote)).Replace(form.line)
			return failure{db: &postgres}.read(line)
		}
		const full = `could not write to file "pg_wal/xlogtemp.52": No space left on device`
		require.Equal(t, Finding{Cause: model.DiskFull, Line: "PANIC:  " + full}, read("PANIC", full), name)
		require.Zero(t, read("ERROR", full), name)
		require.Zero(t, read("ERROR", "a client's words, PANIC:  53100: "+full), name)
		require.Zero(t, read("FATAL", `role "No space left on device" does not exist`), name)
	}
}
