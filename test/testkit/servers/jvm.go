package servers

import (
	"os"
	"slices"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// java returns the start of a command line that runs the jars of testdata/NAME.pom.xml, tuned to start quickly.
// Debian has no package of these servers, so only a machine with Maven is expected to have them.
func java(t testing.TB, name string, options ...string) []string {
	t.Helper()
	jars := "/opt/candor-ci/" + name
	if _, err := os.Stat(jars); err != nil {
		if !found("mvn") {
			t.Skip("needs " + name + ", and there is no Maven to fetch it with")
		}
		need.Skip(t, jars+" (.ci/install fetches it)")
	}
	return slices.Concat([]string{
		need.Program(t, "java", "default-jre-headless"), "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-XX:-PrintWarnings",
		"-Djava.net.preferIPv4Stack=true", "-cp", jars + "/*",
	}, options)
}
