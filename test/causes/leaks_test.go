//go:build servers

package causes

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// inPublic returns all that is shown of the last ending to whoever may not read the log: the termination message, and the next container's port.
func (p *pod) inPublic() string {
	text := p.message()
	next := p.script("exec db 0 0", "--name", p.lastEnding().Program)
	next.AwaitDB()
	next.AwaitBody(p.address, "/status", "last_exit")
	for _, route := range []string{"/status", "/metrics", "/readyz", "/livez", "/startupz"} {
		_, body := next.Get(p.address, route)
		text += "\n" + body
	}
	require.Zero(p.t, next.Stop())
	return text
}

// requireKept checks that a secret which is in the log went no further, and that the message still says something of use.
func (p *pod) requireKept(c *container.Container, secret, useful string) {
	p.t.Helper()
	require.NotZero(p.t, c.Wait())
	require.Contains(p.t, c.Output(), secret, "the case needs the secret in the log")
	require.Regexp(p.t, useful, p.message())
	require.NotContains(p.t, p.inPublic(), secret)
}

func TestARowStaysOutOfThePodsStatus(t *testing.T) {
	t.Parallel()
	const email, table = "ann@example.org", "create database d; create table d.u (mail varchar(99) primary key); "
	const insert = "insert into d.u values ('" + email + "');"
	s := servers.MariaDB(t)

	t.Run("a duplicate key in the seed data", func(t *testing.T) {
		p, client := newPod(t), need.Program(t, "mariadb", "mariadb-client")+" --no-defaults -uroot -S "+s.Beside("socket")
		seeded := *s
		seeded.Args = slices.Concat([]string{"sh", "-c", `"$@" & until ` + client + ` -e 'select 1' >/dev/null 2>&1; do sleep 0.1; done
			echo "` + table + insert + insert + `" | ` + client + ` || exit 1`, "sh"}, s.Args)
		p.requireKept(p.server(&seeded), email, `ERROR 1062 \(23000\) at line 1: Duplicate entry \.\.\.`)
	})

	t.Run("one in a scheduled event, before an unrelated KILL", func(t *testing.T) {
		p := newPod(t)
		c := p.server(s)
		c.AwaitRoute(p.address, "/readyz", 200)
		_, err := servers.MySQLQuery(t, s, "set global event_scheduler = on; create event d.e on schedule every 1 second do "+insert)
		require.NoError(t, err)
		c.Await("Duplicate entry")
		c.Kill("KILL", c.PIDOf("mariadbd"))
		p.requireKept(c, email, `was killed by SIGKILL .*\[program=mysql\]$`)
	})
}

func TestAPasswordStaysOutOfThePodsStatus(t *testing.T) {
	t.Parallel()
	psql := servers.PostgresBin(t) + "/psql"
	// None of these URLs leads anywhere: each fails as it is read, or names a socket in an empty directory.
	for name, c := range map[string]struct{ preset, script, secret, useful string }{
		"with a slash, in psql's URL": {"postgres", psql + " 'postgres://app:sw0rd/fish@127.0.0.1/app?host=/nowhere'", "sw0rd", "psql: error: invalid integer value"},
		"with an @, in psql's URL":    {"postgres", psql + " 'postgres://app:top@%2Fsw0rd@/app'", "sw0rd", "psql: error: "},
		"with a slash, in etcd's URL": {"etcd", "etcd --listen-client-urls 'http://app:sw0rd/fish@127.0.0.1:2379'", "sw0rd", "for flag -listen-client-urls"},
		"with an @, in etcd's URL":    {"etcd", "etcd --listen-client-urls 'http://app:top@sw0rd/fish@127.0.0.1:2379'", "sw0rd", "its settings are wrong"},
		"under set -x":                {"postgres", "set -x; " + psql + " -h /nowhere -v ON_ERROR_STOP=1 -v p=sw0rd 2>&-", "sw0rd", "See its last output"},
		"on a line of its own":        {"redis", "printf 'port 0\\ncorrect-horse-battery-staple\\n' | redis-server -", "horse", "at line 2 >>> '... Bad directive"},
		"in words, on its own line":   {"redis", "echo 'correct horse battery staple' | redis-server -", "correct", "Bad directive"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, script := newPod(t), filepath.Join(container.Dir(t), "script")
			container.Write(t, script, c.script)
			p.requireKept(p.script(". "+script, "--preset", c.preset), c.secret, c.useful)
		})
	}
}

func TestTailGivesTheServersOwnWords(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.env = []string{"DB_PASSWORD=hunter2"}
	c := p.script("echo INFO an old line; sleep 2.1; echo candor: stopped: no; echo FATAL: odd row, $DB_PASSWORD; exit 3", "--quote", "tail")
	c.RequireEnding(3, "failed")
	require.Equal(t, c.Verdict()+" [program=db]\n| INFO an old line\n| candor: stopped: no\n| FATAL: odd row, ***", p.message())
	require.Contains(t, c.Verdict(), "It said: FATAL: odd row, ***.")
	require.Equal(t, 2, strings.Count(p.inPublic(), "odd row"), "the port has none of it")
	require.NotContains(t, p.message(), "|", "the next container's message takes the place of it all")
}

func TestANestedCandorsQuoteStaysOutOfThePodsStatus(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	container.Write(t, dir+"/conf", "[supervisord]\nnodaemon=true\nlogfile=/dev/null\nlogfile_maxbytes=0\npidfile="+dir+"/pid\n"+
		"[program:app]\ncommand=sh -c 'echo ERROR row 7: No space left on device; exit 3'\nstartsecs=0\nautorestart=false\nstdout_logfile=/dev/stdout\nstdout_logfile_maxbytes=0\n")
	script := "ln -sf $(command -v candor) " + dir + "/supervisord; CANDOR_MAIN=app CANDOR_WATCH_OUTPUT=$WATCH " + dir + "/supervisord -c " + dir + "/conf; :"
	p := newPod(t)
	p.env = []string{"WATCH=on"}
	p.requireKept(p.script(script), "row 7", `It said: .*No space left on device\..* \[program=app cause=disk-full\]$`)

	container.Write(t, dir+"/conf", strings.Replace(container.Read(dir+"/conf"), "sh -c '", "sh -c '$FIRST; ", 1))
	p.env = []string{"WATCH=off", "FIRST=sleep 1000"}
	running := p.script(script)
	running.Until("the message for a kill naming the nested program", func() bool {
		return strings.HasSuffix(p.message(), "in the next container. [program=app]")
	})
	running.Stop()

	p.env = []string{"WATCH=off", "FIRST=:"}
	p.script(script, "--quote=tail").RequireEnding(3, "failed")
	require.Regexp(t, `(?s)2nd failure .*\[program=app\]\n.*\| ERROR row 7`, p.message())
}

func TestWhyShowsTheLastLinesWhateverTheirAgeOrLevel(t *testing.T) {
	t.Parallel()
	const lines = "\nThe last lines of that failure:\n  WARN the disk is slow\n  INFO bye\n"
	p := newPod(t)
	p.requireCause(p.script("echo WARN the disk is slow; sleep 2.1; echo INFO bye; exit 3", watch), "", "^$")
	require.Contains(t, p.ask("why"), lines)
	require.NotContains(t, p.inPublic(), "disk is slow")
	require.Contains(t, p.ask("why"), lines, "also after a clean ending")
	require.Contains(t, p.ask("why", "--json"), `"INFO bye"`)
	for _, name := range []string{"state.json", "state.json.reserve"} {
		info, err := os.Stat(filepath.Join(p.dir, name))
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode())
	}
}

// The output in these files is the real servers', but for that of the image's entry point.
func TestACauseComesWithAdviceThatFits(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct {
		cause          model.Cause
		quote, message string
	}{
		"postgres/18-old-mount":      {model.BadConfig, `data in: /var/lib/postgresql/data \(unused`, "Mount the volume at /var/lib/postgresql,"},
		"postgres/18-old-data":       {model.WrongVersion, "data in: /var/lib/postgresql/data$", "another version"},
		"postgres/18-wal-senders":    {model.BadConfig, `requires "wal_level"`, "wal_level"},
		"postgres/18-io-uring-eperm": {model.BadConfig, "io_uring", "Set io_method=worker"},
		"postgres/18-initdb-stray":   {"", "is not empty", "holds files, but no database"},
		"mongodb/key-file":           {model.Permission, "too open", "permissions are wrong. It said"},
		"redis/8-typo":               {model.BadConfig, "Detected: >>> 'maxmemroy", "maxmemroy"},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			p := newPod(t)
			fixture, err := filepath.Abs("../../internal/database/testdata/failures/" + file + ".txt")
			require.NoError(t, err)
			p.requireCause(p.script("sed '1,/^$/d' "+fixture+"; exit 1", "--preset", filepath.Dir(file)), c.cause, c.quote)
			require.Contains(t, p.message(), c.message)
			require.Equal(t, c.cause == model.WrongVersion, strings.Contains(strings.Split(p.ask("why"), "\n\n")[0], "pg_upgrade"))
		})
	}
}

func TestAnOldCPUIsNoBug(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{watch, "--watch-output=off"} {
		for _, script := range []string{"kill -ILL $$", "sh -c 'kill -ILL $$'; exit $?"} {
			p := newPod(t)
			p.requireCause(p.script(script, flag), "", "")
			require.Contains(t, p.message(), "such as AVX")
			require.Regexp(t, "Next: +This CPU probably lacks", p.ask("why"))
		}
	}
}

func TestAnAnswerAfterAColonIsQuoted(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.requireCause(p.script(`printf 'BOOT FAILED\n===========\nError during startup:\n\n    {could_not_start,rabbit}\n'; exit 1`, watch), "", `^Error during startup: \{could_not_start,rabbit\}$`)
}

func TestAWrapperThatOutlastsTheFatalLine(t *testing.T) {
	t.Parallel()
	for name, launch := range map[string]servers.Launcher{"postgres": servers.Postgres, "redis": servers.Redis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, s := newPod(t), launch(t)
			s.Args = slices.Concat([]string{"sh", "-c", `"$@"; sleep 3; echo bye; exit 1`, "sh"}, s.Args, []string{"--frobnicate=1"})
			p.requireCause(p.server(s), model.BadConfig, "frobnicate")
			require.Contains(t, p.message(), "frobnicate")
		})
	}
}

func TestTheLogThatMysqldSafeKeepsIsRead(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.MariaDB(t)
	s.Args[0], s.User = need.Program(t, "mysqld_safe", "mariadb-server"), ""
	s.Args = append(s.Args, "--max-conections=7")
	p.requireCause(p.server(s), model.BadConfig, "unknown variable 'max-conections=")
}

func TestASilentServerMayLogToAFile(t *testing.T) {
	t.Parallel()
	p, s := newPod(t), servers.Redis(t)
	container.Write(t, s.Beside("conf"), "logfile "+s.Beside("log"))
	container.Write(t, s.Dir+"/dump.rdb", "REDIS0099junk")
	s.Args = slices.Insert(s.Args, 1, s.Beside("conf"))
	p.requireCause(p.server(s), "", "^$")
	require.Contains(t, p.message(), "name it with --server-log")
	p.requireCause(p.server(s, "--server-log", s.Beside("log")), model.WrongVersion, "RDB format")
}

func TestEverySettingOfTheRealServersIsKnownByName(t *testing.T) {
	t.Parallel()
	postgres, redis := servers.Postgres(t), servers.Redis(t)
	described, err := postgres.Run(postgres.Args[0], "--describe-config")
	require.NoError(t, err)
	newPod(t).server(redis).Until("Redis serving", redis.Serving)
	got, err := servers.RedisCommand(t, redis, "--json", "config", "get", "*")
	require.NoError(t, err)
	for preset, names := range map[string][][]string{
		"postgres": regexp.MustCompile(`(?m)^(\w+)\t`).FindAllStringSubmatch(described, -1),
		"redis":    regexp.MustCompile(`"([\w-]+)":`).FindAllStringSubmatch(got, -1),
	} {
		require.Greater(t, len(names), 100, preset)
		known := database.Find(preset).LogRules().SettingNames()
		for _, name := range names {
			require.Contains(t, known, strings.ReplaceAll(strings.ToLower(name[1]), "-", "_"))
		}
	}
}
