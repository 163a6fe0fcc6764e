package servers

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// The layout of Kafka's own distribution, since candor reads the lines.
const kafkaLogging = `rootLogger = INFO, out
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = [%d] %p %m (%c)%n
`

const kafkaSettings = `process.roles=broker,controller
node.id=%d
controller.quorum.voters=%s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%s,CONTROLLER://%s
log.dirs=%s
metadata.log.dir=%s
log.cleaner.dedupe.buffer.size=2097152
default.replication.factor=%d
min.insync.replicas=%d
initial.broker.registration.timeout.ms=600000
`

// Kafka prepares one node that is both broker and controller. Its settings are in Beside("server.properties").
func Kafka(t testing.TB) *Server {
	t.Helper()
	return KafkaCluster(t, 1)[0]
}

// KafkaCluster prepares that many such nodes, in one network. Each topic has a copy on every one, and a write needs a majority.
func KafkaCluster(t testing.TB, size int) (nodes []*Server) {
	t.Helper()
	var controllers, voters []string
	for id := range size {
		controllers = append(controllers, container.Address())
		voters = append(voters, fmt.Sprintf("%d@%s", id, controllers[id]))
	}
	network := container.NewNetwork(t)
	for id := range size {
		s := prepare(t, "kafka", "")
		s.Network = network
		settings, logging := s.Beside("server.properties"), s.Beside("log4j2.properties")
		text := fmt.Sprintf(kafkaSettings, id, strings.Join(voters, ","), s.Address, controllers[id], s.Dir, s.Beside("metadata"), size, size/2+1)
		require.NoError(t, os.WriteFile(settings, []byte(text), 0o644))
		require.NoError(t, os.WriteFile(logging, []byte(kafkaLogging), 0o644))
		s.setUp(t, KafkaTool(t, "kafka.tools.StorageTool", "format", "--cluster-id", "Y2FuZG9yLXRlc3Qta2Fma2", "--config", settings)...)

		s.Args = java(t, "kafka", "-Xmx128m", "-Dlog4j2.configurationFile="+logging, "kafka.Kafka", settings)
		s.Serving = func() bool { return strings.Contains(kafkaMetadata(s), "127.0.0.1") }
		s.Clean = func(string) bool { // it writes this file last, and removes it at the next start
			_, err := os.Stat(filepath.Join(s.Dir, ".kafka_cleanshutdown"))
			return err == nil
		}
		nodes = append(nodes, s)
	}
	return nodes
}

// KafkaTool returns the command line of one of Kafka's own tools, named by its main class.
func KafkaTool(t testing.TB, classAndArgs ...string) []string {
	t.Helper()
	return java(t, "kafka", classAndArgs...)
}

// kafkaMetadata returns a broker's list of brokers and of all topics, as it is on the wire, or "".
func kafkaMetadata(s *Server) string {
	// The length, API key 3, version 1, a correlation id, no client's name, and no list of topics.
	const request = "\x00\x00\x00\x0e" + "\x00\x03" + "\x00\x01" + "test" + "\x00\x00" + "\xff\xff\xff\xff"
	conn, err := s.Network.TryDial(s.Address)
	if err != nil {
		return ""
	}
	defer conn.Close()
	var length uint32
	if _, err := io.WriteString(conn, request); err != nil || binary.Read(conn, binary.BigEndian, &length) != nil {
		return ""
	}
	reply, _ := io.ReadAll(io.LimitReader(conn, int64(length)))
	return string(reply)
}

// KafkaIsInSync reports whether the cluster's only partition has that many replicas, all in sync.
func KafkaIsInSync(s *Server, replicas int) bool {
	// The reply ends with two lists of 4-byte numbers, each after its length: the replicas, and those in sync.
	reply, list := kafkaMetadata(s), 4+4*replicas
	length := string(binary.BigEndian.AppendUint32(nil, uint32(replicas)))
	return len(reply) > 2*list && strings.HasPrefix(reply[len(reply)-2*list:], length) && strings.HasPrefix(reply[len(reply)-list:], length)
}
