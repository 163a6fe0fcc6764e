package config

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/text"
)

// foreignNames maps each of candor's settings (ours) to its space-separated names in Docker, Compose, Kubernetes, systemd and
// supervisord (theirs). Those names only lead to a "did you mean" hint, since most mean something slightly different in those tools.
var foreignNames = []struct{ ours, theirs string }{
	{"chdir", "workdir working-dir working-directory directory cwd"},
	{"restart", "autorestart"},
	{"max-restarts", "max-attempts max-retries retries backoff-limit start-retries"},
	{"stop-timeout", "grace-period stop-grace-period termination-grace-period termination-grace-period-seconds stopwaitsecs timeout-stop-sec"},
	{"stop-signal", "kill-signal"},
	{"ok-codes", "exit-codes success-exit-status"},
	{"listen", "port metrics-port metrics-address bind"},
	{"db-address", "db-port db-host"},
	{"preset", "database db"},
	{"ready", "readiness readiness-probe"},
	{"live", "liveness liveness-probe healthcheck health-cmd"},
	{"check-interval", "period-seconds health-interval"},
	{"check-failures", "failure-threshold health-retries"},
	{"termination-log", "termination-message-path"},
	{"log-level", "debug verbose"},
	{"programs", "services containers"},
	{"command", "args cmd entrypoint"},
	{"env", "environment"},
	{"after", "depends-on"},
}

// suggest returns the valid name that an unknown name most likely stands for. likely is false if it is merely the nearest in spelling.
func suggest(unknown string, valid []string) (name string, likely bool) {
	unknown = foldName(unknown)
	for _, names := range foreignNames {
		isTheirs := func(theirs string) bool { return foldName(theirs) == unknown }
		if slices.Contains(valid, names.ours) && slices.ContainsFunc(strings.Fields(names.theirs), isTheirs) {
			return names.ours, true
		}
	}
	folded := make([]string, len(valid))
	for i := range valid {
		folded[i] = foldName(valid[i])
	}
	nearest, edits := text.Nearest(unknown, folded)
	if edits <= 2 && 2*edits < len(unknown) {
		return valid[slices.Index(folded, nearest)], true
	}
	// Suggest the longest valid name that is a prefix of the unknown one, such as restart for restart-policy, or data-dir for data-directory.
	for i, prefix := range folded {
		if strings.HasPrefix(unknown, prefix) && len(valid[i]) > len(name) {
			name = valid[i]
		}
	}
	if name != "" {
		return name, true
	}
	return valid[slices.Index(folded, nearest)], false
}
