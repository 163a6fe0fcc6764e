//go:build k8s

package k8s

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Good values, slips and edges for each kind of setting. Each is tried on every setting.
var annotationValues = strings.Split(`true|No|0|1|3|255|256|100|65535|65536|999999|99999999999|-1|90%|1.5|off|none|auto|unlimited|`+
	`30s|30S|1h30m|5min|2d|9999d|0s|30 s|30sec|1.s|9999h9999h9999h9999h9999h9999h9999h9999h9999h|`+
	`postgres|Postgres|postgress|mongo|fail|pass|exit|report|Report|on-failure|tail|known|json|debug|verbose|`+
	`TERM|sigint|KILL|PIPE|RTMIN+3|TERM,INT|TERM, INT|TERM,30s,INT|TERM,30s|HUP=USR1|KILL=TERM|HUP=none|143,SEGV|oom|stopped=0|1=256|oom=3,SEGV=4|`+
	`:9770|9770|:0|localhost:5432|[::1]:5432|a b|999:999|/data|/var/lib|/data/[|relative|$(NAME)|~/data|`+
	`nodetool drain|sh -c 'a b'|sh -c 'a|"a"|notify|tcp://localhost:1|tcp://localhost|http://localhost/a?b=c|http://a@b|htp://localhost|redis://localhost|`+
	`redis://user@localhost|exec:pg_isready -q|exec:|file:/ready|mysql+unix:///run/a.sock|kafka+unix:///a`, "|")

// kubectl-candor cannot import candor's parsers. Whatever annotation it lets through, the real candor has to start with.
func TestPluginAnnotationsAreSettings(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/reference/settings.md")
	require.NoError(t, err)
	_, tables, _ := strings.Cut(string(page), "<!-- The rest is generated")
	pods := map[string]string{}
	for _, flag := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)").FindAllStringSubmatch(tables, -1) {
		for i, value := range annotationValues {
			annotations := map[string]string{"candor/" + flag[1]: value}
			if strings.HasPrefix(flag[1], "require-") && i%2 == 0 || flag[1] == "disk-timeout" {
				annotations["candor/data-dir"] = "/data"
			}
			text, err := json.Marshal(annotations)
			require.NoError(t, err)
			name := fmt.Sprint(flag[1], ".", i)
			pods[name] = fmt.Sprintf(`{"kind": "Pod", "metadata": {"name": %q, "annotations": %s}, `+
				`"spec": {"containers": [{"name": "db", "image": "postgres", "command": ["postgres"]}]}}`, name, text)
		}
	}
	stream := func() string {
		var text strings.Builder
		for _, pod := range pods {
			text.WriteString(pod)
		}
		return text.String()
	}
	refusals, _ := filterCommand(t, stream(), "-f", "-").CombinedOutput()
	require.NotContains(t, string(refusals), "names no setting")
	for _, refused := range regexp.MustCompile(`(?m)^Pod (\S+): `).FindAllStringSubmatch(string(refusals), -1) {
		delete(pods, refused[1])
	}

	candor, taken := candorBinary(t), map[string]bool{}
	for decoder := json.NewDecoder(strings.NewReader(filter(t, stream(), "-f", "-"))); decoder.More(); {
		var pod admitted
		require.NoError(t, decoder.Decode(&pod))
		config := exec.Command(candor, "config", "--", "/not/here/postgres")
		for _, v := range pod.Spec.Containers[0].Env {
			config.Env = append(config.Env, v.Name+"="+strings.ReplaceAll(v.Value, "$$", "$"))
			taken[v.Name] = true
		}
		if output, err := config.CombinedOutput(); err != nil {
			t.Errorf("%q: %s", config.Env, output)
		}
	}
	require.Len(t, taken, strings.Count(tables, "\n| `--"), "each setting takes some value")
}
