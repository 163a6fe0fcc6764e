//go:build torture

// Package torture tries to shake candor as PID 1. Whatever happens, the exit
// code and the reason must be the right ones, and no stop request may be lost.
//
// The short form runs by default, and the full one with CANDOR_TEST_FULL=1.
// CANDOR_TEST_SEED repeats a run's choices, though not the scheduler's.
package torture

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

var seed uint64

func TestMain(m *testing.M) {
	// container.Main starts this binary again, and the variable takes the seed along.
	if os.Getenv("CANDOR_TEST_SEED") == "" {
		_ = os.Setenv("CANDOR_TEST_SEED", fmt.Sprint(rand.Uint64()))
		fmt.Println("CANDOR_TEST_SEED=" + os.Getenv("CANDOR_TEST_SEED"))
	}
	var err error
	if seed, err = strconv.ParseUint(os.Getenv("CANDOR_TEST_SEED"), 10, 64); err != nil {
		fmt.Fprintf(os.Stderr, "CANDOR_TEST_SEED=%s is not a whole number; copy it from an earlier run\n", os.Getenv("CANDOR_TEST_SEED"))
		os.Exit(2)
	}
	container.Main(m)
}

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(stream))) }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// wrappers are scripts that stay between candor and the server, for use with --server db.
var wrappers = []string{"db 0.01 0; :", "db 0.01 0 | cat", "db 0.01 0 & wait", "sh -c 'db 0.01 0; :'; :"}

// patientServer returns a script that prints "got TERM" for each one, and exits 0 only once finish is called.
func patientServer(t *testing.T) (text string, finish func()) {
	path := filepath.Join(container.Dir(t), "finish")
	return "trap 'echo got TERM' TERM; echo up $$; until [ -e " + path + " ]; do sleep 0.05; done",
		func() { require.NoError(t, os.WriteFile(path, nil, 0o644)) }
}

// status returns one field of PID 1's /proc status, or "" once it is gone.
func status(c *container.Container, field string) string {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.PID()))
	_, rest, _ := strings.Cut(string(table), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// requireMessage checks the exit code, and the reason in the termination message.
func requireMessage(t *testing.T, c *container.Container, path string, code int, reason string) string {
	t.Helper()
	require.Equal(t, code, c.Wait())
	message, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Regexp(t, fmt.Sprintf(`^candor: %s: .*Exit code %d\. \[program=.*\]\n$`, reason, code), string(message))
	return strings.TrimSpace(string(message))
}
