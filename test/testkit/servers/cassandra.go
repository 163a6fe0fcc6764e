package servers

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

const cassandraSettings = `cluster_name: test
num_tokens: 1
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
commitlog_sync: periodic
commitlog_sync_period: 10s
commitlog_segment_size: 4MiB
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
native_transport_port: %s
storage_port: %s
seed_provider: [{class_name: org.apache.cassandra.locator.SimpleSeedProvider, parameters: [{seeds: "127.0.0.1:%[2]s"}]}]
read_request_timeout: 2m
write_request_timeout: 2m
range_request_timeout: 2m
native_transport_timeout: 2m
`

// The layout of Cassandra's own distribution, since candor reads the lines.
const cassandraLogging = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%-5level [%thread] %date{ISO8601} %F:%L - %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>
`

// The parts of the JDK that Cassandra reaches into.
const cassandraModules = `java.base/java.io java.base/java.lang java.base/java.lang.module java.base/java.lang.ref
	java.base/java.lang.reflect java.base/java.math java.base/java.net java.base/java.nio java.base/java.util
	java.base/java.util.concurrent java.base/java.util.concurrent.atomic java.base/jdk.internal.loader
	java.base/jdk.internal.math java.base/jdk.internal.misc java.base/jdk.internal.module java.base/jdk.internal.ref
	java.base/jdk.internal.reflect java.base/jdk.internal.util java.base/sun.nio.ch
	java.management.rmi/com.sun.jmx.remote.internal.rmi java.rmi/sun.rmi.registry java.rmi/sun.rmi.server
	java.sql/java.sql jdk.management/com.sun.management.internal`

// Cassandra prepares a cluster of one node. Its settings are in Beside("cassandra.yaml"),
// and Beside("nodetool") is the real tool, aimed at this node.
func Cassandra(t testing.TB) *Server {
	t.Helper()
	s, jmxPort := prepare(t, "cassandra", ""), container.Port()
	common := java(t, "cassandra", "-Dlogback.configurationFile="+s.Beside("logback.xml"))
	for module := range strings.FieldsSeq(cassandraModules) {
		common = append(common, "--add-opens="+module+"=ALL-UNNAMED")
	}
	for name, text := range map[string]string{
		"cassandra.yaml": fmt.Sprintf(cassandraSettings, s.Port(), container.Port()),
		"logback.xml":    cassandraLogging,
		"nodetool": fmt.Sprintf("#!/bin/sh\nexec '%s' -Duser.home=%s org.apache.cassandra.tools.NodeTool -p %s \"$@\"\n",
			strings.Join(common, "' '"), s.Beside(""), jmxPort),
	} {
		require.NoError(t, os.WriteFile(s.Beside(name), []byte(text), 0o755))
	}
	s.Args = slices.Concat(common, []string{
		// Cassandra's own launcher sets these two.
		"-javaagent:/opt/candor-ci/cassandra/jamm-0.4.0.jar", "-XX:OnOutOfMemoryError=kill -9 %p",
		"-Xmx256m", "-Dcassandra-foreground=yes", "-Dcassandra.config=file://" + s.Beside("cassandra.yaml"),
		"-Dcassandra.storagedir=" + s.Dir, "-Dcassandra.jmx.local.port=" + jmxPort,
		// A node that is alone has nobody to wait for.
		"-Dcassandra.skip_wait_for_gossip_to_settle=0", "-Dcassandra.ring_delay_ms=0", "-Dcassandra.shutdown_announce_in_ms=0",
		"org.apache.cassandra.service.CassandraDaemon",
	})
	s.Serving = func() bool {
		_, err := CQL(s, "select key from system.local")
		return err == nil
	}
	s.Clean = printed("DRAINED")
	return s
}

// CQL runs one statement, and returns the body of the reply as it is on the wire.
func CQL(s *Server, statement string) (string, error) {
	const startup, query, failure, consistencyOne = 0x01, 0x07, 0x00, "\x00\x01"
	conn, err := s.Network.TryDial(s.Address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	sized := func(text string) string { return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))) + text }
	exchange := func(opcode byte, body string) (string, error) {
		if _, err := conn.Write(append([]byte{4, 0, 0, 1, opcode}, sized(body)...)); err != nil {
			return "", err
		}
		header := make([]byte, 9)
		if _, err := io.ReadFull(conn, header); err != nil {
			return "", err
		}
		reply := make([]byte, binary.BigEndian.Uint32(header[5:]))
		_, err := io.ReadFull(conn, reply)
		if err == nil && header[4] == failure {
			err = fmt.Errorf("the server refused: %q", reply)
		}
		return string(reply), err
	}
	if _, err := exchange(startup, "\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0"); err != nil {
		return "", err
	}
	return exchange(query, sized(statement)+consistencyOne+"\x00")
}
