package prometheus_test

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/exitcode"
)

func runbookURL(t *testing.T) string {
	t.Helper()
	module := firstGroups(`(?m)^module (\S+)`, read(t, "../../go.mod"))
	return "https://" + module[0] + "/blob/main/docs/runbook.md"
}

func firstGroups(pattern string, text []byte) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		groups = append(groups, string(match[1]))
	}
	return groups
}

// runbookEntries returns the names of the entries that have some text.
func runbookEntries(t *testing.T) []string {
	t.Helper()
	return firstGroups("(?m)^### `(.+)`\n\n[^#\n]", read(t, "../../docs/runbook.md"))
}

// causes reads the constants from the source, so that a new one cannot be left off a list.
func causes(t *testing.T) (all []string) {
	t.Helper()
	for _, path := range []string{"../../internal/model/cause.go", "../../internal/model/unreported.go"} {
		found := firstGroups(`\bCause = "(.+)"`, read(t, path))
		require.NotEmpty(t, found, path)
		all = append(all, found...)
	}
	return all
}

// runbookLinks returns each alert's runbook_url, which is a template, by the alert's name.
func runbookLinks(t *testing.T) map[string]string {
	t.Helper()
	links := linksIn(t, "alerts.yml")
	maps.Copy(links, linksIn(t, "../../kubernetes/charts/candor/files/watcher-rules.yml"))
	return links
}

func linksIn(t *testing.T, path string) map[string]string {
	t.Helper()
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(read(t, path), &file))
	links := map[string]string{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			if rule.Alert != "" {
				links[rule.Alert] = rule.Annotations["runbook_url"]
			}
		}
	}
	require.NotEmpty(t, links)
	return links
}

func TestTheRunbookHasOneEntryForEachReasonCauseAndAlert(t *testing.T) {
	want := causes(t)
	for _, reason := range exitcode.Reasons() {
		want = append(want, string(reason))
	}
	for alert := range runbookLinks(t) {
		want = append(want, alert)
	}
	require.ElementsMatch(t, want, runbookEntries(t))
}

func TestEveryAlertLinksToAnEntryWhateverItsLabels(t *testing.T) {
	var entries []string
	runbook, allCauses := runbookURL(t), append(causes(t), "")
	for _, name := range runbookEntries(t) {
		entries = append(entries, runbook+"#"+strings.ToLower(name))
	}
	for alert, text := range runbookLinks(t) {
		link, err := template.New(alert).Parse("{{ $labels := . }}" + text)
		require.NoError(t, err)
		for _, reason := range exitcode.Reasons() {
			for _, cause := range allCauses {
				var url strings.Builder
				require.NoError(t, link.Execute(&url, map[string]string{"reason": string(reason), "cause": cause}))
				require.Contains(t, entries, url.String(), alert)
			}
		}
	}
}
