package text

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommands(t *testing.T) {
	for script, want := range map[string]string{
		"a 1; b && c || d | e & f\r\ng":              "a,1/b/c/d/e/f/g",
		`a "b; c" 'd e'f \; ""`:                      "a,b; c,d ef,;,",
		"a \\\n b # c; d\ne#f":                       "a,b/e#f",
		"a >x 2>&1 b &>>y < z 12 <<<text":            "a,b,12",
		`a $(b; c $(d)) "$(e ")" f`:                  `a,$(b; c $(d)),$(e "),` + "f",
		"(a; b) >x\nif c; then d; fi":                "a/b/if,c/then,d/fi",
		"a <<-'END' | b\n\tit's; text\n\tEND\nc":     "a/b/c",
		"a <<END\nthere is no end; b":                "a",
		"# only a comment, with a trailing slash \\": "",
	} {
		var commands []string
		for _, command := range ScriptCommands(script) {
			commands = append(commands, strings.Join(command, ","))
		}
		require.Equal(t, want, strings.Join(commands, "/"), script)
	}
}

func FuzzCommands(f *testing.F) {
	f.Add("a <<E\n'\nE\nb \"$(c)\" 2>&1 # d\n")
	f.Fuzz(func(t *testing.T, script string) {
		for _, command := range ScriptCommands(script) {
			require.NotEmpty(t, command)
			require.LessOrEqual(t, len(strings.Join(command, "")), len(script)+1)
		}
	})
}
