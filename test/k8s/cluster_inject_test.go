//go:build k8s

package k8s

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// These are TestCluster's cases for the webhook.

func (c cluster) enable(t *testing.T, namespace string) {
	c.must(t, "", "label", "namespace", namespace, "candor=enabled")
	c.node.Await(t, "the namespace's service account", func() error { return c.try("", "get", "serviceaccount/default", "--namespace", namespace) })
	c.node.Await(t, "the webhook to act", func() error { return c.tryInjection(t, namespace) })
}

func (c cluster) list(t *testing.T, arguments ...string) string {
	output, err := c.command("", append([]string{"candor", "list", "--registry", c.registry}, arguments...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Log("\n" + string(output))
	return string(output)
}

// theGuide runs the last two of the five commands in docs/guides/kubernetes.md.
func (c cluster) theGuide(t *testing.T, namespace string) {
	c.enable(t, namespace)
	c.must(t, "", "apply", "-f", "../../examples/kubernetes/try-it.yaml")
	c.node.Await(t, "a cause", func() error { return matches(c.why(t, "--namespace", namespace), "redis-0", "bad-config") })
	t.Log("\n" + c.why(t, "--namespace", namespace))
}

func (c cluster) injected(t *testing.T, namespace string) {
	c.enable(t, namespace)
	c.startPostgres(t, namespace, "postgres:17")
	inPod := func(script string) []string {
		return []string{"exec", "--namespace", namespace, "postgres-0", "--container=db", "--", "sh", "-c", script}
	}
	require.Equal(t, "/usr/bin/candor\n", c.must(t, "", inPod("readlink /proc/1/exe")...))
	_ = c.try("", inPod(`kill -KILL $(head -n 1 "$PGDATA/postmaster.pid")`)...) // The container's end may take the exec with it.
	c.node.Await(t, "the crash", func() error {
		return matches(c.why(t, "--namespace", namespace, "postgres-0"), "Reason:     signaled", "postgres was killed by SIGKILL")
	})
	c.awaitPod(t, namespace, "{.status.containerStatuses[0].restartCount} "+readyPath, "1 true")

	// These need not run to be listed, and would cost the emulator time.
	create := func(namespace, patch string) {
		pod := strings.Replace(postgresPod(t, patch), `"spec": {`, `"spec": {"schedulingGates": [{"name": "never"}], `, 1)
		c.must(t, pod, "create", "--namespace", namespace, "-f", "-")
	}
	create(namespace, `metadata: {name: opted-out, labels: {candor: disabled}}`)
	create(namespace, `metadata: {name: misspelt, annotations: {candor/preset: postgress}}`)
	create(namespace, "metadata: {name: private}\n"+withImage("localhost:1/postgres:17"))
	create("default", `metadata: {name: elsewhere}`)
	c.node.Await(t, "the webhook's Event", func() error { return matches(c.list(t, "--namespace", namespace), "the webhook said") })
	listing := c.list(t, "-A")
	for _, row := range []string{
		`injected +postgres-0 +db +` + kubernetesImage,
		`injected +opted-out +db +none +the pod is labelled candor=disabled`,
		`injected +misspelt +db +none +the annotation candor/preset has a value`,
		`injected +private +db +none +the webhook said: .*localhost:1 is not among the registries`,
		`default +elsewhere +db +none +its namespace is not labelled`,
		`No database was recognised in \d+ other pod\(s\), of candor/candor-watcher, candor/candor-webhook`,
	} {
		require.Regexp(t, "(?m)^"+row, listing)
	}

	c.must(t, "", "delete", "pods", "opted-out", "misspelt", "private", "--namespace", namespace)
	kubenode.Output(t, c.helm(t, "uninstall", "candor", "--namespace=candor"))
	require.Empty(t, c.must(t, "", "get", "mutatingwebhookconfigurations,clusterroles", "--selector=app.kubernetes.io/name=candor"))
	c.node.Await(t, "the webhook to stop acting", func() error {
		if c.tryInjection(t, namespace) == nil {
			return errors.New("it still acts")
		}
		return nil
	})
	old := c.podField(t, namespace, "{.metadata.uid}")
	c.must(t, "", "delete", "pod/postgres-0", "--namespace", namespace, "--wait=false")
	c.awaitSuccessor(t, namespace, old)
	require.NotContains(t, c.podField(t, namespace, "{.metadata.labels}{.metadata.annotations}{.spec}"), "candor")
	require.Contains(t, c.must(t, "", inPod("readlink /proc/1/exe")...), "bin/postgres")
	require.Regexp(t, `postgres-0 +db +none +the webhook is not installed`, c.list(t, "--namespace", namespace))
}
