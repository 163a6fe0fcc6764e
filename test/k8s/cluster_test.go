//go:build k8s

package k8s

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// cluster is a whole cluster in a guest, with the chart installed. Its clients run on the host.
type cluster struct {
	apiServer
	node     *kubenode.Node
	watcher  string // the host's address for the watcher's port
	registry string // the value of --registry on the host
}

// TestCluster is not parallel: the clients' time-outs go by the host's clock, so the guest needs a core of its own.
func TestCluster(t *testing.T) {
	c := bootCluster(t)
	require.Empty(t, c.whyJSON(t, "-A"))
	cases := []struct {
		name string
		run  func(cluster, *testing.T, string)
	}{
		{"full-disk", cluster.fullDisk},
		{"group-oom", cluster.groupOOM},
		{"rollout", cluster.rollout},
		{"own-liveness-probe", cluster.ownLivenessProbe},
		{"lost-claim", cluster.lostClaim},
		{"try-candor", cluster.theGuide},
		{"injected", cluster.injected}, // It uninstalls the chart, so it is the last.
	}
	for _, each := range cases {
		t.Run(each.name, func(t *testing.T) {
			c.must(t, "", "create", "namespace", each.name)
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(c.must(t, "", "describe", "pods", "--namespace", each.name))
				}
				// A crash loop would take the emulator's time from the next case.
				c.must(t, "", "delete", "statefulsets", "--all", "--namespace", each.name, "--wait=false")
			})
			each.run(c, t, each.name)
		})
	}
}

func bootCluster(t *testing.T) cluster {
	base, db, candor := dbLayers(t, candorBinary(t))
	ours := kubenode.NewTree(t)
	ours.Copy("/kubectl-candor", buildPlugin(t))
	ours.Copy("/candor", candorBinary(t))
	postgres := postgresImage(t, base)
	images := []kubenode.Image{
		postgres, exampleImage(postgres, candor), redisImage(t, base),
		{Name: dbImage, Layers: []kubenode.Tree{base, db, candor}, Env: dbEnv},
		{Name: kubernetesImage, Layers: []kubenode.Tree{ours}, User: imageUser},
	}

	credentials := kubenode.NewCredentials(t)
	node, address := kubenode.NewClusterDisk(t, images...).BootCluster(t, kubenode.Config{OwnClock: true, UsualBackOff: true}, credentials)
	registry := node.ServeRegistry(t, images...)
	c := cluster{apiServer: connect(t, address, credentials), node: node, registry: "docker.io=http://" + node.Forward(t, registry)}
	c.installChart(t, "webhook.registries={docker.io=http://"+registry+"}")
	// The webhook's certificate is valid from now by the host's clock, behind which a busy host leaves the guest's.
	node.Shell(t, `[ "$(date +%s)" -ge "$1" ] || date -s "@$1"`, fmt.Sprint(time.Now().Unix()))
	c.awaitPod(t, "candor", readyPath, "truetruetrue")
	c.watcher = node.Forward(t, c.must(t, "", "get", "pods", "--namespace=candor", "--selector=app.kubernetes.io/component=watcher",
		"-o", "jsonpath={.items[0].status.podIP}")+":9771")
	return c
}

const readyPath = "{.status.containerStatuses[0].ready}"

// podField evaluates a JSONPath on each pod of a namespace, which mostly has one.
func (c cluster) podField(t *testing.T, namespace, path string) string {
	t.Helper()
	return c.must(t, "", "get", "pods", "--namespace", namespace, "-o", "jsonpath={range .items[*]}"+path+"{end}")
}

func (c cluster) awaitPod(t *testing.T, namespace, path, want string) {
	t.Helper()
	c.node.Await(t, fmt.Sprintf("%s of the pod in %s", path, namespace), func() error { return matches(c.podField(t, namespace, path), want) })
}

// awaitSuccessor waits for a pod with another uid than the old one.
func (c cluster) awaitSuccessor(t *testing.T, namespace, old string) {
	t.Helper()
	c.node.Await(t, "a new pod to be ready", func() error {
		if now := c.podField(t, namespace, "{.metadata.uid} "+readyPath); strings.Contains(now, old) || !strings.HasSuffix(now, "true") {
			return errors.New(now)
		}
		return nil
	})
}

// awaitExits returns a namespace's counters of endings, once the wanted one has reached the given count.
func (c cluster) awaitExits(t *testing.T, namespace, wanted string, count float64) (got series) {
	t.Helper()
	c.node.Await(t, wanted, func() error {
		all, err := parseSeries(getFromHost(c.watcher, "/metrics"))
		if got = all.only("candor_pod_exits_total", `namespace="`+namespace+`"`); err == nil && got[wanted] < count {
			return fmt.Errorf("there is only %v", got)
		}
		return err
	})
	return got
}

func (c cluster) awaitEvent(t *testing.T, namespace string, parts ...string) {
	t.Helper()
	c.node.Await(t, "an Event", func() error { return matches(strings.Join(c.failureEvents(t, namespace), "\n"), parts...) })
}

// apply creates the objects in a file of testdata/cluster.
func (c cluster) apply(t *testing.T, namespace, file string, replacements ...string) {
	t.Helper()
	text, err := os.ReadFile("testdata/cluster/" + file)
	require.NoError(t, err)
	c.must(t, strings.NewReplacer(replacements...).Replace(string(text)), "apply", "--namespace", namespace, "-f", "-")
}

// builtIn has candor in its ENTRYPOINT, with no flag, port or volume.
const builtIn = "candor-postgres:dev"

// startPostgres runs a StatefulSet with no command, on a claim of its own.
func (c cluster) startPostgres(t *testing.T, namespace, image string) {
	data := newFileSystem(t, c.node, "48M")
	c.node.Shell(t, `chown 999 "$1"`, data.path)
	c.apply(t, namespace, "postgres.yaml", "$NAMESPACE", namespace, "$PATH", data.path, "$IMAGE", image)
	c.awaitPod(t, namespace, readyPath, "true")
}

func (c cluster) fullDisk(t *testing.T, namespace string) {
	c.startPostgres(t, namespace, builtIn)
	// The write-ahead log grows until Postgres panics, which may end the exec in several ways.
	require.Error(t, c.try("", "exec", "--namespace", namespace, "postgres-0", "--", "psql", "--command",
		`select count(pg_logical_emit_message(false, 'fill', repeat('x', 4000))) from generate_series(1, 20000)`))

	diskFull := podExits(namespace, "postgres", "failed", "disk-full")
	require.Len(t, c.awaitExits(t, namespace, diskFull, 3), 1, "every ending is disk-full")
	c.awaitEvent(t, namespace, "postgres-0 failed (disk-full): postgres ")
	c.node.Await(t, "the table", func() error { return matches(c.why(t, "-A"), "CrashLoopBackOff", "disk-full: Grow the volume") })
	table := c.why(t, "-A")
	t.Log("\n" + table)
	require.Regexp(t, `(?m)^full-disk +postgres-0 +db +\S+ +failed +disk-full +[1-9]`, table)
	c.node.Await(t, "the story, with the server's own words", func() error {
		story := c.why(t, "--namespace", namespace, "postgres-0")
		t.Log("\n" + story)
		return matches(story, "Cause:      disk-full", "Earlier: ", "FATAL:  could not write", "Grow the volume")
	})

	c.node.Await(t, "the metric, the Events and the kubelet to agree on the count", func() error {
		counted, events := c.awaitExits(t, namespace, diskFull, 3)[diskFull], len(c.failureEvents(t, namespace))
		status := c.podField(t, namespace, "{.status.containerStatuses[0].state.waiting.reason} {.status.containerStatuses[0].restartCount}")
		return matches(fmt.Sprintf("%s, %d Events.", status, events), fmt.Sprintf("CrashLoopBackOff %.0f, %.0f Events.", counted-1, counted))
	})
}

func (c cluster) groupOOM(t *testing.T, namespace string) {
	c.apply(t, namespace, "hog.yaml")
	// containerd 1.6 loses the label OOMKilled now and then. The container hogs at each start, so one of its endings has it.
	got := c.awaitExits(t, namespace, podExits(namespace, "hog", "oom", ""), 1)
	maps.DeleteFunc(got, func(name string, _ float64) bool { return strings.Contains(name, `reason="unreported"`) })
	require.Len(t, got, 1)
	c.awaitEvent(t, namespace, "hog-0 oom: ", "killed with no chance to report")
	c.node.Await(t, "the story", func() error {
		return matches(c.why(t, "--namespace", namespace, "hog-0"), "Reason:     oom", "exit code 137", "Raise the container's memory limit")
	})
}

func (c cluster) rollout(t *testing.T, namespace string) {
	c.startPostgres(t, namespace, builtIn)
	old := c.podField(t, namespace, "{.metadata.uid}")
	c.must(t, "", "rollout", "restart", "statefulset/postgres", "--namespace", namespace)
	c.awaitSuccessor(t, namespace, old)
	stopped := podExits(namespace, "postgres", "stopped", "")
	require.Equal(t, series{stopped: 1}, c.awaitExits(t, namespace, stopped, 1))
	require.Empty(t, c.failureEvents(t, namespace))
	require.Contains(t, c.why(t, "--namespace", namespace), "No database under candor shows a failure")
}

// ownLivenessProbe has a probe that bypasses candor, to which each kill is then a stop like any other.
func (c cluster) ownLivenessProbe(t *testing.T, namespace string) {
	c.apply(t, namespace, "own-probe.yaml")
	c.node.Await(t, "the table", func() error {
		return matches(c.why(t, "--namespace", namespace), "silent-0", "stopped: It ends cleanly")
	})
	require.Contains(t, c.why(t, "--namespace", namespace, "silent-0"), "Liveness probe failed")
}

func (c cluster) lostClaim(t *testing.T, namespace string) {
	c.apply(t, namespace, "lost-claim.yaml")
	const schedulersReason = `persistentvolumeclaim "gone" not found`
	c.node.Await(t, "the table", func() error {
		return matches(c.why(t, "--namespace", namespace), "orders-0", "Unschedulable", schedulersReason)
	})
	require.Contains(t, c.why(t, "--namespace", namespace, "orders-0"), schedulersReason)
	reply, err := getFromHost(c.watcher, "/metrics")
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, reply.Code)
	require.NotContains(t, reply.Text, namespace, "a pod that never ran has no ending")
}
