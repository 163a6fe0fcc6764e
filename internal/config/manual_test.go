package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var writeManual = flag.Bool("write-manual", false, "regenerate the tables in docs/reference/settings.md")

func TestTheManualListsEverySetting(t *testing.T) {
	const path, marker = "../../docs/reference/settings.md", "<!-- The rest is generated: make docs -->\n"
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	intro, _, found := strings.Cut(string(page), marker)
	require.True(t, found)

	want := intro + marker
	for _, group := range Groups {
		want += fmt.Sprintf("\n## %s\n\n| flag | default | scope | meaning |\n|---|---|---|---|\n", group.Title)
		for _, s := range group.Settings {
			usage := strings.ReplaceAll(strings.TrimSpace("--"+s.Name+" "+s.Arg), "|", `\|`)
			scope := map[Scope]string{Container: "container", AllPrograms: "all", MainPrograms: "main"}[s.Scope]
			want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", usage, cmp.Or(s.Default, "-"), scope, s.HelpText())
		}
	}
	if *writeManual {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(page), "run: make docs")
}
