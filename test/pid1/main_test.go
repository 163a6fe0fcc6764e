// Package pid1 tests the core as PID 1: endings, signals, stops and restarts.
package pid1

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestMain(m *testing.M) {
	if os.Getenv(faultVariable) != "" {
		os.Exit(superviseWithFaults())
	}
	if os.Getenv(reapVariable) != "" {
		os.Exit(reportReapedStatus())
	}
	container.Main(m)
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// awaitNumber waits for a line "LABEL N", and returns N.
func awaitNumber(c *container.Container, label string) int {
	var match []string
	line := regexp.MustCompile(`(?m)^` + label + ` (\d+)\n`)
	c.Until(label, func() bool {
		match = line.FindStringSubmatch(c.OutputSoFar())
		return match != nil
	})
	n, _ := strconv.Atoi(match[1])
	return n
}

// requireFlushed stops the container, and checks that db got its signal once and had its time.
func requireFlushed(t *testing.T, c *container.Container) {
	t.Helper()
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Regexp(t, `(?s)flushing\n.*flushed\n.*candor: stopped`, c.Output())
}
