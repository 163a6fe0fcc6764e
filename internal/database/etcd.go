package database

import "github.com/candor-init/candor/internal/model"

var etcd = Database{
	Name: "etcd",

	StartScripts: []string{"scripts/etcd/run.sh"},

	Processes:   []string{"etcd"},
	ToolOptions: []string{"--version", "--help"},
	Clients:     []string{"etcdctl"},

	Scheme: "etcd",
	Port:   "2379",

	PortSettings: []string{"listen-client-urls", "ETCD_LISTEN_CLIENT_URLS"},
	// candor's health check prefers a port from these settings to the clients' port, which may demand a TLS certificate,
	// and which does not serve /health if listen-client-http-urls is set.
	HealthPortSettings: []string{
		"listen-metrics-urls", "ETCD_LISTEN_METRICS_URLS", "listen-client-http-urls", "ETCD_LISTEN_CLIENT_HTTP_URLS",
	},

	StopSignal: "TERM",

	OpenFile: "member/snap/db",

	Log: &etcdLog,
}

var etcdLog = LogRules{
	Causes: []CauseRule{
		{Cause: model.FileLimit, Lines: Patterns{"file descriptor limit*too low"}},
		{Cause: model.Locked, Lines: Patterns{"file already locked"}},
		{Cause: model.WrongVersion, Lines: Patterns{
			"invalid downgrade", "cluster cannot be downgraded", "incompatible with current running cluster",
			"is not supported*storage version", "illegal v2store content",
		}},
		{Cause: model.CorruptData, Lines: Patterns{
			"crc mismatch", "invalid database", "checksum error", "failed to find database snapshot file", "snapshot file doesn't exist",
			"wal: file not found", "wal: max entry size limit exceeded", "was the raft log corrupted",
			"freepages: failed to get all reachable pages", "invalid page type", "invalid freelist page", "file size too small",
			"proto: illegal", "proto: wrong wiretype", "wal: slice bounds out of range", "^unexpected fault address",
			"found data inconsistency with peers", "failed to read wal, cannot be repaired", "^panic: cannot use none as id",
		}},
		{Cause: model.Cluster, Lines: Patterns{
			"member has been permanently removed from the cluster", "data-dir used by this member must be removed",
			"couldn't find local name", "has already been bootstrapped", "member count is unequal", "error validating peerurls",
			"does not have an ip per initial member", "cannot fetch cluster info from peer urls",
			"failed to resolve * to match --initial-cluster", "^error: etcdserver: unhealthy cluster",
			"^error: etcdserver: re-configuration failed",
		}},
		{Cause: model.BadConfig, Lines: Patterns{
			"failed to verify flags", "error verifying flags", "--initial-cluster has ", "is shadowed by corresponding command-line flag",
			"etcdmain: error parsing ", "^panic: unknown level", "is not a valid flag", "open *.crt: no such file",
			"open *.pem: no such file", "open *.key: no such file", "must be provided for client url", "unexpected tls cipher suite",
			"auth: invalid auth options", "tls: failed to find any pem data",
		}},
	},
	Noise:              Patterns{"apply request took too long", "failed to apply request", "rejected connection", `"msg":"request stats"`},
	ErrorsWithoutLevel: Patterns{" c | ", " e | "},
	Fatal:              Patterns{`"level":"fatal"`, `"level":"panic"`, "data-dir used by this member must be removed"},
	Recovered:          Patterns{"ready to serve client requests"},
	SafePhrases: Phrases{
		`"{discovery failed|failed to start etcd|listener failed|failed to open database|failed to create wal|failed to commit tx}"`,
		`"path":"{abspath}"`, "cannot access data directory",
		"--{election-timeout|heartbeat-interval|listen-client-urls|listen-peer-urls|advertise-client-urls|" +
			"initial-advertise-peer-urls|initial-cluster}",
		" for {variable}: ", `variable{ |":}"{variable}"`, "in the initial cluster configuration",
	},
	Advice: []Advice{
		{Cause: model.DiskFull, Text: "Never remove files from member/wal. Once it runs, compact and defragment it."},
		{Cause: model.CorruptData, Text: "While the others have a quorum, remove this member and add it anew; " +
			"otherwise restore a snapshot."},
		{Cause: model.Cluster, Text: "If it was removed, or has lost its data, add it anew with etcdctl member add, " +
			"and start it on an empty data directory with --initial-cluster-state existing."},
		{Cause: model.WrongVersion, Text: "Go one minor version at a time."},
	},
}
