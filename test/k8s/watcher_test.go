//go:build k8s

package k8s

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// TestPlugin runs kubectl-candor against an API server on the host. Each case has a namespace of its own name.
func TestPlugin(t *testing.T) {
	t.Parallel()
	buildPlugin(t)
	api, crash := startCrashableAPIServer(t)
	api.installChart(t)
	cases := map[string]func(*testing.T, apiServer, string){
		"counts-once":      watcherCountsEachEndingOnce,
		"restarted":        watcherCatchesUpAfterItsRestart,
		"hostile-text":     hostileTextStaysText,
		"rights":           watcherHasNoOtherRights,
		"no-events":        watcherCountsWithoutEvents,
		"alerts":           prometheusRaisesTheAlerts,
		"why":              whyTellsOfFailures,
		"why-few-rights":   whyNeedsOnlyPods,
		"bad-command-line": badCommandLines,
	}
	t.Run("case", func(t *testing.T) {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				api.addNamespace(t, name)
				run(t, api, name)
			})
		}
	})

	t.Run("api-server-restart", func(sub *testing.T) {
		const namespace = "outage"
		api.addNamespace(sub, namespace)
		kept, gone, w := api.makeUpPod(sub, namespace, "kept"), api.makeUpPod(sub, namespace, "gone"), startWatcher(sub, api, "-n", namespace)
		kept.end(sub, fullDiskEnding)
		gone.end(sub, cleanEnding)
		w.awaitExits(series{podExits(namespace, "kept", "failed", "disk-full"): 1, podExits(namespace, "gone", "stopped", ""): 1})
		crash(func() {
			w.await(series{"candor_watcher_up": 0})
			require.NoError(sub, w.Signal(syscall.SIGSTOP)) // so that the pods change before it is back
		})
		kept.end(sub, fullDiskEnding)
		gone.delete(sub)
		require.NoError(sub, w.Signal(syscall.SIGCONT))
		w.await(series{"candor_watcher_up": 1, podExits(namespace, "kept", "failed", "disk-full"): 2})
		kept.end(sub, groupOOMEnding)
		got := w.await(series{podExits(namespace, "kept", "oom", ""): 1, podExits(namespace, "kept", "failed", "disk-full"): 2})
		require.Empty(sub, got.only(`pod="gone-0"`))
		api.awaitEvents(sub, namespace, 3)
	})
}

// watcher is `kubectl-candor watch` on the host.
type watcher struct {
	*process
	t       testing.TB
	address string
}

// asServiceAccount is the same server for that account.
func (api apiServer) asServiceAccount(t testing.TB, namespace, name string) apiServer {
	return api.withToken(t, strings.TrimSpace(api.must(t, "", "create", "token", name, "--namespace", namespace)))
}

// startWatcher gives the watcher the rights that the installed chart does.
func startWatcher(t testing.TB, api apiServer, flags ...string) watcher {
	return startWatcherAs(t, api.asServiceAccount(t, "candor", "candor-watcher"), flags...)
}

func startWatcherAs(t testing.TB, user apiServer, flags ...string) watcher {
	w := watcher{t: t}
	w.process = background(t, user.client(pluginPath, append([]string{"watch", "--listen", "127.0.0.1:0"}, flags...)...))
	kubenode.Await(t, "the watcher to serve", func() error { return matches(w.output(), "/metrics\n") })
	_, rest, _ := strings.Cut(w.output(), "metrics at http://")
	w.address, _, _ = strings.Cut(rest, "/")
	return w
}

// await returns the first scrape with the wanted values.
func (w watcher) await(want series) (got series) {
	w.t.Helper()
	kubenode.Await(w.t, "the watcher's metrics", func() (err error) {
		if got, err = parseSeries(getFromHost(w.address, "/metrics")); err != nil {
			return err
		}
		return got.lacks(want)
	})
	return got
}

// awaitExits also requires that no other ending was counted.
func (w watcher) awaitExits(want series) series {
	w.t.Helper()
	got := w.await(want)
	require.Equal(w.t, want, got.only("candor_pod_exits_total"))
	return got
}

// awaitEvents requires exactly that many.
func (api apiServer) awaitEvents(t testing.TB, namespace string, count int) (events []string) {
	t.Helper()
	kubenode.Await(t, "the Events", func() error {
		if events = api.failureEvents(t, namespace); len(events) < count {
			return fmt.Errorf("there are %d of %d", len(events), count)
		}
		return nil
	})
	require.Len(t, events, count)
	return events
}

func watcherCountsEachEndingOnce(t *testing.T, api apiServer, namespace string) {
	w, pod := startWatcher(t, api, "-n", namespace), api.makeUpPod(t, namespace, "orders")
	api.makeUpPod(t, namespace, "not-candor").end(t, madeUpEnding{ExitCode: 1, Reason: "Error"})
	pod.end(t, fullDiskEnding)
	api.must(t, "", "label", "pod", "orders-0", "changed=yes", "--namespace", namespace)
	pod.end(t, fullDiskEnding)
	pod.end(t, cleanEnding)
	pod.delete(t)
	last := groupOOMEnding
	last.FinishedAt = time.Unix(1700000000, 0) // a node's clock has no say in whether an ending is new
	api.makeUpPod(t, namespace, "orders").end(t, last)

	got := w.awaitExits(series{
		podExits(namespace, "orders", "failed", "disk-full"): 2,
		podExits(namespace, "orders", "stopped", ""):         1,
		podExits(namespace, "orders", "oom", ""):             1,
	})
	require.Equal(t, series{
		`candor_pod_last_exit_info{cause="",container="db",namespace="counts-once",pod="orders-0",reason="oom"}`: 1,
		`candor_pod_last_exit_timestamp_seconds{container="db",namespace="counts-once",pod="orders-0"}`:          1700000000,
	}, got.only("candor_pod_last_exit"))
	api.awaitEvents(t, namespace, 3)
	require.Regexp(t, `Warning +DatabaseFailed .* oom: out of memory`, api.must(t, "", "describe", "pod", "orders-0", "--namespace", namespace))
}

func watcherCatchesUpAfterItsRestart(t *testing.T, api apiServer, namespace string) {
	first, counted := startWatcher(t, api, "-n", namespace), api.makeUpPod(t, namespace, "counted")
	counted.end(t, fullDiskEnding)
	api.makeUpPod(t, namespace, "clean").end(t, cleanEnding)
	first.awaitExits(series{podExits(namespace, "counted", "failed", "disk-full"): 1, podExits(namespace, "clean", "stopped", ""): 1})
	counted.end(t, fullDiskEnding)
	api.awaitEvents(t, namespace, 2)
	require.NoError(t, first.Signal(syscall.SIGTERM))
	kubenode.Await(t, "the watcher to wait for a scrape", func() error { return matches(first.output(), "stopping after the next scrape") })
	first.await(series{podExits(namespace, "counted", "failed", "disk-full"): 2})
	require.NoError(t, first.wait())

	longAgo := fullDiskEnding
	longAgo.FinishedAt = time.Now().Add(-2 * time.Hour) // its Event would have expired
	api.makeUpPod(t, namespace, "long-ago").end(t, longAgo)
	api.makeUpPod(t, namespace, "missed").end(t, fullDiskEnding)

	second := startWatcher(t, api, "-n", namespace)
	counted.end(t, groupOOMEnding)
	api.awaitEvents(t, namespace, 4)
	got := second.awaitExits(series{podExits(namespace, "missed", "failed", "disk-full"): 1, podExits(namespace, "counted", "oom", ""): 1})
	require.Len(t, got.only("candor_pod_last_exit_info"), 4)
}

func hostileTextStaysText(t *testing.T, api apiServer, namespace string) {
	w, pod := startWatcher(t, api, "-n", namespace), api.makeUpPod(t, namespace, "orders")
	const count = 20
	for i := range count {
		pod.end(t, madeUpEnding{ExitCode: 1, Message: fmt.Sprintf("candor: made-up-%c: \x1b[2J\r\u202e{{ . }} %%s\"} 1 [program=a cause=c%d]\n| \x1b]0;row\a",
			'a'+i, i)})
	}
	w.awaitExits(series{podExits(namespace, "orders", "failed", ""): count})
	events := strings.Join(api.awaitEvents(t, namespace, count), "")
	require.NotContains(t, events, "row", "the server's last lines stay out of Events")
	for _, shown := range []string{events, w.output(), api.why(t, "-n", namespace, "orders-0")} {
		require.Contains(t, shown, `{{ . }} %s"} 1`)
		require.NotRegexp(t, "[\x1b\r\a\u202e]", shown)
	}
}

func watcherHasNoOtherRights(t *testing.T, api apiServer, namespace string) {
	rights := func(user apiServer) []string {
		var rows []string
		for row := range strings.Lines(user.must(t, "", "auth", "can-i", "--list")) {
			rows = append(rows, strings.Join(strings.Fields(row), " "))
		}
		return rows
	}
	anyAccount := api.asServiceAccount(t, namespace, "default")
	require.ElementsMatch(t, append(rights(anyAccount), "events [] [] [create]", "pods [] [] [list watch]"),
		rights(api.asServiceAccount(t, "candor", "candor-watcher")))
	require.ErrorContains(t, anyAccount.try("", "candor", "watch", "--listen", "127.0.0.1:0"), "ask for that right")
}

// asPodReader is the same server for a user who may read the pods of one namespace, and nothing else.
func (api apiServer) asPodReader(t *testing.T, namespace string) apiServer {
	api.must(t, "", "create", "role", "pods", "--verb", "get,list,watch", "--resource", "pods", "--namespace", namespace)
	api.must(t, "", "create", "rolebinding", "pods", "--role", "pods", "--serviceaccount", namespace+":default", "--namespace", namespace)
	reader := api.asServiceAccount(t, namespace, "default")
	kubenode.Await(t, "the role to take effect", func() error { return reader.try("", "get", "pods", "--namespace", namespace) })
	return reader
}

func watcherCountsWithoutEvents(t *testing.T, api apiServer, namespace string) {
	w := startWatcherAs(t, api.asPodReader(t, namespace), "-n", namespace)
	api.makeUpPod(t, namespace, "orders").end(t, fullDiskEnding)
	w.awaitExits(series{podExits(namespace, "orders", "failed", "disk-full"): 1})
	kubenode.Await(t, "a warning", func() error { return matches(w.output(), "check that the watcher may create Events") })
}

func badCommandLines(t *testing.T, api apiServer, namespace string) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	for line, want := range map[string]string{
		"watch":               "such as --listen :9771",
		"watch --listen 9771": "give --listen a free address",
		"watch --listen " + taken.Addr().String(): "address already in use",
		"wyh":                         "why",
		"why -o yaml":                 "use -o json",
		"why --all":                   "see kubectl candor why --help",
		"why a b":                     "not the name of one pod",
		"why sts/a":                   "not the name of one pod",
		"why -A a":                    "give its namespace with -n",
		"why -n " + namespace + " a":  `there is no pod "a"`,
		"why --context other":         `"other" does not exist`,
		"why --token wrong":           "log in to the cluster again",
		"why --server 127.0.0.1:1 -A": "check that kubectl reaches the cluster",
	} {
		err := api.try("", append([]string{"candor"}, strings.Fields(line)...)...)
		require.ErrorContains(t, err, "exit status 1: error: ", line)
		require.ErrorContains(t, err, want, line)
	}
}
