//go:build k8s

package k8s

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func whyTellsOfFailures(t *testing.T, api apiServer, namespace string) {
	require.Contains(t, api.why(t, "-n", namespace), "There are no pods")
	require.Equal(t, "[]\n", api.why(t, "-n", namespace, "-o", "json"))

	startWatcher(t, api, "-n", namespace)
	orders, gone := api.makeUpPod(t, namespace, "orders"), api.makeUpPod(t, namespace, "gone")
	gone.end(t, groupOOMEnding)
	gone.delete(t)
	orders.end(t, fullDiskEnding)
	orders.end(t, cleanEnding) // so that only an Event has the failure
	api.makeUpPod(t, namespace, "fine").end(t, cleanEnding)
	require.NoError(t, api.makeUpPod(t, namespace, "silent").setStatus(
		`{"containerStatuses": [{"name": "db", "image": "db", "state": {"terminated": {"exitCode": 125}}}]}`))
	require.NoError(t, api.makeUpPod(t, namespace, "stuck").setStatus(
		`{"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3 nodes are available"}]}`))
	api.awaitEvents(t, namespace, 2)

	output, err := api.command("", "candor", "why", "-n", namespace).CombinedOutput()
	require.NoError(t, err)
	require.Regexp(t, `^POD +CONTAINER +NOW +REASON +CAUSE +FAILURES +RESTARTS +LAST\nstuck-0 +- +Blocked +Unschedulable `, string(output))
	require.Regexp(t, `\norders-0 +db +Ready +failed +disk-full +1\+ +2 +\w+ ago\n`, string(output))
	require.Regexp(t, `\ngone-0 +db +Deleted +oom +- +1 +- `, string(output))
	require.NoError(t, matches(string(output), "why/stuck-0: 0/3 nodes are available", "disk-full: Grow the volume", "1 pod, including why/silent-0."))
	require.NotContains(t, string(output), "fine-0")
	require.Regexp(t, `\nwhy +orders-0 +db `, api.why(t, "-A"))
	require.Len(t, api.whyJSON(t, "-n", namespace), 3)

	require.NoError(t, matches(api.why(t, "-n", namespace, "pod/orders-0"), "0 B free of 46.5 MiB", "runbook.md#disk-full"))
	require.Contains(t, api.why(t, "-n", namespace, "gone-0"), "Reason:     oom")
	require.Contains(t, api.why(t, "-n", namespace, "silent-0"), "exit code 125, and no message from candor")
	require.Contains(t, api.why(t, "-n", namespace, "fine-0"), "no failure is on record")
	require.Equal(t, "disk-full", api.whyJSON(t, "-n", namespace, "orders-0")[0].Containers[0].Failures[0].Cause)
}

func whyNeedsOnlyPods(t *testing.T, api apiServer, namespace string) {
	api.makeUpPod(t, namespace, "orders").end(t, fullDiskEnding)
	reader := api.asPodReader(t, namespace)
	output, err := reader.command("", "candor", "why", "-n", namespace, "orders-0").CombinedOutput()
	require.NoError(t, err)
	require.NoError(t, matches(string(output), "Cause:      disk-full", "Events cannot be read", `cannot get resource "pods/log"`))
	require.Len(t, reader.whyJSON(t, "-n", namespace), 1)
	require.ErrorContains(t, reader.try("", "candor", "why", "-A"), "one namespace (-n)")
}
