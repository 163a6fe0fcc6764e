package observe

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

// names is a set of facts that users rely on, each a line of a file in testdata/frozen.
type names map[string]bool

func (n names) add(format string, args ...any) {
	n[strings.TrimSpace(fmt.Sprintf(format, args...))] = true
}

// differences words what keeps the names from matching a frozen list.
func (n names) differences(path, frozen string) (problems []string) {
	added := maps.Clone(n)
	for line := range strings.Lines(frozen) {
		line = strings.TrimSpace(line)
		delete(added, line)
		if !n[line] {
			problems = append(problems, fmt.Sprintf("BREAKING: %q is frozen in %s, and was removed or changed; bring it back", line, path))
		}
	}
	if len(added) > 0 {
		problems = append(problems, "these are new; if they are to stay for ever, append them to "+path+":\n"+strings.Join(slices.Sorted(maps.Keys(added)), "\n"))
	}
	return problems
}

// requireFrozen has no way to rewrite the list, so that dropping a line is always somebody's own edit.
func (n names) requireFrozen(t *testing.T, list string) {
	t.Helper()
	path := "testdata/frozen/" + list + ".txt"
	for _, problem := range n.differences(path, read(t, path)) {
		t.Error(problem)
	}
}

func TestFrozenListsTellARemovalFromAnAddition(t *testing.T) {
	require.Empty(t, names{"a": true}.differences("list", "a\n"))
	require.Regexp(t, `^\[BREAKING: "b"[^\n]*\]$`, names{"a": true}.differences("list", "a\nb\n"))
	require.Regexp(t, `^\[these are new.*\nb\]$`, names{"a": true, "b": true}.differences("list", "a\n"))
}

func TestFrozenFlagsAndVariables(t *testing.T) {
	t.Parallel()
	flags, variables := names{}, names{config.ConfigVariable: true, config.MainVariable: true, config.StrictVariable: true}
	for s := range config.All {
		flags.add("--%s default=%s", s.Name, s.Default)
		for choice := range strings.SplitSeq(s.Arg, "|") {
			flags.add("--%s %s", s.Name, choice)
		}
		if s.Repeatable {
			flags.add("--%s can be repeated", s.Name)
		}
		variables.add("%s", s.Variable())
	}
	require.Contains(t, completions(t, "--"), "--config")
	flags.add("--config")
	flags.requireFrozen(t, "flags")
	variables.requireFrozen(t, "variables")
}

func TestFrozenConfigKeys(t *testing.T) {
	t.Parallel()
	found := names{}
	for s := range config.All {
		found.add("%s", s.Name)
		if s.Scope != config.Container && s.Name != "name" {
			found.add("programs.*.%s", s.Name)
		}
	}
	// These keys are no flags.
	alone(t, "config", "--config", container.Write(t, container.Dir(t)+"/candor.yaml",
		"programs: {db: {command: db, main: true, env: {A: b}}, exporter: {command: db, after: db}}"))
	for _, key := range []string{"command", "main", "env", "after"} {
		found.add("programs.*.%s", key)
	}
	found.requireFrozen(t, "keys")
}

// TestFrozenCauses reads the source, because candor itself has no use for a list of them.
func TestFrozenCauses(t *testing.T) {
	t.Parallel()
	found := names{}
	paths, err := filepath.Glob("../../internal/*/*.go")
	require.NoError(t, err)
	declaration := regexp.MustCompile(`\bCause += "(.+)"`)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		for _, match := range declaration.FindAllStringSubmatch(read(t, path), -1) {
			found.add("%s", match[1])
		}
	}
	found.requireFrozen(t, "causes")
}

// completions returns what the shell is offered for the last word.
func completions(t *testing.T, words ...string) (offers []string) {
	t.Helper()
	c := container.Start(t, container.Spec{Setup: "exec 2>/dev/null", Args: append([]string{"candor", "__completeNoDesc"}, words...)})
	require.Zero(t, c.Wait())
	return slices.DeleteFunc(strings.Fields(c.Output()), func(word string) bool { return word[0] == ':' })
}

func TestFrozenSubcommands(t *testing.T) {
	t.Parallel()
	found := names{}
	for _, subcommand := range completions(t, "") {
		found.add("%s", subcommand)
		for _, flag := range completions(t, subcommand, "--") {
			found.add("%s %s", subcommand, flag)
		}
	}
	for _, subcommand := range []string{"probe", "completion"} {
		for _, word := range completions(t, subcommand, "") {
			found.add("%s %s", subcommand, word)
		}
	}
	found.requireFrozen(t, "subcommands")
}

func TestFrozenPresets(t *testing.T) {
	t.Parallel()
	found := names{}
	_, list, _ := strings.Cut(config.Find("preset").HelpText(), ":")
	for _, preset := range strings.Fields(strings.NewReplacer(",", "", " or ", " ").Replace(list)) {
		require.Contains(t, alone(t, "config", "--preset", preset), "preset "+preset)
		found.add("%s", preset)
	}
	found.requireFrozen(t, "presets")
}

func TestFrozenReasonsAndExitCodes(t *testing.T) {
	t.Parallel()
	found, dir := names{}, container.Dir(t)
	for _, reason := range exitcode.Reasons() {
		found.add("%s", reason)
	}
	for _, c := range []struct {
		when   string
		args   string
		signal syscall.Signal
	}{
		{"a stop", "-- db 0 143", syscall.SIGTERM},
		{"exit 0", "-- true", 0},
		{"a server's exit 0", "--on-exit-zero=fail -- true", 0},
		{"exit 1", "-- false", 0},
		{"death by USR1", "-- sh " + container.File(t, "kill -USR1 $$"), 0},
		{"out of memory", "--oom-codes=1 -- false", 0},
		{"a stop that needed KILL", "--stop-timeout=50ms -- db 9999 0", syscall.SIGTERM},
		{"no such command", "-- /no/such/command", 0},
		{"a command that cannot run", "-- /etc/passwd", 0},
		{"failing liveness", "--live=exec:false --check-interval=1ms --on-unhealthy=exit -- sleep 999", 0},
		{"a start timeout", "--ready=exec:false --start-timeout=1ms -- sleep 999", 0},
		{"a refused data directory", "--data-dir=" + container.Dir(t) + " --require-file=missing -- true", 0},
		{"candor's own death", "-- db 0 0", syscall.SIGKILL},
	} {
		run := container.Candor(t, strings.Fields("--state-dir="+dir+" "+c.args)...)
		if c.signal != 0 {
			run.AwaitDB()
			run.Signal(c.signal)
		}
		code, list := run.Wait(), endings(t, dir)
		if last := list[len(list)-1]; last.ExitCode == nil {
			found.add("%s: %s, no code", c.when, last.Reason)
		} else {
			require.Equal(t, code, *last.ExitCode)
			found.add("%s: %s, %d", c.when, last.Reason, code)
		}
	}
	found.add("a bad setting: %d", container.Candor(t, "--restart=sometimes", "--", "true").Wait())
	found.requireFrozen(t, "reasons")
}

func TestFrozenRoutes(t *testing.T) {
	t.Parallel()
	found, w := names{}, watch(t, server)
	for _, route := range regexp.MustCompile(`/\w+`).FindAllString(w.route("/", 404), -1) {
		w.route(route, 200)
		found.add("%s", route)
	}
	found.requireFrozen(t, "routes")
}

func TestFrozenMetrics(t *testing.T) {
	t.Parallel()
	found, text := names{}, everyMetric(t)
	label := regexp.MustCompile(`(\w+)="([^"]*)"`)
	for _, kind := range regexp.MustCompile(`(?m)^# TYPE (\w+) (\w+)$`).FindAllStringSubmatch(text, -1) {
		for _, series := range regexp.MustCompile(`(?m)^`+kind[1]+`[{ ].*$`).FindAllString(text, -1) {
			var labels []string
			for _, pair := range label.FindAllStringSubmatch(series, -1) {
				labels = append(labels, pair[1])
				if slices.Contains([]string{"scope", "state", "probe", "component"}, pair[1]) {
					found.add("%s %s", kind[1], pair[0])
				}
			}
			found.add("%s %s {%s}", kind[1], kind[2], strings.Join(labels, ","))
		}
	}
	found.requireFrozen(t, "metrics")
}

// addKeys adds the path and type of everything in a JSON value.
func (n names) addKeys(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			n.addKeys(path+"."+key, member)
		}
	case []any:
		for _, element := range value {
			n.addKeys(path+"[]", element)
		}
	case float64:
		n.add("%s number", path)
	default:
		n.add("%s %T", path, value)
	}
}

func TestFrozenJSONKeys(t *testing.T) {
	t.Parallel()
	found, dir, check := names{}, container.Dir(t), container.NewGate(t)
	container.Script(t, "echo FATAL: odd; exit 3", "--name=db", "--state-dir", dir, "--watch-output=on").Wait()
	w := watch(t, "exec sleep 999", "--state-dir", dir, "--log-format=json", "--ready", check.Check(), "--live", check.Check(), "--data-dir", container.Dir(t))
	look := func() {
		found.addKeys("/status ", decode[any](t, w.route("/status", 200)))
		for _, subcommand := range []string{"status", "why", "history"} {
			found.addKeys(subcommand+" ", decode[any](t, w.Ask(subcommand, "--json")))
		}
	}
	look() // a key is left out while it is empty, so it takes two states to see them all
	check.Open()
	w.awaitState(model.Running)
	check.Close()
	w.route("/livez", 503)
	look()
	w.Stop()
	for line := range strings.Lines(w.Output()) {
		found.addKeys("log ", decode[any](t, line))
	}
	found.requireFrozen(t, "json")
}
