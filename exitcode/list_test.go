package exitcode_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/exitcode"
)

func TestAnEndingThatWasBuiltByHandMatchesItsOwnCodeOnly(t *testing.T) {
	toZero, err := exitcode.ParseMap("3=0")
	require.NoError(t, err)
	ending := exitcode.Ending{Code: 3}
	for text, want := range map[string]bool{"0": false, "3": true, "1-5": true, "0-2": false, "TERM": false} {
		list, err := exitcode.ParseList(text)
		require.NoError(t, err)
		require.Equal(t, want, list.Matches(ending), text)
		require.Equal(t, want, list.Matches(toZero.Apply(ending)), "%s, once mapped", text)
	}
}
