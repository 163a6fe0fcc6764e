package supervisord

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/text"
)

// mainChoice says which programs are main. When a main program ends, so does the container. supervisord.conf has no key for this,
// so the choice comes from the variable CANDOR_MAIN or from a guess.
type mainChoice struct {
	names []string // The full names of the main programs.
	why   string   // The reason for the choice, worded to fit into the sentence that String returns.
	// needsWarning means that no program is main although the user did not ask for that.
	needsWarning bool
	// hasBackgroundServer means that a command such as `service mysql start` may leave a server running after every program has ended.
	hasBackgroundServer bool
}

// noMainForDaemon is the choice when candor runs in the background, where its exit would not end the container.
// A main program ignores autorestart, so after a crash it would stay down in a container that runs on.
var noMainForDaemon = mainChoice{why: "as supervisord runs as a daemon, so each follows its autorestart"}

func (c mainChoice) String() string {
	switch len(c.names) {
	case 0:
		return "no program is main, " + c.why
	case 1:
		return fmt.Sprintf("%s is the main program (%s)", c.names[0], c.why)
	}
	return fmt.Sprintf("%s are the main programs (%s)", joinNames(c.names), c.why)
}

func joinNames(names []string) string { return text.SafeLine(strings.Join(names, ", "), 300) }

// chooseMain returns the programs that CANDOR_MAIN names, and otherwise guesses.
func (pl planner) chooseMain(processes []conf.Process) (mainChoice, error) {
	programs := filter(processes, func(p conf.Process) bool { return p.Listener == nil })
	switch {
	case pl.strict:
		return mainChoice{why: "as " + config.StrictVariable + " asks"}, nil
	case pl.currentMain != nil:
		return pl.keepCurrentMain(programs), nil
	case len(pl.mainNames) == 0 && pl.exitUnnoticed:
		return noMainForDaemon, nil
	case len(pl.mainNames) == 0:
		return pl.guessMain(programs), nil
	}
	for _, name := range pl.mainNames {
		switch {
		case slices.ContainsFunc(programs, func(p conf.Process) bool { return hasName(p, name) }):
		case len(pl.mainNames) == 1 && config.IsOff(name):
			return mainChoice{why: "as " + config.MainVariable + " asks"}, nil
		default:
			return mainChoice{}, fmt.Errorf("%s names %q, which is not a program; use some of: %s, or none",
				config.MainVariable, text.SafeLine(name, 100), joinNames(fullNames(programs)))
		}
	}
	return mainChoice{names: fullNames(filter(programs, pl.isNamedMain)), why: "named in " + config.MainVariable}, nil
}

// keepCurrentMain returns the main programs after `supervisorctl reread`: those chosen earlier that are still in the file, and any
// new ones that CANDOR_MAIN names. It makes no new guess, because `supervisorctl update` must not change whether a program that it
// leaves running is main.
func (pl planner) keepCurrentMain(programs []conf.Process) mainChoice {
	kept := *pl.currentMain
	kept.names = fullNames(filter(programs, func(p conf.Process) bool {
		return slices.Contains(pl.currentMain.names, p.FullName()) || pl.isNamedMain(p)
	}))
	return kept
}

// isNamedMain reports whether CANDOR_MAIN names a process.
func (pl planner) isNamedMain(p conf.Process) bool {
	return slices.ContainsFunc(pl.mainNames, func(name string) bool { return hasName(p, name) })
}

// hasName reports whether name refers to the process, to its section or to its group.
func hasName(p conf.Process, name string) bool {
	return slices.Contains([]string{p.FullName(), p.Name, p.Section, p.Group, p.Group + ":*"}, name)
}

func filter(processes []conf.Process, keep func(conf.Process) bool) []conf.Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p conf.Process) bool { return !keep(p) })
}

func fullNames(processes []conf.Process) (names []string) {
	for _, p := range processes {
		names = append(names, p.FullName())
	}
	return names
}

// sectionNames returns the x of each [program:x] that the processes come from.
func sectionNames(processes []conf.Process) (names []string) {
	for _, p := range processes {
		if !slices.Contains(names, p.Section) {
			names = append(names, p.Section)
		}
	}
	return names
}

// guessMain chooses a main program only if the file leaves no doubt. A wrong guess would end a container
// that supervisord keeps running, whereas with no main program candor behaves as supervisord does.
func (pl planner) guessMain(programs []conf.Process) mainChoice {
	const advice = "so a database's crash does not end the container; name the database in " + config.MainVariable + ", or set that to none"
	started := filter(programs, func(p conf.Process) bool { return p.AutoStart })
	// Leave out commands such as `service mysql start`, which exit at once and so, if main, would end the container. They stay in
	// if CANDOR_PID_FILE is set, because candor then watches the server that the pid file names.
	var daemonizing []conf.Process
	if !pl.hasSetting("pid-file", pl.source.Environ) {
		daemonizing = filter(started, isDaemonizing)
		started = filter(started, func(p conf.Process) bool { return !isDaemonizing(p) })
	}
	databases := pl.databasesAmong(started)
	hasOtherDatabase := slices.ContainsFunc(databases, func(p conf.Process) bool { return !isKafkaOrZooKeeper(p) })
	switch sections := sectionNames(databases); {
	case slices.ContainsFunc(started, isKafka) && slices.ContainsFunc(started, isZooKeeper) && !hasOtherDatabase:
		return mainChoice{names: fullNames(filter(started, isKafkaOrZooKeeper)), why: "recognised as Kafka and its ZooKeeper"}
	case len(sections) == 1:
		return mainChoice{names: fullNames(databases), why: "recognised as a database"}
	case pl.isDaemon: // The script that put candor in the background goes on, and probably runs the container's real workload.
		return noMainForDaemon
	case len(sections) > 1:
		return mainChoice{why: "as several look like databases (" + joinNames(sections) + "), " + advice, needsWarning: true}
	case len(daemonizing) > 0:
		why := "as " + joinNames(sectionNames(daemonizing)) + " seems to leave its server in the background, where a crash goes unseen; " +
			"run that in the foreground, or set " + config.MainVariable + " and CANDOR_PID_FILE"
		return mainChoice{why: why, needsWarning: true, hasBackgroundServer: true}
	case len(programs) == 1 && len(started) > 0: // A section with numprocs > 1 does not qualify: its workers often exit on purpose.
		return mainChoice{names: fullNames(programs), why: "there is no other"}
	}
	return mainChoice{why: advice, needsWarning: true}
}

// databasesAmong returns the programs that seem to be databases. An auxiliary one, such as RabbitMQ, counts only if there is no other.
func (pl planner) databasesAmong(programs []conf.Process) []conf.Process {
	var primary, auxiliary []conf.Process
	for _, p := range programs {
		inferred, named := database.Infer(p.Argv, pl.environ).DB, database.Recognise(p.Section, p.Argv)
		switch {
		case inferred != nil && inferred.Auxiliary:
			auxiliary = append(auxiliary, p)
		case inferred != nil, named != nil && !named.Auxiliary && !isClientOrTool(p):
			primary = append(primary, p)
		}
	}
	if primary == nil {
		return auxiliary
	}
	return primary
}

func isKafkaOrZooKeeper(p conf.Process) bool { return isKafka(p) || isZooKeeper(p) }

func isKafka(p conf.Process) bool {
	return runsDatabase(p, "kafka", "kafka-server-start", "kafka.Kafka", "start-kafka")
}

func isZooKeeper(p conf.Process) bool {
	return runsDatabase(p, "zookeeper", "zookeeper-server-start", "zkServer", "QuorumPeerMain")
}

// runsDatabase reports whether a process is recognised as the database named by preset, such as "kafka", or its command line contains one
// of the substrings. The substrings find a server behind a shell, as in bash -c 'sleep 3; exec kafka-server-start ...'.
func runsDatabase(p conf.Process, preset string, substrings ...string) bool {
	line := strings.Join(p.Argv, " ")
	return database.Recognise(p.Section, p.Argv) == database.Find(preset) ||
		slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(line, substring) })
}

// isClientOrTool reports whether a command that looks like a database starts no lasting server.
// Examples are `mysql -e 'source seed.sql'` and `mysqld --initialize-insecure`.
func isClientOrTool(p conf.Process) bool {
	return slices.Contains([]string{"mysql", "mariadb", "mongo"}, filepath.Base(p.Argv[0])) ||
		containsAny(p.Argv, "--initialize", "--initialize-insecure", "--bootstrap", "--repair")
}

// inferFromScript returns the database that a program runs if its command is a shell script, or nil. Normally the script must end by
// starting the server. If the section is named after a database, as [program:redis] is, any line may start that database's server.
func inferFromScript(p conf.Process, environ []string) *database.Database {
	for i, path := range p.Argv[:min(2, len(p.Argv))] { // The script is the second word if a shell comes first.
		script, args := linux.ReadScript(resolvePath(p.Directory, path)), p.Argv[i+1:]
		if db := database.Recognise(p.Section, nil); db != nil && db.FindStartInScript(script, args, environ).DB != nil {
			return db
		}
		if script != "" {
			return database.InferScript(script, args, environ).DB
		}
	}
	return nil
}

// isDaemonizing reports whether a command starts a server in the background and exits, as `service mysql start` does.
// In a shell's command line only the last command counts, so `service postgresql start && tail -f log` does not.
func isDaemonizing(p conf.Process) bool {
	// The & of a redirection such as 2>&1 does not separate commands.
	line := strings.TrimRight(strings.NewReplacer(">&", " ", "&>", " ").Replace(strings.Join(p.Argv, " ")), "; \n")
	lastCommand := line[strings.LastIndexAny(line, ";&|\n")+1:]
	words := splitAtAny(lastCommand, " \t=\"'")
	has := func(wanted ...string) bool { return containsAny(words, wanted...) }
	calls := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, filepath.Base(word)) })
	}
	if i := slices.Index(words, "--daemonize"); i >= 0 { // Redis takes yes or no after this option, and mysqld needs no value.
		on, err := config.ParseSwitch(append(words, "")[i+1])
		return on || err != nil
	}
	switch command := filepath.Base(p.Argv[0]); {
	case p.Argv[len(p.Argv)-1] == "&":
		return false // supervisord runs no shell, so in `mysqld_safe &` the & is only an argument.
	case strings.HasSuffix(line, "&"), has("--fork", "-daemon", "--nowatch", "--no-watch"):
		return true
	case command == "cassandra": // Cassandra's start script forks by default.
		return !has("-f", "-fR", "-Rf")
	case command == "mysqld":
		return has("-D")
	case calls("redis-server", "valkey-server", "mongod"):
		return slices.ContainsFunc(words, func(word string) bool { return configFileDaemonizes(p.Directory, word) })
	}
	isStartTool := calls("service", "systemctl", "mysql.server", "pg_ctl", "pg_ctlcluster", "zkServer.sh") ||
		slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "/init.d/") })
	return isStartTool && has("start", "restart") && !has("--foreground")
}

func containsAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

func splitAtAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// configFileDaemonizes reports whether path is a Redis or MongoDB file whose last daemonize or fork line is on, as in Debian's redis.conf.
func configFileDaemonizes(dir, path string) bool {
	if !slices.Contains([]string{".conf", ".yaml", ".yml"}, filepath.Ext(path)) {
		return false
	}
	forks := false
	for line := range firstLines(resolvePath(dir, path)) {
		words := splitAtAny(strings.ToLower(line), " \t:=\"'")
		if len(words) > 1 && (words[0] == "daemonize" || words[0] == "fork") {
			forks = words[1] == "yes" || words[1] == "true"
		}
	}
	return forks
}
