package pid1

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestABadSettingIsNamedAndStartsNothing(t *testing.T) {
	t.Parallel()
	network := container.NewNetwork(t)
	taken := network.Listen(container.Address())
	for _, test := range []struct{ flags, env, says string }{
		{"--stop-signl INT", "", `--stop-signl; did you mean --stop-signal`},
		{"--stop-signal INTT", "", `stop-signal.*INTT.*TERM`},
		{"--stop-signal TERM,30s", "", `stop-signal.*TERM,30s`},
		{"--stop-on KILL", "", `stop-on.*KILL`},
		{"--stop-timeout 5x", "", `stop-timeout.*5x.*30s`},
		{"--stop-timeout", "", `--stop-timeout needs a value`},
		{"--user postgress", "", `user.*postgress.*/etc/passwd`},
		{"--user root:wheeel", "", `user.*wheeel`},
		{"--restart sometimes", "", `restart.*sometimes.*on-failure`},
		{"--max-restarts -1", "", `max-restarts.*-1.*unlimited`},
		{"--ok-codes 256", "", `ok-codes.*256`},
		{"--exit-map oom", "", `exit-map.*oom`},
		{"--signal-map HUP", "", `signal-map.*HUP`},
		{"--listen " + taken.Addr().String(), "", `in use.*--listen`},
		{"postgres", "", `postgres.*-- postgres`},
		{"", "CANDOR_BACKOFF=soon", `CANDOR_BACKOFF`},
	} {
		t.Run(test.flags+test.env, func(t *testing.T) {
			c := container.Start(t, container.Spec{Args: container.ScriptArgs("echo the program ran", strings.Fields(test.flags)...), Env: strings.Fields(test.env), Network: network})
			require.Equal(t, 125, c.Wait())
			require.Regexp(t, test.says, c.Output())
			require.NotContains(t, c.Output(), "the program ran")
		})
	}
}

func TestNoCommandIsABadSetting(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{}, {"--"}, {"--", ""}, {"--restart", "always"}} {
		c := container.Candor(t, args...)
		require.Equal(t, 125, c.Wait())
		require.Contains(t, c.Output(), "command")
	}
}

func TestOnlyANearMissOfAVariableGetsAWarning(t *testing.T) {
	t.Parallel()
	c := container.Start(t, container.Spec{Args: container.ScriptArgs("true"), Env: []string{
		"CANDOR_SERVICE_HOST=127.0.0.1", "CANDOR_PORT=tcp://127.0.0.1:9770", "CANDOR_STOP_TIMEOUT=", "CANDOR_STOP_SINGAL=INT",
	}})
	require.Equal(t, 0, c.Wait())
	require.Equal(t, 1, strings.Count(c.Output(), "WARN"))
	require.Regexp(t, "CANDOR_STOP_SINGAL.*CANDOR_STOP_SIGNAL", c.Output())
}

func TestConfigShowsEachSettingAndItsOrigin(t *testing.T) {
	t.Parallel()
	file := container.File(t, "backoff: 3s\nbackoff-max: 33s\nmax-restarts: 3\nprograms:\n  db: {command: [echo, the program ran], preset: postgres, main: true}\n")
	c := container.Start(t, container.Spec{
		Args: []string{"candor", "config", "--config", file, "--backoff", "1s"}, Env: []string{"CANDOR_BACKOFF=2s", "CANDOR_BACKOFF_MAX=22s"},
	})
	require.Equal(t, 0, c.Wait())
	for _, row := range []string{
		`backoff +1s +flag --backoff`, `backoff-max +22s +CANDOR_BACKOFF_MAX`, `max-restarts +3 +.*` + file,
		`stop-signal +INT +preset postgres`, `leftover-timeout +10s +default`,
	} {
		require.Regexp(t, "(?m)^"+row, c.Output())
	}
	require.NotContains(t, c.Output(), "the program ran")

	c = container.Candor(t, "config", "--backoff", "soon")
	require.Equal(t, 125, c.Wait())
	require.Regexp(t, "backoff.*soon", c.Output())
}
