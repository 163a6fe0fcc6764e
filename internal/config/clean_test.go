package config

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// eachWay resolves one setting as a flag, a variable and a YAML key, on top of some other flags.
func eachWay(name, value, others string, each func(*model.Config, error)) {
	rest := strings.Fields(others + " -- db")
	each(FromArguments(append([]string{"--" + name + "=" + value}, rest...), nil))
	each(FromArguments(rest, []string{Find(name).Variable() + "=" + value}))
	each(resolve(others+" -- db", name+": '"+strings.ReplaceAll(value, "'", "''")+"'"))
}

// behaviour leaves out what only tells people how a config was written.
func behaviour(c *model.Config) *model.Config {
	c.Effective, c.Programs[0].Effective = nil, nil
	return c
}

func TestAValueAsTypedGivesTheSameAsACleanOne(t *testing.T) {
	for _, test := range []struct {
		name, clean, others string
		typed               []string
	}{
		{"preset", "postgres", "", []string{"postgresql", "PostgreSQL", "pg", `"postgres"`, "postgres\u00a0", "“postgres”"}},
		{"preset", "mysql", "", []string{"mariadb", "MariaDB"}},
		{"preset", "redis", "", []string{"valkey"}},
		{"preset", "mongodb", "", []string{"mongo"}},
		{"preset", "scylla", "", []string{"scylladb"}},
		{"preset", "", "", []string{`""`, " "}},
		{"preset", "none", "", []string{"None", "off", "false"}},
		{"ready", "postgres://app@db/shop", "", []string{"postgresql://app@db/shop", "'PostgreSQL://app@db/shop'"}},
		{"ready", "redis://:Pa$s@db", "", []string{"valkey://:Pa$s@db"}},
		{"ready", "cql://db", "", []string{"cassandra://db", "scylladb://db"}},
		{"ready", "exec:ping -q", "", []string{"EXEC: ping -q", `"exec:ping -q"`}},
		{"ready", "none", "--preset redis", []string{"None", "off", "false"}},
		{"ready", "exec:'ping' 'a b'", "", []string{`exec:["ping", "a b"]`, `exec:["CMD", "ping", "a b"]`}},
		{"ready", "exec:ping || exit 1", "", []string{`exec:["CMD-SHELL", "ping || exit 1"]`}},
		{"pre-stop", "nodetool drain", "", []string{`["nodetool", "drain"]`}},
		{"live", "postgres://127.0.0.1:5432", "--preset postgres", []string{"postgresql://127.0.0.1:5432"}},
		{"listen", ":9770", "", []string{"9770", ` "9770" `, "*:9770", "9770/tcp"}},
		{"listen", "", "", []string{"off", "None"}},
		{"db-address", ":5433", "--preset postgres", []string{"5433"}},
		{"db-address", "", "--preset postgres", []string{"off"}},
		{"restart", "on-failure", "", []string{"OnFailure", "on_failure", "ON-FAILURE"}},
		{"restart", "never", "", []string{"no", `"no"`, "Never", "false"}},
		{"restart", "always", "", []string{"Always", "unless-stopped"}},
		{"stop-timeout", "30s", "", []string{" 30s ", "30", "30S", "30 s", "30sec", "30 seconds", "0.5min", "'30s'", "30s\r"}},
		{"stop-timeout", "", "", []string{"None", "off", "infinity"}},
		{"restart-window", "48h", "", []string{"2d", "48 hours", "47H60M"}},
		{"ok-codes", "0,143", "", []string{"0 143", "0, 143,", "[0, 143]", `["0","143"]`, "[0 143]"}},
		{"stop-signal", "TERM,30s,INT", "", []string{"SIGTERM 30s SIGINT", "term, 30 s, int"}},
		{"signal-map", "HUP=none", "", []string{"HUP = none"}},
		{"signal-group", "true", "", []string{`"True"`}},
		{"pre-stop", "none", "--preset scylla", []string{"None", `"none"`, "off"}},
		{"state-dir", "off", "", []string{"Off", "OFF", "none", "false", "disabled"}},
		{"termination-log", "off", "", []string{"Off"}},
		{"data-dir", "", "", []string{"off", "None"}},
		{"require-file", "base/PG_VERSION", "--data-dir /data/", []string{"/data/base/PG_VERSION", "/data//base/PG_VERSION"}},
		{"data-dir", "/data", "", []string{" /data ", "/data/"}},
	} {
		want, err := FromArguments(append([]string{"--" + test.name + "=" + test.clean}, strings.Fields(test.others+" -- db")...), nil)
		require.NoError(t, err)
		require.Empty(t, want.Warnings)
		for _, typed := range test.typed {
			eachWay(test.name, typed, test.others, func(got *model.Config, err error) {
				require.NoError(t, err, "%s %q", test.name, typed)
				require.Equal(t, behaviour(want), behaviour(got), "%s %q", test.name, typed)
			})
		}
	}
}

func TestOffUndoesAWeakerSource(t *testing.T) {
	c, err := resolve("--listen off --data-dir off --state-dir Off --preset none -- db", "",
		"CANDOR_LISTEN=:9770", "CANDOR_DATA_DIR=/data", "CANDOR_STATE_DIR=/state", "CANDOR_PRESET=redis")
	require.NoError(t, err)
	require.Empty(t, c.Listen+c.Programs[0].Data.Dir+c.Programs[0].Preset)
	require.Empty(t, c.Programs[0].Checks)
	require.Equal(t, model.Off, c.StateDir)
}

func TestEachNameOfADatabaseIsItsOwn(t *testing.T) {
	for _, db := range database.All {
		for _, alias := range append([]string{db.Name}, db.Aliases...) {
			c, err := resolve("--preset "+alias+" -- db", "")
			require.NoError(t, err)
			require.Equal(t, db.Name, c.Programs[0].Preset)
			require.Empty(t, c.Warnings)
		}
	}
}

func TestASlipInAValueIsNamed(t *testing.T) {
	for _, test := range []struct{ name, value, warning, problem string }{
		{name: "data-dir", value: `"/data"`, warning: "quotes left in"},
		{name: "pid-file", value: "'/run/db.pid'", warning: "quotes left in"},
		{name: "data-dir", value: "$PGDATA", warning: "nothing has expanded"},
		{name: "data-dir", value: "/var/lib/db-${VERSION}", warning: "nothing has expanded"},
		{name: "pid-file", value: "$(PGDATA)/postmaster.pid", warning: "nothing has expanded"},
		{name: "state-dir", value: "~/state", warning: "nothing has expanded"},
		{name: "chdir", value: "{{ .Values.dir }}", warning: "nothing has expanded"},
		{name: "ready", value: "redis://:$hunter2@db", warning: "nothing has expanded"},
		{name: "pre-stop", value: "drain\u00a0hunter2", warning: "no-break space"},
		{name: "data-dir", value: "/data # the volume", warning: "end in a comment"},
		{name: "data-dir", value: "pgdata:/data", warning: "SOURCE:TARGET"},
		{name: "data-dir", value: "<no value>", warning: "a value that is not set"},
		{name: "state-dir", value: "null", warning: "a value that is not set"},
		{name: "state-dir", value: "true", warning: "not as a switch"},
		{name: "pre-stop", value: `"drain -p hunter2"`, warning: "one word because of its quotes"},
		{name: "live", value: `exec:'ping -a hunter2'`, warning: "one word because of its quotes"},
		{name: "ok-codes", value: "143", warning: "exit code 0 is a failure"},
		{name: "ok-codes", value: "1-5,TERM", warning: "exit code 0 is a failure"},
		{name: "stop-timeout", value: "${GRACE}", problem: "nothing has expanded"},
		{name: "listen", value: ":$PORT", problem: "nothing has expanded"},
		{name: "restart", value: "on-failure:5", problem: "--max-restarts 5"},
		{name: "preset", value: "postgres:16", problem: "did you mean postgres?"},
		{name: "preset", value: "casandra", problem: "did you mean cassandra?"},
		{name: "backoff", value: "1 30s", problem: "not a duration"},
		{name: "backoff", value: "1,5s", problem: "not a duration"},
		{name: "backoff", value: "days", problem: "not a duration"},
		{name: "backoff", value: "999999d", problem: "not a duration"},
		{name: "ready", value: "rediss://:hunter2@db", problem: "unknown kind of check"},
	} {
		eachWay(test.name, test.value, "", func(c *model.Config, err error) {
			if test.problem != "" {
				require.ErrorContains(t, err, test.problem, test.value)
				require.NotContains(t, err.Error(), "hunter2")
				return
			}
			require.NoError(t, err)
			require.Len(t, c.Warnings, 1, test.value)
			require.Contains(t, c.Warnings[0], test.warning)
			require.NotContains(t, c.Warnings[0], "hunter2")
		})
	}
}

func TestWhatOnlyLooksLikeASlipGetsNoWarning(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/my hook", nil, 0o700))
	require.NoError(t, os.Symlink(dir, dir+"/link"))
	for _, args := range [][]string{
		{"--pre-stop", `"` + dir + `/my hook"`, "--", "db"},
		{"--pre-stop", `"pg_ctl" stop -D "$PGDATA"`, "--", "db"},
		{"--ready", "exec:test -e $PGDATA/ready", "--", "db"},
		{"--data-dir", "/mnt/c$/o'brien", "--state-dir", "./off", "--", "db"},
		{"--ok-codes", "0-2", "--backoff", "1", "--backoff", "2", "--", "db"},
		{"--", "envsubst", "$PGDATA"},
		{"--preset", "redis", "--", "sh", "-ec", "$PGDATA/start"},
		{"--", "mysqld", "--password", "$ecret"},
		{"--preset", "postgres", "--data-dir", dir, "--", "db"},
		{"--preset", "postgres", "--data-dir", dir + "/link/data", "--", "db"},
		{"--preset", "postgres", "--data-dir", "/data", "--", "db", "-D", "/data"},
		{"--preset", "postgres", "--data-dir", "/data", "--", "db", "-D", "/etc/postgresql/15/main"},
		{"--ready", "tcp://db:1", "--live", "tcp://db:1", "--on-unhealthy", "exit", "--", "db"},
		{"--state-dir", "/state", "--", "db"}, // it beats the variable
	} {
		environ := []string{"PGDATA=" + dir + "/data", "CANDOR_VERSION=1.2", "CANDOR_TEST_FULL=1", "CANDOR_LIVE_SERVICE_HOST=db", "CANDOR_LIVE_PORT=tcp://db:1"}
		if args[0] == "--state-dir" {
			environ = append(environ, "CANDOR_STATE_DIR=$STATE")
		}
		c, err := FromArguments(args, environ)
		require.NoError(t, err, args)
		require.Empty(t, c.Warnings, args)
	}
}

func TestASlipInACommandLineIsNamed(t *testing.T) {
	for _, test := range []struct {
		args []string
		says string
	}{
		{[]string{"--preset postgres", "--", "db"}, "--preset and what follows it came as one argument"},
		{[]string{"--pre-stop drain hunter2=1", "--", "db"}, "--pre-stop and what follows it came as one argument"},
		{[]string{"--signal-group", "-- db hunter2"}, "-- and what follows it came as one argument"},
		{[]string{"–preset", "redis", "--", "db"}, "typographic dash"},
		{[]string{"--signal-group", "false", "--", "db"}, "write --signal-group=false"},
		{[]string{"--workdir", "/", "--", "db"}, "did you mean --chdir?"},
		{[]string{"--stopTimeout=5", "--", "db"}, "did you mean --stop-timeout?"},
		{[]string{"--ok-codes", "0", "--ok-codes", "0,2", "--", "db"}, "only the last one counts"},
		{[]string{"--", "db\u00a0hunter2"}, "no-break space"},
		{[]string{"--", `"db"`}, "has its quotes left in"},
		{[]string{"--", "postgres", "hunter2", "-D", "$PGDATA"}, "gets the text $PGDATA"},
		{[]string{"--preset", "redis", "--", "db", "--dir=${PGDATA}/hunter2"}, "gets the text $PGDATA"},
		{[]string{"--preset", "postgres", "--data-dir", "/srv/pq", "--", "db"}, "seems to keep its data in /srv/pg, and data-dir guards /srv/pq"},
		{[]string{"--live", "tcp://db:1", "--on-unhealthy", "exit", "--", "db"}, "if it is slow to start"},
	} {
		c, err := FromArguments(test.args, []string{"PGDATA=/srv/pg"})
		var said string
		if err != nil {
			said = err.Error()
		} else {
			said = strings.Join(c.Warnings, "\n")
		}
		require.Contains(t, said, test.says)
		require.NotContains(t, said, "hunter2")
	}
}

func TestAVariableThatWasMeantForASettingIsNamed(t *testing.T) {
	for entry, meant := range map[string]string{
		"CANDOR_RESTART_POLICY=always": "CANDOR_RESTART", "CANDOR_DATA_DIRECTORY=/d": "CANDOR_DATA_DIR", "CANDOR_PIDFILE=/p": "CANDOR_PID_FILE",
		"CANDOR_STOP_GRACE_PERIOD=5": "CANDOR_STOP_TIMEOUT", "CANDOR_PORT=9770": "CANDOR_LISTEN", "CANDOR_CONFIG_FILE=c.yaml": "CANDOR_CONFIG",
		"candor_preset=redis": "CANDOR_PRESET", "CANDOR_LOG-LEVEL=debug": "CANDOR_LOG_LEVEL", "CANDOR_PRESET = redis": "CANDOR_PRESET",
	} {
		c, err := resolve("-- db", "", entry)
		require.NoError(t, err)
		require.Len(t, c.Warnings, 1, entry)
		require.Contains(t, c.Warnings[0], "did you mean "+meant+"?")
	}
}

func TestAKeyFromComposeIsTranslated(t *testing.T) {
	for file, meant := range map[string]string{
		"services: {}": "programs", "programs: {a: {depends_on: b}}": "after", "programs: {a: {environment: {}}}": "env",
		"programs: {a: {workingDir: /}}": "chdir", "terminationGracePeriodSeconds: 5": "stop-timeout", "stop_signal: INT": "stop-signal",
	} {
		_, err := resolve("", file)
		require.ErrorContains(t, err, "did you mean "+meant+"?")
	}
}

func TestASpaceThatCannotBeSeenIsNamed(t *testing.T) {
	for file, says := range map[string]string{
		"listen:\u00a09770\nbackoff: 1":             "line 1 has a no-break space",
		"programs:\n  a:\n\u00a0\u00a0  command: a": "line 3 has a no-break space",
		"programs:\n  a:\n\tcommand: a":             "line 3 is indented with a tab",
	} {
		_, err := resolve("", file)
		require.ErrorContains(t, err, says)
	}
}

func TestASharedSlipIsNamedOnce(t *testing.T) {
	c, err := resolve("--chdir $HOME", "programs: {a: {command: a, main: true}, b: {command: b}}")
	require.NoError(t, err)
	require.Len(t, c.Warnings, 1)
}

func TestAPresetsRestartOnExitZeroYieldsToTheUser(t *testing.T) {
	for flags, want := range map[string]bool{
		"": true, "--restart on-failure": true, "--on-exit-zero pass": true,
		"--restart never": false, "--on-exit-zero fail": false, "--ready none": false,
	} {
		c, err := resolve("--preset foundationdb "+flags+" -- db", "")
		require.NoError(t, err)
		require.Equal(t, want, c.Programs[0].Restart.AfterCleanExit, flags)
	}
}

func FuzzArgumentsAndVariables(f *testing.F) {
	f.Add("--preset postgres\x00--\x00db", "CANDOR_RESTART_POLICY=no")
	f.Add("--data-dir\x00“$X”\x00--backoff=5 min\x00--\x00db\x00-D\x00${X}", "candor_ok_codes=[0 1]\x00X=1")
	f.Fuzz(func(t *testing.T, args, environ string) {
		source, _, err := ParseArguments(strings.Split(args, "\x00"), strings.Split(environ, "\x00"))
		if err != nil {
			return
		}
		if c, err := Resolve(source); err == nil {
			for _, p := range c.Programs {
				require.Positive(t, p.CheckInterval)
				require.False(t, p.Restart.Backoff < 0)
			}
		}
	})
}

func TestEnvMayBeAListAsInCompose(t *testing.T) {
	c, err := resolve("", "programs:\n  a:\n    command: db\n    env:\n      - A=b=c\n      - D=\n")
	require.NoError(t, err)
	require.Equal(t, []string{"A=b=c", "D="}, c.Programs[0].Env)
	for _, item := range []string{"A", "=b", "{name: A, value: b}"} {
		_, err = resolve("", "programs:\n  a: {command: db, env: ["+item+"]}\n")
		require.ErrorContains(t, err, "a list of NAME=value")
	}
}
