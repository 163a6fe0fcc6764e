package supervisord

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
)

// asDaemon is the choice of a daemon that has no say in the container's end. There, autorestart is all that brings a program back.
var asDaemon = mainChoice{why: "as supervisord runs as a daemon, so each follows its autorestart"}

// guessMain names a main program only where the file leaves no doubt. A wrong guess
// ends a container that supervisord would keep, and no guess is supervisord's own behaviour.
func (r request) guessMain(programs []conf.Process) mainChoice {
	const advice = "so a database's crash does not end the container; name the database in " + config.MainVariable + ", or set that to none"
	started := filter(programs, func(p conf.Process) bool { return p.AutoStart })
	var launchers []conf.Process
	if !r.gives("pid-file") {
		launchers = filter(started, isLauncher)
		started = filter(started, func(p conf.Process) bool { return !isLauncher(p) })
	}
	databases := filter(started, func(p conf.Process) bool {
		return database.Infer(p.Argv, r.environ).DB != nil || database.Recognise(p.Program, p.Argv) != nil && !neverServes(p)
	})
	brokers := filter(started, runs("kafka", "kafka-server-start", "kafka.Kafka", "start-kafka"))
	keepers := filter(started, runs("zookeeper", "zookeeper-server-start", "zkServer", "QuorumPeerMain"))
	isKafkaOrZooKeeper := func(p conf.Process) bool {
		return slices.Contains(fullNames(slices.Concat(brokers, keepers)), p.FullName())
	}
	switch {
	case len(brokers) > 0 && len(keepers) > 0 && len(filter(databases, isKafkaOrZooKeeper)) == len(databases):
		return mainChoice{names: fullNames(filter(started, isKafkaOrZooKeeper)), why: "recognised as Kafka and its ZooKeeper"}
	case len(sections(databases)) == 1:
		return mainChoice{names: fullNames(databases), why: "recognised as a database"}
	case r.detached: // its caller goes on, and probably to what the container is for
		return asDaemon
	case len(sections(databases)) > 1:
		return mainChoice{why: "as several look like databases (" + list(sections(databases)) + "), " + advice, inDoubt: true}
	case len(launchers) > 0:
		why := "as " + list(sections(launchers)) + " seems to leave its server in the background, where a crash goes unseen; " +
			"run that in the foreground, or set " + config.MainVariable + " and CANDOR_PID_FILE"
		return mainChoice{why: why, inDoubt: true, unseenServer: true}
	case len(programs) == 1 && len(started) > 0: // The workers of a pool come and go, so none of several is main.
		return mainChoice{names: fullNames(programs), why: "there is no other"}
	}
	return mainChoice{why: advice, inDoubt: true}
}

// inferFromScript returns the database that a program's script is there to run, or nil. A script
// may go on after it has started the server if the program has that database's name.
func inferFromScript(p conf.Process, environ []string) *database.Database {
	for i, path := range p.Argv[:min(2, len(p.Argv))] { // The first may be a shell.
		if !filepath.IsAbs(path) {
			path = filepath.Join(p.Directory, path)
		}
		script, args := linux.ReadScript(path), p.Argv[i+1:]
		if db := database.Recognise(p.Program, nil); db != nil && db.StartIn(script, args, environ).DB != nil {
			return db
		}
		if script != "" {
			return database.InferScript(script, args, environ).DB
		}
	}
	return nil
}

// isLauncher is true of a command that starts a server in the background and returns, as an init script does.
// Of a shell's command line, only the last command counts.
func isLauncher(p conf.Process) bool {
	// The & of a redirection separates no commands.
	line := strings.TrimRight(strings.NewReplacer(">&", " ", "&>", " ").Replace(strings.Join(p.Argv, " ")), "; \n")
	words := strings.FieldsFunc(line[strings.LastIndexAny(line, ";&|\n")+1:], func(r rune) bool { return strings.ContainsRune(" \t=\"'", r) })
	has := func(wanted ...string) bool { return hasAny(words, wanted...) }
	calls := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, filepath.Base(word)) })
	}
	if i := slices.Index(words, "--daemonize"); i >= 0 {
		on, err := config.ParseSwitch(append(words, "")[i+1])
		return on || err != nil
	}
	switch command := filepath.Base(p.Argv[0]); {
	case p.Argv[len(p.Argv)-1] == "&":
		return false // With no shell, that is only an argument.
	case strings.HasSuffix(line, "&"), has("--fork", "-daemon", "--nowatch", "--no-watch"):
		return true
	case command == "cassandra":
		return !has("-f", "-fR", "-Rf")
	case command == "mysqld":
		return has("-D")
	case calls("redis-server", "valkey-server", "mongod"):
		return slices.ContainsFunc(words, func(word string) bool { return saysToFork(p.Directory, word) })
	}
	isStartTool := calls("service", "systemctl", "mysql.server", "pg_ctl", "pg_ctlcluster", "zkServer.sh") ||
		slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "/init.d/") })
	return isStartTool && has("start", "restart") && !has("--foreground")
}

func hasAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// saysToFork is true of a Redis or MongoDB file whose last word on the matter is to fork, as in Debian's redis.conf.
func saysToFork(dir, path string) bool {
	if !slices.Contains([]string{".conf", ".yaml", ".yml"}, filepath.Ext(path)) {
		return false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	forks := false
	for line := range firstLines(path) {
		words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return strings.ContainsRune(" \t:=\"'", r) })
		if len(words) > 1 && (words[0] == "daemonize" || words[0] == "fork") {
			forks = words[1] == "yes" || words[1] == "true"
		}
	}
	return forks
}

// neverServes is true of the shells that go by their database's name, and of a server that is run for one task.
func neverServes(p conf.Process) bool {
	return slices.Contains([]string{"mysql", "mariadb", "mongo"}, filepath.Base(p.Argv[0])) ||
		hasAny(p.Argv, "--initialize", "--initialize-insecure", "--bootstrap", "--repair")
}

// runs returns a test for a database that is recognised as such, or whose start script a shell's command line names.
func runs(preset string, scripts ...string) func(conf.Process) bool {
	return func(p conf.Process) bool {
		line := strings.Join(p.Argv, " ")
		return database.Recognise(p.Program, p.Argv) == database.Find(preset) ||
			slices.ContainsFunc(scripts, func(script string) bool { return strings.Contains(line, script) })
	}
}
