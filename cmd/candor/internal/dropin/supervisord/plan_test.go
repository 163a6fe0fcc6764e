package supervisord

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
)

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func plan(t *testing.T, text string, environ ...string) *Plan {
	p, err := Load(save(t, "[supervisord]\n"+text), config.Source{Environ: environ})
	require.NoError(t, err)
	return p
}

func TestWhoIsMain(t *testing.T) {
	const (
		web       = "[program:web]\ncommand=nginx\n"
		byName    = "[program:Scylla]\ncommand=/start.sh\n"
		byCommand = "[program:cache]\ncommand=/usr/bin/redis-server\n"
		zookeeper = "[program:zookeeper]\ncommand=/start.sh\n"
		broker    = "[program:broker]\ncommand=bash -c 'sleep 3; exec /opt/bin/kafka-server-start server.properties'\n"
		several   = "[program:fdb]\ncommand=fdbserver\nnumprocs=2\nprocess_name=%(process_num)d\n"
	)
	for _, test := range []struct{ name, text, variable, want string }{
		{"the only one", web, "", "web"},
		{"a pool of workers", web + "numprocs=2\nprocess_name=%(process_num)d\n", "", ""},
		{"by name", web + byName, "", "Scylla"},
		{"by command", web + byCommand, "", "cache"},
		{"every process of the program", web + several, "", "fdb:0 fdb:1"},
		{"two databases", byName + byCommand, "", ""},
		{"a queue", web + "[program:mq]\ncommand=rabbitmq-server\n", "", "mq"},
		{"a queue beside a database", byName + "[program:mq]\ncommand=rabbitmq-server\n", "", "Scylla"},
		{"a worker named after its queue", web + "[program:rabbitmq]\ncommand=php consume.php\n", "", ""},
		{"no database", web + "[program:cron]\ncommand=cron\n", "", ""},
		{"named", web + byName + byCommand, "CANDOR_MAIN=web, cache", "cache web"},
		{"a named process", web + several, "CANDOR_MAIN=fdb:1", "fdb:1"},
		{"a named group", web + byName + "[group:g]\nprograms=web\n", "CANDOR_MAIN=g:*", "g:web"},
		{"none", byName, "CANDOR_MAIN=None", ""},
		{"a program called none", web + "[program:none]\ncommand=x\n", "CANDOR_MAIN=none", "none"},
		{"a database that is not started", web + byCommand + "autostart=false\n", "", ""},
		{"the only one is not started", web + "autostart=false\n", "", ""},
		{"the only database that is started", byName + byCommand + "autostart=false\n", "", "Scylla"},
		{"a database named though not started", web + byCommand + "autostart=false\n", "CANDOR_MAIN=cache", "cache"},
		{"a listener is no other program", web + "[eventlistener:redis]\ncommand=x\nevents=TICK\n", "", "web"},
		{"Kafka and ZooKeeper by name", web + zookeeper + "[program:kafka]\ncommand=/start.sh\n", "", "kafka zookeeper"},
		{"Kafka behind a shell", web + zookeeper + broker, "", "broker zookeeper"},
		{"both behind a shell", broker + "[program:zk]\ncommand=sh -c 'bin/zkServer.sh start-foreground'\n", "", "broker zk"},
		{"Kafka, ZooKeeper and another database", zookeeper + broker + byCommand, "", ""},
		{"named with the quotes left in", web + byName, `CANDOR_MAIN="web"`, "web"},
		{"off", byName, "CANDOR_MAIN=off", ""},
		{"a client beside its server", "[program:db]\ncommand=mysqld\n[program:seed]\ncommand=mysql -e 'source seed.sql'\n", "", "db"},
		{"a client alone", web + "[program:seed]\ncommand=/usr/bin/mongo seed.js\n", "", ""},
		{"an init script", web + "[program:mysql]\ncommand=/etc/init.d/mysql start\n", "", ""},
		{"only a service", "[program:db]\ncommand=service postgresql start\n", "", ""},
		{"pg_ctl through su", "[program:postgres]\ncommand=su postgres -c 'sleep 1; pg_ctl -D /data start'\n", "", ""},
		{"a launcher with a pid file", "[program:postgres]\ncommand=pg_ctl start\n", "CANDOR_PID_FILE=/data/pid", "postgres"},
		{"a launcher that stays", "[program:postgres]\ncommand=pg_ctlcluster --foreground 15 main start\n", "", "postgres"},
		{"a script that stays", "[program:postgres]\ncommand=sh -c 'service postgresql start && tail -f log'\n", "", "postgres"},
		{"told to fork", web + "[program:cache]\ncommand=redis-server --daemonize yes\n", "", ""},
		{"told not to fork", web + "[program:cache]\ncommand=redis-server --daemonize no\n", "", "cache"},
		{"a launcher with its output redirected", "[program:postgres]\ncommand=sh -c 'pg_ctl start >log 2>&1'\n", "", ""},
		{"a server with its output redirected", "[program:redis]\ncommand=sh -c 'redis-server &>log'\n", "", "redis"},
		{"put in the background by a shell", "[program:redis]\ncommand=sh -c 'redis-server &'\n", "", ""},
		{"an & with no shell", "[program:db]\ncommand=mysqld_safe &\n", "", "db"},
		{"a service that is restarted", "[program:mysql]\ncommand=service mysql restart\n", "", ""},
		{"MySQL's own start script", "[program:mysql]\ncommand=support-files/mysql.server start\n", "", ""},
		{"MySQL's short option", "[program:db]\ncommand=mysqld -D\n", "", ""},
		{"Postgres's option of that name", "[program:db]\ncommand=postgres -D /data\n", "", "db"},
		{"Kafka as a daemon", "[program:db]\ncommand=kafka-server-start.sh -daemon server.properties\n", "", ""},
		{"Cassandra, which forks by default", "[program:db]\ncommand=bin/cassandra -R\n", "", ""},
		{"Cassandra in the foreground", "[program:db]\ncommand=bin/cassandra -R -f\n", "", "db"},
		{"a server run for its set-up", "[program:db]\ncommand=/start.sh\n[program:init]\ncommand=mysqld --initialize-insecure\n", "", ""},
		{"strict", byName, "CANDOR_STRICT_COMPAT=1", ""},
	} {
		var main []string
		for _, p := range plan(t, test.text, test.variable).Config.Programs {
			if p.Main {
				main = append(main, p.Name)
			}
		}
		require.Equal(t, test.want, strings.Join(main, " "), test.name)
	}
}

func TestAServerWhoseOwnFileSaysToForkIsNotMain(t *testing.T) {
	for _, test := range []struct {
		command, file string
		main          bool
	}{
		{"redis-server db.conf", "port 0\r\ndaemonize yes\r\n", false},
		{"redis-server db.conf", "# daemonize yes\n", true},
		{"redis-server db.conf", "daemonize yes\ndaemonize no\n", true},
		{"redis-server db.conf --daemonize no", "daemonize yes\n", true},
		{"redis-server missing.conf", "", true},
		{"mongod --config=db.conf", "processManagement:\n  fork: true # as packaged\n", false},
		{"mongod -f db.conf", "fork = false\n", true},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "db.conf"), []byte(test.file), 0o644))
		p := plan(t, "[program:db]\ndirectory="+dir+"\ncommand="+test.command)
		require.Equal(t, test.main, p.Config.Programs[0].Main, test)
		require.Equal(t, !test.main, p.Config.Traits.OutliveFailures, test)
	}
}

func TestAVariableBeatsTheFileWhichBeatsThePreset(t *testing.T) {
	const text, preset = "[program:db]\ncommand=x\n", "CANDOR_PRESET=postgres"
	for want, p := range map[syscall.Signal]*Plan{
		syscall.SIGINT:  plan(t, text, preset),
		syscall.SIGTERM: plan(t, text+"stopsignal=TERM\n", preset),
		syscall.SIGQUIT: plan(t, text+"stopsignal=TERM\n", preset, "CANDOR_STOP_SIGNAL=QUIT"),
	} {
		require.Equal(t, []model.StopStep{{Signal: want}}, p.Config.Programs[0].Stop.Steps)
	}
}

func TestASurvivedOOMKillIsOnlyReported(t *testing.T) {
	require.Equal(t, model.ReactReport, plan(t, "[program:db]\ncommand=x\n").Config.OnOOM)
}

func TestIsItsFile(t *testing.T) {
	for text, want := range map[string]bool{
		"[supervisord]": true, "\ufeff# note\r\n\r\n[unix_http_server]\r\n": true, "; note\n": true,
		"# note\nprograms:\n  a: {command: [x]}\n": false, "": false,
	} {
		require.Equal(t, want, IsConfigFile(save(t, text)), text)
	}
}
