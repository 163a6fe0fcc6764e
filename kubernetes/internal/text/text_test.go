package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestLineKeepsWordsAndLosesControl(t *testing.T) {
	require.Equal(t, "größe:  12 \ufffd[31m \ufffdx\ufffd", Line("größe:\t 12\n\x1b[31m\r\u202ex\xff\r\n"))
	require.Equal(t, []string{"a", "  b"}, Lines("a\r\n\n \n  b"))
}

func FuzzLine(f *testing.F) {
	f.Add("plain")
	f.Add("\x9b2J\u2028" + strings.Repeat("é", MaxLine))
	f.Fuzz(func(t *testing.T, s string) {
		line := Line(s)
		require.True(t, utf8.ValidString(line))
		require.LessOrEqual(t, len(line), MaxLine)
		require.False(t, strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", line)
		require.Equal(t, line, Line(line))
	})
}
