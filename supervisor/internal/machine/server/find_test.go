package server

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
)

func TestWhatIsTheServer(t *testing.T) {
	for _, test := range []struct {
		name, kernelName, args string
		script, want           bool
	}{
		{name: "postgres", args: "/usr/lib/postgresql/15/bin/postgres|-D|/data", want: true},
		{name: "postgres", args: "/opt/my db/postgres", want: true},
		{name: "postgres", args: "postgres|--single|-D|/data"},
		{name: "postgres", args: "postgres|--version=x"},
		{name: "postgres", kernelName: "postgres", args: "postgres: checkpointer ", script: true},
		{name: "postgres", args: "su|postgres|-c|postgres"},
		{name: "postgres", kernelName: "postgres", args: "/bin/sh|/usr/local/bin/postgres"},
		{name: "redis-server", args: "/usr/bin/redis-server 127.0.0.1:6379", want: true},
		{name: "redis-server", kernelName: "redis-server", args: "redis-rdb-bgsave *:6379"},
		{name: "kafka.Kafka", args: "/usr/bin/java|-cp|a.jar:b.jar|kafka.Kafka|server.properties", want: true},
		{name: "kafka.Kafka", args: "java|-Dmain=kafka.Kafka|kafka.tools.StorageTool"},
		{name: "QuorumPeerMain", args: "java|org.apache.zookeeper.server.quorum.QuorumPeerMain", want: true},
		{name: "db.jar", args: "java|-jar|/opt/db.jar", want: true},
		{name: "a-long-name-of-a-script", kernelName: "a-long-name-of-", args: "python3|./a-long-name-of-a-script", script: true, want: true},
	} {
		spec := model.Server{Names: []string{test.name}, MayBeScript: test.script, ToolOptions: []string{"--single", "--version"}}
		require.Equal(t, test.want, isServer(model.Process{Name: test.kernelName, Args: strings.Split(test.args, "|")}, spec), "%+v", test)
	}
}

func TestWrappers(t *testing.T) {
	pids := func(parents map[model.PID]model.PID) (list []model.PID) {
		var tree []model.Process
		for pid, parent := range parents {
			tree = append(tree, model.Process{PID: pid, Parent: parent})
		}
		for _, p := range Wrappers(tree, 9, 2) {
			list = append(list, p.PID)
		}
		return list
	}
	require.Equal(t, []model.PID{2, 3}, pids(map[model.PID]model.PID{2: 1, 3: 2, 4: 2, 9: 3, 10: 9}))
	require.Equal(t, []model.PID{2, 3}, pids(map[model.PID]model.PID{2: 1, 3: 2, 4: 3, 5: 3, 9: 1}), "a daemon")
	require.Empty(t, pids(map[model.PID]model.PID{9: 1}), "the command has ended")
}

func TestWhoHandlesASignal(t *testing.T) {
	caught := model.SignalSetOf(syscall.SIGTERM, syscall.SIGHUP)
	require.True(t, HandlesStop(model.Process{Name: "patroni", Caught: caught}))
	require.False(t, HandlesStop(model.Process{Name: "su", Caught: caught}))
	require.True(t, HandlesStop(model.Process{Name: "s6-svscan", Blocked: caught}))
	require.False(t, HandlesStop(model.Process{Name: "bash", ShellOrExecTool: true, Blocked: caught}))
	require.False(t, HandlesStop(model.Process{Name: "dumb-init", Args: []string{"dumb-init", "su"}, Caught: caught}))
	require.True(t, HandlesStop(model.Process{Name: "dumb-init", Args: []string{"dumb-init", "--rewrite", "15:3", "db"}, Caught: caught}))
	require.True(t, Handles(model.Process{Name: "bash", Caught: caught}, syscall.SIGHUP))
	require.False(t, Handles(model.Process{Name: "bash", Caught: ^model.SignalSet(0)}, syscall.SIGHUP))
}
