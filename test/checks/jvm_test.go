//go:build servers && slow

package checks

import (
	"strings"
	"testing"

	"github.com/candor-init/candor/test/testkit/servers"
)

func TestManyChecksLeaveNothingOnAJVM(t *testing.T) {
	t.Parallel()
	for url, launch := range map[string]servers.Launcher{"kafka://": servers.Kafka, "cql://": servers.Cassandra} {
		t.Run(strings.TrimSuffix(url, "://"), func(t *testing.T) {
			t.Parallel()
			requireHarmless(t, launch(t), url)
		})
	}
}
