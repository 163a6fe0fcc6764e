//go:build servers

package text_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestSplitAgreesWithPython(t *testing.T) {
	python := need.Program(t, "/usr/bin/python3", "python3")
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("ab  \t\n\r\v\"\"''\\\\#$=é\u00a0")
	lines := make([]string, 20000)
	for i := range lines {
		for range random.IntN(12) {
			lines[i] += string(alphabet[random.IntN(len(alphabet))])
		}
	}
	input, err := json.Marshal(lines)
	require.NoError(t, err)
	cmd := exec.Command(python, "-c", `
import json, shlex, sys
def split(line):
    try:
        return shlex.split(line)
    except ValueError:
        return None
json.dump([split(line) for line in json.load(sys.stdin.buffer)], sys.stdout)`)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.Output()
	require.NoError(t, err)
	var want [][]string
	require.NoError(t, json.Unmarshal(output, &want))
	for i, line := range lines {
		got, err := text.SplitWords(line)
		require.Equal(t, want[i] == nil, err != nil, "%q", line)
		if err == nil {
			require.Equal(t, want[i], append([]string{}, got...), "%q", line)
		}
	}
}
