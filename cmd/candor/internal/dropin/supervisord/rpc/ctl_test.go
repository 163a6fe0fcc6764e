package rpc_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"

	"github.com/stretchr/testify/assert"
)

type result struct {
	output string
	exit   int
}

func ours(args ...string) result {
	var output bytes.Buffer
	exit := rpc.Supervisorctl(args, &output, &output)
	return result{output.String(), exit}
}

func writeConfig(t *testing.T, text string) string {
	file := t.TempDir() + "/supervisord.conf"
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func TestClearErrors(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html/>") }))
	defer web.Close()
	t.Chdir(strings.TrimSuffix(writeConfig(t, "[supervisorctl]\nserverurl="+web.URL), "supervisord.conf"))
	for line, want := range map[string]result{
		"":                         {"no interactive mode", 2},
		"-i status":                {"no interactive mode", 2},
		"-z":                       {"-z is not an option", 2},
		"-c none status":           {"none: cannot be read", 2},
		"-s ftp://u:hunter2@x pid": {"must be http://HOST:PORT or unix://PATH", 2},
		"fg db":                    {`no action "fg"`, 1},
		"--help":                   {"Usage:", 0},
		"status":                   {"cannot read the answer from " + web.URL, 1},
		"-s " + strings.Replace(web.URL, "//", "//u:hunter2@", 1) + " pid": {"cannot read the answer from " + web.URL, 1},
	} {
		got := ours(strings.Fields(line)...)
		assert.Contains(t, got.output, want.output, line)
		assert.NotContains(t, got.output, "hunter2")
		assert.Equal(t, want.exit, got.exit, line)
	}
}
