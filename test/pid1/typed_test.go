package pid1

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestSettingsAsPeopleTypeThemStartTheProgram(t *testing.T) {
	t.Parallel()
	port, dir := container.Port(), container.Dir(t)
	c := container.Start(t, container.Spec{
		Args:   container.ScriptArgs("exec db 0 0", "--listen", port, "--restart", "OnFailure", "--stop-timeout", " 30s ", "--ready", "None", "--live", "none"),
		Env:    []string{`CANDOR_PRESET="mariadb"`, "CANDOR_STATE_DIR=Off", "CANDOR_TERMINATION_LOG=OFF"},
		Adjust: func(cmd *exec.Cmd) { cmd.Dir = dir },
	})
	c.AwaitDB()
	c.AwaitMetric("127.0.0.1:"+port, `candor_program_ready{program="mysql"}`, 1)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.NotContains(t, c.Output(), "WARN")
	made, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, made)
}

func TestASlipIsNamedAtTheStart(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		flags     []string
		env, says string
		code      int
	}{
		{flags: []string{"--preset postgres"}, says: "one argument", code: 125},
		{flags: []string{"—preset", "postgres"}, says: "typographic dash", code: 125},
		{flags: []string{"--data-dir", "$PGDATA"}, says: `WARN.*data-dir \$PGDATA .*nothing has expanded`},
		{env: "CANDOR_RESTART_POLICY=always", says: `WARN.*did you mean CANDOR_RESTART\?`},
		{env: "CANDOR_OK_CODES=143", says: `WARN.*CANDOR_OK_CODES.*leaves out 0.*stop-codes.*\n.*code 0 .*which --ok-codes does not list`, code: 1},
	} {
		c := container.Start(t, container.Spec{Args: container.ScriptArgs("true", test.flags...), Env: strings.Fields(test.env)})
		require.Equal(t, test.code, c.Wait())
		require.Regexp(t, test.says, c.Output())
	}
}

func TestADataDirInQuotesIsGuardedAllTheSame(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	c := container.Start(t, container.Spec{Args: container.ScriptArgs("true", "--require-file", "marker"), Env: []string{`CANDOR_DATA_DIR="` + dir + `"`}})
	c.RequireEnding(74, "data-dir")
	require.Contains(t, c.Output(), "quotes left in")
	require.Contains(t, c.Verdict(), ": "+dir+" does not hold marker")
}

func TestAMisspeltDataDirDoesNotSwitchTheGuardOffInSilence(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exec db 0 0", "--data-dir", container.Dir(t)+"/dtaa", "--check-interval", "20ms")
	c.AwaitDB()
	c.Await("dtaa does not exist although the program is ready")
	output, _ := c.Exec("candor", "status")
	require.Contains(t, output, "no data is guarded")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Regexp(t, "WARN.*check --data-dir", c.Output())
	require.Equal(t, 1, strings.Count(c.Output(), "no data is guarded"))
}

func TestConfigRefusesWhatAStartRefuses(t *testing.T) {
	t.Parallel()
	network := container.NewNetwork(t)
	taken := network.Listen(container.Address())
	candor := func(line string) *container.Container {
		return container.Start(t, container.Spec{Args: strings.Fields("candor " + line), Network: network})
	}
	emptied, state := container.Dir(t), container.Dir(t)
	require.NoError(t, os.WriteFile(emptied+"/table", nil, 0o644))
	require.Zero(t, container.Script(t, "true", "--data-dir", emptied, "--state-dir", state).Wait())
	require.NoError(t, os.Remove(emptied+"/table"))

	for line, says := range map[string]string{
		"--listen " + taken.Addr().String() + " -- true":                              "address already in use",
		"--config " + container.File(t, "backoff: 1\n"):                               "there is nothing to run",
		"--chdir /no/such/dir -- true":                                                "cannot change to the directory",
		"-- /etc/passwd":                                                              "no x bit",
		"-- " + container.File(t, "#!/bin/sh\r\ntrue\r\n"):                            "CRLF",
		"--data-dir /etc/passwd -- true":                                              "is not a directory",
		"--data-dir " + emptied + " --require-file marker -- true":                    "does not hold marker",
		"--data-dir " + emptied + " --require-data --state-dir " + state + " -- true": "held data before and is empty now",
	} {
		checked := candor("config " + line)
		code := checked.Wait()
		started := candor(line)
		require.NotZero(t, code, line)
		require.Equal(t, started.Wait(), code, line)
		require.Contains(t, started.Output(), says)
		require.Contains(t, checked.Output(), says)
	}
}

func TestConfigAwayFromTheImageOnlyWarnsOfWhatIsMissingHere(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "config", "--data-dir", "/no/such/dir", "--require-file", "marker", "--", "no-such-server")
	require.Zero(t, c.Wait())
	require.Regexp(t, "warning: on this machine.*does not hold marker", c.Output())
	require.Regexp(t, "warning: on this machine.*no-such-server is not in any directory on PATH", c.Output())
}

func TestConfigInARunningContainerMindsNeitherItsPortNorItsLock(t *testing.T) {
	t.Parallel()
	flags := []string{"--listen", container.Address(), "--data-dir", container.Dir(t)}
	c := container.Script(t, "exec db 0 0", flags...)
	c.AwaitDB()
	output, code := c.Exec(slices.Concat([]string{"candor", "config"}, flags)...)
	require.Zero(t, code, output)
	require.NotContains(t, output, "warning")
	requireFlushed(t, c)
}

func TestConfigLeadsWithWarningsAndWhatIsNotADefault(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "config", "--preset", "redis", "--linger", "5s", "--disk-timeout", "1s", "--data-dir", "/data", "--", "true")
	require.Zero(t, c.Wait())
	given, defaults, found := strings.Cut(c.Output(), "\ndefaults")
	require.True(t, found)
	require.Regexp(t, `(?s)^candor: warning: linger .*\nlinger +5s.*\nstop-signal +TERM +preset redis.*\ndisk-timeout +1s`, given)
	require.NotContains(t, given, "default")
	require.Regexp(t, `\nbackoff +1s +default`, defaults)
	require.NotContains(t, defaults, "stop-signal")
}
