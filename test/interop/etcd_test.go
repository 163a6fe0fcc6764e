package interop

import (
	"context"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/test/testkit/container"
)

// etcdCluster starts members of a current etcd in this process, and waits until all serve.
func etcdCluster(t *testing.T, names ...string) (members []*embed.Etcd) {
	t.Helper()
	var configs []*embed.Config
	everyone := ""
	for _, name := range names {
		config := embed.NewConfig()
		client, peer := []url.URL{{Scheme: "http", Host: container.Address()}}, []url.URL{{Scheme: "http", Host: container.Address()}}
		config.Name, config.Dir, config.UnsafeNoFsync = name, t.TempDir(), true
		config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = client, client, peer, peer
		config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		configs = append(configs, config)
		everyone += "," + name + "=" + peer[0].String()
	}
	for _, config := range configs {
		config.InitialCluster = everyone[1:]
		member, err := embed.StartEtcd(config)
		require.NoError(t, err)
		t.Cleanup(member.Close)
		members = append(members, member)
	}
	for _, member := range members {
		awaitEtcd(t, member, probes.Serving, "")
	}
	return members
}

func etcdURL(member *embed.Etcd) string { return "etcd://" + member.Clients[0].Addr().String() }

// awaitEtcd checks with candor's default timeout, which is shorter than etcd's own.
func awaitEtcd(t *testing.T, member *embed.Etcd, state probes.State, detail string) {
	t.Helper()
	check, err := probes.Parse(etcdURL(member))
	require.NoError(t, err)
	container.Eventually(t, "etcd "+state.String()+" "+detail, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		result := check.Run(ctx)
		return result.State == state && strings.Contains(result.Detail, detail)
	})
}

func TestAnEtcdThatLagsIsLiveAndUnready(t *testing.T) {
	members := etcdCluster(t, "a", "b")
	follower := members[0]
	if follower.Server.Leader() == follower.Server.MemberID() {
		follower = members[1]
	}
	// While its store is locked, a member hears from its leader but cannot apply what is written.
	store := follower.Server.Backend().BatchTx()
	store.LockOutsideApply()
	unlock := sync.OnceFunc(store.Unlock)
	defer unlock()
	for _, member := range members {
		if member != follower {
			_, err := member.Server.Put(t.Context(), &etcdserverpb.PutRequest{Key: []byte("key"), Value: []byte("value")})
			require.NoError(t, err)
		}
	}
	awaitEtcd(t, follower, probes.NotServing, "lags")
	unlock()
	awaitEtcd(t, follower, probes.Serving, "")
}

func TestAnEtcdWithNoQuorumIsLiveAndUnready(t *testing.T) {
	members := etcdCluster(t, "a", "b")
	members[1].Server.HardStop()
	awaitEtcd(t, members[0], probes.NotServing, "no leader")
}

func TestManyChecksLeaveNothingOnEtcd(t *testing.T) {
	spec := etcdURL(etcdCluster(t, "a")[0])
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(open)
	}
	descriptorsBefore, goroutinesBefore := descriptors(), runtime.NumGoroutine()
	for range container.Rounds(500, 10000) {
		require.Equal(t, probes.Result{State: probes.Serving}, run(t, spec))
	}
	container.Eventually(t, "etcd being as it was", func() bool {
		const background = 10 // goroutines that etcd starts for reasons of its own
		return descriptors() <= descriptorsBefore && runtime.NumGoroutine() <= goroutinesBefore+background
	})
	t.Logf("descriptors %d -> %d, goroutines %d -> %d", descriptorsBefore, descriptors(), goroutinesBefore, runtime.NumGoroutine())
}
