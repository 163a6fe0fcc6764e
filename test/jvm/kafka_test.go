//go:build slow

package jvm

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestKafka(t *testing.T) {
	t.Parallel()
	s := servers.Kafka(t)
	// After an unclean end, the next start waits for its old session to expire. An end on a copy spares it that.
	onCopy := onSmallDisks(s.Dir, s.Beside("metadata"))

	t.Run("start and stop", func(t *testing.T) {
		n := start(t, s, "").passes("/readyz")
		require.True(t, s.Serving())
		n.Stop()
		n.requireEnding(0, "stopped", "")
		require.True(t, s.Clean(n.Output()))
	})
	t.Run("freeze, and inside TERM", func(t *testing.T) {
		n := start(t, s, "", quickChecks...).passes("/readyz")
		n.freezeAndThaw()
		n.signalJVM("TERM")
		n.requireEnding(143, "failed", "")
	})
	t.Run("fatal start", func(t *testing.T) {
		addSetting(t, s, "server.properties", "num.io.threads=many")
		start(t, s, "").requireEnding(1, "failed", "bad-config")
	})
	t.Run("failed disk", func(t *testing.T) {
		n := start(t, s, onCopy).passes("/readyz")
		n.fill(s.Dir)
		produce(t, s)
		n.requireEnding(1, "failed", "disk-full")
	})
	t.Run("heap exhausted", func(t *testing.T) {
		addSetting(t, s, "server.properties", "socket.request.max.bytes=1000000000")
		n := start(t, s, onCopy+"export JAVA_TOOL_OPTIONS=-XX:+ExitOnOutOfMemoryError").passes("/readyz")
		_, err := n.Dial(s.Address).Write([]byte{0x20, 0, 0, 0}) // announces a request that is larger than the heap
		require.NoError(t, err)
		n.requireEnding(137, "oom", "heap-exhausted")
	})
	t.Run("kill -9", func(t *testing.T) {
		n := start(t, s, "").passes("/readyz")
		n.signalJVM("KILL")
		n.requireEnding(137, "signaled", "")
		require.False(t, s.Clean(n.Output()))
	})
}

// produce writes the numbers from 0 up to the topic "numbers", and prints each that every in-sync replica has.
func produce(t *testing.T, brokers ...*servers.Server) *container.Container {
	var addresses []string
	for _, s := range brokers {
		addresses = append(addresses, s.Address)
	}
	return container.Start(t, container.Spec{Network: brokers[0].Network, Args: servers.KafkaTool(t, "org.apache.kafka.tools.VerifiableProducer",
		"--bootstrap-server", strings.Join(addresses, ","), "--topic", "numbers", "--acks", "-1", "--throughput", "200")})
}

// acknowledged returns what the producer has been told is safe, by offset.
func acknowledged(producer *container.Container) map[int]string {
	values := map[int]string{}
	for line := range strings.Lines(producer.Output()) {
		var event struct {
			Name, Value string
			Offset      int
		}
		if json.Unmarshal([]byte(line), &event) == nil && event.Name == "producer_send_success" {
			values[event.Offset] = event.Value
		}
	}
	return values
}

func TestARollingRestartOfKafkaLosesNothing(t *testing.T) {
	t.Parallel()
	brokers := servers.KafkaCluster(t, 3)
	var nodes []node
	for _, s := range brokers {
		nodes = append(nodes, start(t, s, ""))
	}
	for _, n := range nodes {
		n.passes("/readyz")
	}
	producer := produce(t, brokers...)
	awaitProgress := func() {
		count := func() int { return strings.Count(producer.OutputSoFar(), "producer_send_success") }
		before := count()
		producer.Until("more messages being acknowledged", func() bool { return count() > before+200 })
	}

	for i, s := range brokers {
		awaitProgress()
		nodes[i].Stop()
		nodes[i].requireEnding(0, "stopped", "")
		require.True(t, s.Clean(nodes[i].Output()))
		awaitProgress()
		nodes[i] = start(t, s, "").passes("/readyz")
		nodes[i].Until("it being in sync again", func() bool { return servers.KafkaIsInSync(s, len(brokers)) })
	}
	awaitProgress()
	producer.Stop()

	want := acknowledged(producer)
	last := slices.Max(slices.Collect(maps.Keys(want)))
	consumer := container.Start(t, container.Spec{Network: brokers[0].Network, Args: servers.KafkaTool(t, "org.apache.kafka.tools.consumer.ConsoleConsumer",
		"--bootstrap-server", brokers[0].Address, "--topic", "numbers", "--partition", "0", "--offset", "earliest", "--max-messages", strconv.Itoa(last+1))})
	require.Zero(t, consumer.Wait())
	stored := regexp.MustCompile(`(?m)^\d+$`).FindAllString(consumer.Output(), -1)
	require.Len(t, stored, last+1)
	for offset, value := range want {
		require.Equal(t, value, stored[offset], "at offset %d", offset)
	}
	t.Logf("%d acknowledged messages were all read back", len(want))

	for _, n := range nodes {
		n.AwaitMetric(n.listen, `candor_exits_total{program="kafka",reason="stopped"}`, 1)
		for series, value := range n.Metrics(n.listen) {
			if strings.HasPrefix(series, "candor_restarts_total") || strings.HasPrefix(series, "candor_exits_total") && !strings.Contains(series, `"stopped"`) {
				require.Zero(t, value, series)
			}
		}
	}
}
