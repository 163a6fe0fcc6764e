package database

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

var clickhouse = Database{
	Name:         "clickhouse",
	CommandNames: []string{"clickhouse-server"},
	Auxiliary:    true,
	MultiCall:    true,

	StartScripts:          []string{"clickhouse-docker-init", "scripts/clickhouse/run.sh"},
	ImageVariables:        []string{"CLICKHOUSE_CONFIG"},
	EntryPointNeedsNoArgs: true,

	Processes:   []string{"clickhouse-server"},
	ToolOptions: []string{"--version", "-V", "--help", "-h"},
	Clients:     []string{"clickhouse-client"},
	Watchdog:    "clckhouse-watch", // spelt so by ClickHouse, to fit into 15 bytes

	Scheme:  "clickhouse",
	Port:    "8123",
	TLSPort: "8443",

	PortSettings: []string{"http_port", "CLICKHOUSE_HTTP_PORT"},
	ConfigFiles:  clickhouseConfigFiles,

	StopSignal:         "TERM",
	DiesOfSecondSignal: true,

	DataDirs:      clickhouseDataDirs,
	UsualDataDirs: []UsualDataDir{{"/opt/bitnami/", "/bitnami/clickhouse/data"}, {"", "/var/lib/clickhouse"}},
	DataMarker:    "data",
	OpenFile:      "status",
	Setup: &Setup{
		ServerCreatesData:      true,
		Clients:                []string{"clickhouse-client", "clickhouse"},
		TemporaryArgs:          []string{"--listen_host=127.0.0.1"},
		TemporaryArgsAreCommon: true,
	},

	Log:           &clickhouseLog,
	LogOption:     "--errorlog-file",
	ConfiguredLog: clickhouseErrorLog,
}

func clickhouseDataDirs(args, environ []string) []string {
	return append(optionValues(args, "--path"), variableValues(environ, "CLICKHOUSE_DATA_DIR")...)
}

// clickhouseConfigFiles returns the main file, and then those that the server merges over it.
func clickhouseConfigFiles(args, environ []string) []string {
	file := slices.Concat(optionValues(args, "--config-file"), optionValues(args, "--config"), optionValues(args, "-C"),
		variableValues(environ, "CLICKHOUSE_CONFIG", "CLICKHOUSE_CONF_FILE"), []string{"/etc/clickhouse-server/config.xml"})[0]
	return []string{file, filepath.Dir(file) + "/conf.d/*", strings.TrimSuffix(file, filepath.Ext(file)) + ".d/*"}
}

// clickhouseErrorLog finds the file to which the server writes its errors. By default it prints none of them.
func clickhouseErrorLog(config string) (path string) {
	// The first branch takes XML's comments out of the way. The other is for both XML and YAML.
	for _, match := range regexp.MustCompile(`(?ms)<!--.*?-->|(?:<|^ *)errorlog[>:][\s"']*([^\s"'<]+)`).FindAllStringSubmatch(config, -1) {
		path = cmp.Or(match[1], path)
	}
	return path
}

// clickhouseLine matches the time and the thread with which a line begins. The query's id follows, in braces.
const clickhouseLine = `^\d{4}\.\d\d\.\d\d [\d:.]+ \[ \d+ \] `

var clickhouseLog = LogRules{
	Formats: []Format{
		{clickhouseLine + `\{\} <(\w+)> (.*?)(?:, Stack trace.*)?$`, "$1: $2"},
		{clickhouseLine + `\{(.*)`, "Query {$1"},
	},
	Causes: []CauseRule{
		{Cause: model.DiskFull, Lines: Patterns{"(not_enough_space)"}},
		{Cause: model.Permission, Lines: Patterns{"does not match the owner of the data", "couldn't create necessary directory"}},
		{Cause: model.Locked, Lines: Patterns{"another server instance in same directory is already running"}},
		{Cause: model.CorruptData, Lines: Patterns{"suspiciously *broken parts", "cannot parse definition from metadata file"}},
		{Cause: model.BadConfig, Lines: Patterns{
			"failed to merge config", "failed to preprocess config", "saxparseexception", "application: syntax error: ",
			"application: *unknown setting", "application: *(unknown_element_in_config)", "application: *(no_elements_in_config)",
			"application: *is neither a builtin setting",
		}},
		{Cause: model.Crash, Lines: Patterns{"^fatal: basedaemon: *received signal "}},
		{Advice: oldCPUAdvice, Lines: Patterns{"^instruction check fail"}},
	},
	Noise: Patterns{
		"^query {", ": executequery: ", ": tcphandler: ", "httphandler: ", "queryhandler: ", ": servererrorhandler: ", "^include not found: ",
		"^logging * to /", "your host has disabled ipv6",
	},
	Fatal:     Patterns{"^fatal: ", "^error: application: "},
	Recovered: Patterns{"application: ready for connections"},
	SafePhrases: Phrases{
		"config with '{abspath}'", "line {number} column {number}", "cannot {open|lock|write to} file {abspath}", "code: {number}",
		"in use: {number}:{number}", "caught exception while loading metadata", "not a valid {unsigned integer|integer|boolean}",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Its own log tables in the database system often take much of the room."},
	},
}
