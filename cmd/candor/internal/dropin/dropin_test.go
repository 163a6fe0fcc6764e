package dropin

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"

	"github.com/candor-init/candor/internal/config"
)

func TestASurvivedOOMKillIsOnlyReportedUnlessAVariableSaysOtherwise(t *testing.T) {
	for variable, want := range map[string]bool{"": false, "CANDOR_ON_OOM=exit": true} {
		cfg, err := Tini([]string{"true"}, []string{variable})
		require.NoError(t, err)
		require.Equal(t, want, cfg.OnOOM == model.ReactExit)
	}
}

// Whatever a command line is accepted as, it makes valid settings and its command is made of its own words.
func FuzzCommandLines(f *testing.F) {
	for _, seed := range []string{"-we143 -p SIGKILL -- java -v", "sh -g -- -c x", "--re=15:3 -cr 2:0 --v x", "-r", "--", "- -"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		check := func(command []string, settings config.Layer) {
			require.NotEmpty(t, command)
			require.Subset(t, args, command)
			_, err := config.Resolve(config.Source{File: settings, Programs: []config.ProgramSource{{Name: "x", Command: command, Main: true}}})
			require.NoError(t, err)
		}
		for _, permute := range []bool{false, true} {
			if o, exit := parseTini(args, permute); exit == nil {
				check(o.command, o.settings(nil, permute))
			}
		}
		if o, exit := parseDumbInit(args); exit == nil {
			settings := config.Layer{}
			settings.Set("signal-map", strings.Join(o.rewrites, ","), "-r")
			check(o.command, settings)
		}
	})
}
