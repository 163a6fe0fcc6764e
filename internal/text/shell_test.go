package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/text"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		" \t":                   nil,
		"a  b\tc\r\nd":          {"a", "b", "c", "d"},
		`a"b c"'d e' "" ''`:     {"ab cd e", "", ""},
		`a\ b "\"\\\$" '\'`:     {"a b", `"\\$`, `\`},
		"$HOME #x é\u00a0\xff;": {"$HOME", "#x", "é\u00a0\xff;"},
	} {
		got, err := text.SplitWords(line)
		require.NoError(t, err, line)
		assert.Equal(t, want, got, line)
	}
	for line, want := range map[string]string{`"a`: "not closed", `a'`: "not closed", `a\`: "backslash"} {
		_, err := text.SplitWords(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func TestCommandUsesAShellOnlyWhenNeeded(t *testing.T) {
	for line, want := range map[string][]string{
		`pg_isready -d 'a|$b' --x=1`: {"pg_isready", "-d", "a|$b", "--x=1"},
		`echo "a;b" \*`:              {"echo", "a;b", "*"},
	} {
		got, err := text.ParseCommand(line)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, line := range []string{"a | b", `a "$B"`, "A=1 b", "exit 3", "a\nb", "a >f", "ls *"} {
		got, err := text.ParseCommand(line)
		require.NoError(t, err)
		assert.Equal(t, []string{"/bin/sh", "-c", line}, got)
	}
	for _, line := range []string{"", "  ", `"" a`, `a "`} {
		_, err := text.ParseCommand(line)
		assert.Error(t, err, line)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`a "b\" c" 'd' e\ f`)
	f.Fuzz(func(t *testing.T, line string) {
		_, _ = text.ParseCommand(line)
		list, err := text.SplitWords(line)
		if err != nil {
			return
		}
		var quoted []string
		for _, word := range list {
			quoted = append(quoted, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
		}
		again, err := text.SplitWords(strings.Join(quoted, " "))
		require.NoError(t, err)
		require.Equal(t, list, again)
	})
}
