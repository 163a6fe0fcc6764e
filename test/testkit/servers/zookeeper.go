package servers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper prepares a standalone server. Its settings are in Beside("zoo.cfg").
func ZooKeeper(t testing.TB) *Server {
	t.Helper()
	java := need.Program(t, "java", "default-jre-headless")
	if _, err := os.Stat(zooKeeperJar); err != nil {
		need.Skip(t, zooKeeperJar+" (package zookeeper)")
	}
	s := prepare(t, "zookeeper", "")
	settings := fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%s\nadmin.enableServer=false\npreAllocSize=64\n", s.Dir, s.Port())
	require.NoError(t, os.WriteFile(s.Beside("zoo.cfg"), []byte(settings), 0o644))
	s.Args = []string{
		java, "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xlog:gc+heap+exit",
		"-Dzookeeper.jmx.log4j.disable=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", zooKeeperJar + ":/usr/share/java/slf4j-simple.jar", "org.apache.zookeeper.server.quorum.QuorumPeerMain", s.Beside("zoo.cfg"),
	}
	s.Serving = func() bool { return s.answers("srvr", "Mode: ") }
	// ZooKeeper has no shutdown of its own, but a JVM describes its heap only in an orderly exit.
	s.Clean = func(output string) bool { return strings.Contains(output, "[gc,heap,exit") }
	return s
}
