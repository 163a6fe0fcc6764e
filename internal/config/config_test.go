package config

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func resolve(flags, file string, environ ...string) (*model.Config, error) {
	source, _, err := ParseArguments(strings.Fields(flags), environ)
	if err == nil && file != "" {
		err = source.addYAML("c.yaml", []byte(file))
	}
	if err != nil {
		return nil, err
	}
	return Resolve(source)
}

func TestFlagBeatsVariableBeatsFileBeatsPreset(t *testing.T) {
	signal := func(flags, file, variable string) syscall.Signal {
		c, err := resolve(flags+" --preset postgres -- db", file, "CANDOR_STOP_SIGNAL="+variable)
		require.NoError(t, err)
		return c.Programs[0].Stop.Steps[0].Signal
	}
	require.Equal(t, syscall.SIGHUP, signal("--stop-signal=1", "stop-signal: USR2", "usr1"))
	require.Equal(t, syscall.SIGUSR1, signal("", "stop-signal: USR2", "usr1"))
	require.Equal(t, syscall.SIGUSR2, signal("", "stop-signal: USR2", ""))
	require.Equal(t, syscall.SIGINT, signal("", "", ""))
}

func TestChecksFromAVariableAndAPreset(t *testing.T) {
	c, err := resolve("--preset redis --db-address :7000 -- db", "", "CANDOR_READY=redis://127.0.0.1:7000\n exec:/bin/ping -p secret\r\nexec:\"ping -a secret\"\n")
	require.NoError(t, err)
	var checks []string
	for _, check := range c.Programs[0].Checks {
		checks = append(checks, fmt.Sprint(check.Name, " ", check.Ready, " ", check.Live))
	}
	require.Equal(t, []string{"redis://127.0.0.1:7000 true true", "exec:ping true false", "exec:ping#2 true false", "data-dir true false"}, checks)
}

func TestAllThatAPresetDoesIsShown(t *testing.T) {
	shown := func(flags string) (names []string) {
		c, err := resolve(flags+" -- db", "")
		require.NoError(t, err)
		require.Equal(t, "foundationdb", c.Programs[0].Preset)
		for _, v := range c.Programs[0].Effective {
			if v.Origin.Kind == model.FromPreset {
				names = append(names, v.Name)
			}
		}
		return names
	}
	require.Equal(t, []string{"name", "server", "oom-codes", "stop-signal", "ready", "(checks)", "(oom-codes)", "(exit code 0)"}, shown("--preset FoundationDB"))
	require.NotContains(t, shown("--preset foundationdb --oom-codes 20"), "(oom-codes)")
}

// A new setting that forgets its Kind would be read wrongly, although its help looks right.
func TestEachSettingHasTheKindThatItsHelpShows(t *testing.T) {
	kinds := map[string]Kind{"": Switch, "LIST": List, "SIGS": List, "STEPS": List, "FROM=TO,...": List, "CMD": Command, "CHECK": Check, "DIR": Path, "PATH": Path}
	for s := range All {
		if kind, ok := kinds[s.Arg]; ok {
			require.Equal(t, kind, s.Kind, "the Kind of %s", s.Name)
		}
	}
}

func TestOnlyNearMissesOfVariablesWarn(t *testing.T) {
	c, err := resolve("-- db", "", "CANDOR_PORT=tcp://db:1", "CANDOR_SERVICE_HOST=db", "CANDOR_PORT_9770_TCP=x", "CANDOR_STOP_TIMOUT=5")
	require.NoError(t, err)
	require.Len(t, c.Warnings, 1)
	require.Contains(t, c.Warnings[0], "CANDOR_STOP_TIMEOUT?")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for flags, says := range map[string]string{
		"--stop-signl INT":      "did you mean --stop-signal?",
		"-x":                    "unknown flag -x",
		"-phunter2":             "unknown flag -p;",
		"postgres":              "the command goes after --",
		"--user":                "--user needs a value",
		"--user no-such-user":   `user "no-such-user"`,
		"--stop-signal TERM,5s": "a signal comes last",
		"--preset redis --db-address u:hunter2@db:1": "leave out the user, the password",
		"--stop-on KILL":                         "cannot receive KILL",
		"--stop-timeout 0":                       "or none",
		"--backoff 5x":                           `backoff "5x" (flag --backoff)`,
		"--backoff 99999999999":                  "not a duration",
		"--max-restarts -1":                      "or unlimited",
		"--restart sometimes":                    "[never on-failure always]",
		"--ok-codes oom":                         "would never match",
		"--preset oracle":                        "foundationdb",
		"--db-address :1":                        "there is no preset",
		"--listen 97700":                         "HOST:PORT or a port",
		"--signal-group=maybe":                   "true or false",
		"--require-data":                         "--data-dir",
		"--data-dir /d --state-dir /d/../d/self": "lies inside",
		"--ready redis://:hunter2":               `"redis:..."`,
		"--pre-stop 'hunter2":                    "quote is not closed",
	} {
		_, err := resolve(flags+" -- db", "")
		require.ErrorContains(t, err, says, flags)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

const sample = `x-fast: &fast
  backoff: 0.5
  max-restarts: 1
listen: ":9770"
check-interval: 2s
ok-codes: [0, 2]
programs:
  exporter:
    <<: *fast
    max-restarts: 7
    command: node_exporter --label "größe 1"
    after: [db]
    env: {PORT: 9100, EMPTY: }
  db: {command: [/usr/bin/scylla], preset: scylla, main: true, pre-stop: [drain, "it's time"]}
`

func TestFile(t *testing.T) {
	for name, file := range map[string]string{
		"clean":           sample,
		"CRLF":            strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":             "\ufeff" + sample,
		"no last newline": strings.TrimSpace(sample),
		"tabs":            strings.ReplaceAll(sample, "  ", "\t"),
		"trailing spaces": strings.ReplaceAll(sample, "\n", " \t\n"),
	} {
		t.Run(name, func(t *testing.T) {
			c, err := resolve("", file)
			require.NoError(t, err)
			require.Equal(t, ":9770", c.Listen)
			db, exporter := c.Programs[0], c.Programs[1]
			require.Equal(t, []string{"drain", "it's time"}, db.Stop.PreStop)
			require.Contains(t, db.Effective, model.EffectiveSetting{Name: "ok-codes", Value: "0,2", Origin: model.Origin{Kind: model.FromFile, Where: "c.yaml:6"}})
			require.Contains(t, exporter.Effective, model.EffectiveSetting{Name: "ok-codes", Value: "0", Origin: model.Origin{Where: "default"}})
			require.Equal(t, []string{"node_exporter", "--label", "größe 1"}, exporter.Command)
			require.Equal(t, []string{"PORT=9100", "EMPTY="}, exporter.Env)
			require.Equal(t, 2*time.Second, exporter.CheckInterval)
			require.Equal(t, model.Restart{Mode: model.OnFailure, Max: 7, Window: 10 * time.Minute, Backoff: time.Second / 2, BackoffMax: 30 * time.Second}, exporter.Restart)
		})
	}
}

func TestBadFiles(t *testing.T) {
	many, bomb := "programs:\n", "x-0: &a0 {backoff: 1}\n"
	for i := range 1001 {
		many += fmt.Sprintf("  p%d: {command: [a], main: true}\n", i)
	}
	for i := range 15 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for file, says := range map[string]string{
		"\nlistn: x":                                   `c.yaml:2: unknown key "listn"; did you mean listen?`,
		"programs:\n  a:\n    comand: [a]":             `c.yaml:3: unknown key "comand"; did you mean command?`,
		"programs:\n  a: {command: [a], listen: x}":    "c.yaml:2: listen cannot be set for one program",
		"programs:\n  a: {command: [a], backoff: x}":   `bad backoff "x" (c.yaml:2)`,
		"programs:\n  a: {}":                           "c.yaml:2: program a has no command",
		"programs: {a: {command: a}, b: {command: b}}": "no program is main",
		"programs: {a: {command: a, after: b}}":        `after "b", which is not a program`,
		"programs: {a: {command: a, after: a}}":        "wait for each other",
		"programs:\n  a:\n    env:\n      P: !hunter2": "c.yaml:4: a value begins with ! or &",
		"programs:\n  a:\n    env:\n      P: &hunter2": "c.yaml:4: a value begins with ! or &",
		"backoff: 1\nbackoff: 2":                       "c.yaml:2",
		"backoff: [1, 2]":                              "one value, not a list",
		"backoff: 1\n---\nbackoff: 2":                  "a second YAML document",
		"- a":                                          "c.yaml:1: expected lines of the form key: value",
		"a: b\n c: [":                                  "c.yaml is not valid YAML: yaml: line 2",
		"&a {<<: *a}":                                  "aliases expand",
		bomb + "<<: *a15":                              "aliases expand",
		many:                                           "more than 1,000 programs",
	} {
		_, err := resolve("", file)
		require.ErrorContains(t, err, says, file[:min(len(file), 60)])
	}
	require.ErrorContains(t, new(Source).AddYAML("/dev/zero"), "larger than 1 MiB")
}

func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, file string) {
		if c, err := resolve("", file); err == nil {
			for _, p := range c.Programs {
				require.NotEmpty(t, p.Command)
				require.NotEmpty(t, p.Name)
			}
		}
	})
}

func FuzzSetting(f *testing.F) {
	for s := range All {
		f.Add(s.Name, s.Default)
	}
	f.Add("stop-signal", "TERM,30s,INT")
	f.Add("signal-map", "HUP=none,1=2")
	f.Add("ready", "exec:a 'b c'")
	f.Fuzz(func(t *testing.T, name, value string) {
		if c, err := FromArguments([]string{"--" + name + "=" + value, "--", "db"}, nil); err == nil && name != "config" {
			require.Len(t, c.Programs, 1)
			require.Positive(t, c.Programs[0].CheckInterval)
		}
	})
}

func TestTurningADefaultOffReachesHelpers(t *testing.T) {
	helper := func(environ ...string) *model.Program {
		c, err := Resolve(Source{Environ: environ, Programs: []ProgramSource{{Name: "db", Command: []string{"postgres"}}}})
		require.NoError(t, err)
		return c.Programs[0]
	}
	require.Equal(t, model.DataGuard{WatchServerDir: true, LockServerDir: true, RequireSetup: true, LockTimeout: 30 * time.Second}, helper("CANDOR_DATA_DIR=/main", "CANDOR_REQUIRE_DATA=true").Data)
	require.Equal(t, "postgres", helper("CANDOR_PRESET=redis").Preset)
	require.Empty(t, helper("CANDOR_PRESET=none").Preset)
	require.Equal(t, model.DataGuard{AcceptEmptied: true, LockTimeout: 30 * time.Second}, helper("CANDOR_DATA_DIR=off", "CANDOR_REQUIRE_DATA=0", "CANDOR_REQUIRE_SETUP=false").Data)
}
