package words_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/words"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" \t":                   nil,
		"a  b\tc\r\nd":          {"a", "b", "c", "d"},
		`a"b c"'d e' "" ''`:     {"ab cd e", "", ""},
		`a\ b "\"\\\$" '\'`:     {"a b", `"\\$`, `\`},
		"$HOME #x é\u00a0\xff;": {"$HOME", "#x", "é\u00a0\xff;"},
	} {
		got, err := words.Split(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, got, line)
	}
	for line, want := range map[string]string{`"a`: "not closed", `a'`: "not closed", `a\`: "backslash"} {
		_, err := words.Split(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestCommandUsesAShellOnlyWhenNeeded(t *testing.T) {
	for line, want := range map[string][]string{
		`pg_isready -d 'a|$b' --x=1`: {"pg_isready", "-d", "a|$b", "--x=1"},
		`echo "a;b" \*`:              {"echo", "a;b", "*"},
	} {
		got, err := words.Command(line)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, line := range []string{"a | b", `a "$B"`, "A=1 b", "exit 3", "a\nb", "a >f", "ls *"} {
		got, err := words.Command(line)
		require.NoError(t, err)
		assert.Equal(t, []string{"/bin/sh", "-c", line}, got)
	}
	for _, line := range []string{"", "  ", `"" a`, `a "`} {
		_, err := words.Command(line)
		assert.Error(t, err, line)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`a "b\" c" 'd' e\ f`)
	f.Fuzz(func(t *testing.T, line string) {
		_, _ = words.Command(line)
		list, err := words.Split(line)
		if err != nil {
			return
		}
		var quoted []string
		for _, word := range list {
			quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
		}
		again, err := words.Split(strings.Join(quoted, " "))
		require.NoError(t, err)
		require.Equal(t, list, again)
	})
}
