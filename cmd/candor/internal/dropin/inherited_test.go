package dropin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/config"
)

func TestOnlyInheritedVariablesAreLeftToTheOuterCandor(t *testing.T) {
	outer := []string{"PATH=/bin", "CANDOR_PRESET=cassandra", "CANDOR_RESTART=always", "CANDOR_OK_CODES=0,2", "CANDOR_CHDIR=outer"}
	source := withoutInherited([]string{outer[0], outer[1], outer[2], outer[3], "CANDOR_CHDIR=inner", "CANDOR_LIVE=file:/own"}, outer)
	source.Programs = []config.ProgramSource{{Command: []string{"true"}, Main: true}}
	cfg, err := config.Resolve(source)
	require.NoError(t, err)
	require.Nil(t, cfg.Programs[0].Stop.PreStop)
	values := map[string]string{}
	for _, v := range cfg.Programs[0].Effective {
		values[v.Name] = v.Value
	}
	for name, want := range map[string]string{
		"restart": "never", "ready": "none", // the outer acts on these
		"ok-codes": "0,2", "oom-codes": "3", "chdir": "inner", "live": "file:/own",
	} {
		require.Equal(t, want, values[name], name)
	}
}

func TestTheWayPastARefusalReachesTheInnerCandor(t *testing.T) {
	environ := []string{"CANDOR_REQUIRE_SETUP=false", "CANDOR_DATA_DIR=off", "CANDOR_REQUIRE_DATA=true"}
	require.Equal(t, environ[:2], withoutInherited(environ, environ).Environ)
}
