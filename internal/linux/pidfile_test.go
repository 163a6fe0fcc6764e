package linux

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParsePID(t *testing.T) {
	for content, want := range map[string]int{
		"42": 42, " 42\r\n": 42, "42\n/var/lib/postgresql\n1700000000\n5432\n": 42,
		"": 0, "\n42": 0, "-42\n": 0, "+42": 0, "42 43": 0, "0x2a": 0, "4294967338": 0,
	} {
		require.Equal(t, want, parsePID([]byte(content)), "%q", content)
	}
}

// A negative number would signal a whole group, and a wrapped one a stranger.
func FuzzParsePID(f *testing.F) {
	for _, seed := range []string{"42\n", "-1", "007\nmore", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		pid := parsePID([]byte(content))
		require.GreaterOrEqual(t, pid, 0)
		if line, _, _ := strings.Cut(content, "\n"); pid != 0 {
			require.Equal(t, strconv.Itoa(pid), strings.TrimLeft(strings.TrimSpace(line), "0"))
			require.EqualValues(t, pid, int32(pid))
		}
	})
}
