package database

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

var elasticsearch = Database{
	Name:         "elasticsearch",
	Aliases:      []string{"opensearch"},
	CommandNames: []string{"opensearch", "opensearch-docker-entrypoint.sh"},
	Auxiliary:    true,

	// eswrapper is no file, but the word with which Elasticsearch's image asks its entry point for the server.
	StartScripts:          []string{"elasticsearch", "opensearch", "eswrapper", "scripts/elasticsearch/run.sh", "scripts/opensearch/run.sh"},
	EntryPointNeedsNoArgs: true,

	// From Elasticsearch 8 on, a launcher's JVM starts the server's. Tools such as elasticsearch-keystore have main classes of their own too.
	Processes:   []string{"bootstrap.Elasticsearch", "bootstrap.OpenSearch"},
	ToolOptions: []string{"--version", "-V", "--help", "-h"},

	Scheme: "elasticsearch",
	Port:   "9200",

	PortSettings: []string{"http.port", "-Ehttp.port", "ES_SETTING_HTTP_PORT"},
	ConfigFiles:  elasticsearchConfigFiles,

	StopSignal: "TERM",
	// The server itself exits 127 when one of its threads runs out of memory.
	OOMCodes: jvmOutOfMemoryCode + ",127",

	OpenFile: "node.lock",

	Log: &elasticsearchLog,
}

func elasticsearchConfigFiles(args, environ []string) (globs []string) {
	for _, dir := range slices.Concat(optionValues(args, "-Dopensearch.path.conf"), optionValues(args, "-Des.path.conf"),
		variableValues(environ, "ES_PATH_CONF"), []string{"config", "../config"}) {
		globs = append(globs, dir+"/*search.yml")
	}
	return globs
}

// ecsLine matches the start of a line in the JSON of Elasticsearch 8's image, up to the end of its message.
const ecsLine = `^\{"@timestamp":"[^"]*", ?"log.level": ?"(\w+)", ?"message":"` + jsonText

var elasticsearchLog = LogRules{
	JVM: true,
	Formats: []Format{
		{`^\{"@timestamp":"[^"]*", ?"log.level":"ERROR".*"error.type":"(java.lang.OutOfMemoryError)","error.message":"` + jsonText, "$1: $2"},
		// The line also holds the exception and its stack trace. Of those, the innermost cause says most.
		{ecsLine + `.*"error.message":"` + jsonText + `.*\\n(Caused by: [^\\]*)\\n`, "$1 $2: $3 $4"},
		{ecsLine + `.*"error.message":"` + jsonText, "$1 $2: $3"},
		{ecsLine, "$1 $2"},
		// Elasticsearch 7's image prints each line of a stack trace as a JSON string on a line of its own.
		{`^\{"type": "[\w.]+", "timestamp": "[^"]*", "level": "(\w+)", .*?"message": "` + jsonText, "$1 $2"},
		{`^(?:"stacktrace": \[)?"((?:org\.|java\.|Caused by: |at |\.\.\. ).*)"(?:,|\] \})$`, "$1"},
	},
	Causes: []CauseRule{
		{Cause: model.Permission, Lines: Patterns{"can not run elasticsearch as root", "can not run opensearch as root", "cannot run as root"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"cannot downgrade a node from version", "cannot upgrade a node from version", "has already been upgraded to a later version",
			"indexformattoooldexception", "indexformattoonewexception", "unsupportedclassversionerror",
		}},
		{Cause: model.CorruptData, Lines: Patterns{"corruptindexexception", "corruptstateexception"}},
		{Cause: model.BadConfig, Lines: Patterns{
			"unknown setting [", "failed to parse setting [", "illegalargumentexception: failed to parse ", "failed to load settings from",
			"no custom admin password found", "password * failed validation",
		}},
		{
			Cause: model.BadConfig, Lines: Patterns{"bootstrap checks failed"},
			Advice: "Its log lists the checks. vm.max_map_count is a setting of the node, and not of the container.",
		},
		{
			Lines:  Patterns{"failed to obtain node locks"},
			Advice: "Either its user may not write to the data directory, or another server has it.",
		},
	},
	// A server that takes only TLS logs the first attempt of candor's own check.
	Noise:       Patterns{"notsslrecordexception", "exception during establishing a ssl connection"},
	VagueErrors: Patterns{"did not exit normally", "died while starting up", "exited unexpectedly", "uncaught exception in thread [main]"},
	FollowUps:   Patterns{"^[1]: "},
	Fatal: Patterns{
		"fatal exception while booting", "fatal error in thread", "uncaught exception in thread [main]", "bootstrap checks failed",
	},
	Recovered: Patterns{"o.n.node *] started", "e.n.node *] started", "^info started"},
	SafePhrases: Phrases{
		"did you mean [{name}]", "failed to parse setting [{name}]", "settings from [{elasticsearch|opensearch}.yml]",
		"version [{number}]", "failed to bind to", "tried {[|[[}{abspath}]", "fatal exception while booting",
		"max {file descriptors|virtual memory areas vm.max_map_count} [{number}]", "is too low, increase to at least [{number}]",
		"the default discovery settings are unsuitable for production use", "memory locking requested",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove files from its data directory. Once it runs, delete old indices."},
		{Cause: model.HeapExhausted, Text: "Its scripts take the size from ES_JAVA_OPTS or OPENSEARCH_JAVA_OPTS."},
	},
}
