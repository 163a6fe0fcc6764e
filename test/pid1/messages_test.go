package pid1

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestTheTerminationMessageIsTheLastLogLine(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"false"}, {"sh", "-c", "kill -9 $$"}, {"no-such-program"}, {"/" + strings.Repeat("é/", 900)}} {
		path := container.File(t, "")
		c := container.Candor(t, append([]string{"--termination-log", path, "--"}, command...)...)
		verdict := c.Verdict()
		// The longest story gives way to the labels.
		require.Regexp(t, "^"+regexp.QuoteMeta(strings.ToValidUTF8(verdict[:min(len(verdict), 900)], ""))+`.* \[program=\S+\]\n$`, readFile(t, path))
		require.LessOrEqual(t, max(len(verdict)+1, len(readFile(t, path))), 1024)
		require.Contains(t, verdict, fmt.Sprintf("Exit code %d.", c.Wait()))
	}
}

func TestTheDefaultTerminationLog(t *testing.T) {
	t.Parallel()
	const emptyDev = "mount -n -t tmpfs none /dev"
	mounted := func(flags ...string) string {
		path := container.File(t, "")
		setup := emptyDev + "; touch /dev/termination-log; mount -n --bind " + path + " /dev/termination-log"
		container.Start(t, container.Spec{Setup: setup, Args: container.ScriptArgs("exit 3", flags...)}).RequireEnding(3, "failed")
		return readFile(t, path)
	}
	require.Regexp(t, "^candor: failed: ", mounted())
	require.Empty(t, mounted("--termination-log", "off"))

	c := container.Start(t, container.Spec{Setup: emptyDev, Args: []string{"sh", "-c", "candor -- true; ls /dev"}})
	require.Equal(t, 0, c.Wait())
	require.Empty(t, c.Output(), "it is never created")
}

func TestTheProgramsOwnTerminationMessageIsKept(t *testing.T) {
	t.Parallel()
	for _, redirect := range []string{">", ">>", "1<>"} {
		gate := container.NewGate(t)
		path := container.File(t, "")
		c := container.Script(t, gate.Wait()+"; printf 'bad page 7' "+redirect+path+"; exit 3", "--termination-log", path)
		c.Until("the note", func() bool { return readFile(t, path) != "" })
		gate.Open()
		require.Equal(t, c.Verdict()+" [program=sh]\nbad page 7", readFile(t, path), redirect)
	}
}

func TestANoteInAdvanceIsTrueIfCandorIsKilled(t *testing.T) {
	t.Parallel()
	path := container.File(t, "")
	c := container.Script(t, "exec db 999 0", "--termination-log", path, "--name", "postgres")
	note := func(text string) {
		c.Until(text, func() bool { return strings.Contains(readFile(t, path), text) })
	}
	c.AwaitDB()
	note("candor: unreported: killed with no chance to report while running postgres")
	c.Signal(syscall.SIGTERM)
	note("while stopping postgres")
	c.Await("flushing")
	c.Signal(syscall.SIGKILL)
	require.Equal(t, 137, c.Wait())
	require.Regexp(t, `^candor: unreported: .* \(asked at \d\d:\d\d:\d\dZ\); the grace period is probably too short.*\n$`, readFile(t, path))
}

func TestATerminationLogThatCannotBeWrittenIsOneWarning(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]container.Spec{
		"no directory": {Args: container.ScriptArgs("exec db 0 0", "--termination-log", "/no/such/file")},
		"a full disk": {
			Setup: "mount -n -t tmpfs -o size=4k none /mnt; head -c 4096 /dev/zero >/mnt/filler",
			Args:  container.ScriptArgs("exec db 0 0", "--termination-log", "/mnt/log"),
		},
	} {
		c := container.Start(t, spec)
		c.AwaitDB()
		requireFlushed(t, c)
		require.Equal(t, 1, strings.Count(c.Output(), "cannot write the termination message"), name)
	}
}

func TestAPlainCommandThatCompletesPrintsNothingOfCandors(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--", "echo", "hello")
	require.Equal(t, 0, c.Wait())
	require.Equal(t, "hello\n", c.Output())
}

func TestLogsGoToStderrAndRespectTheLevel(t *testing.T) {
	t.Parallel()
	for _, spec := range []container.Spec{
		{Args: container.ScriptArgs("exec db 0 0"), Setup: "exec 2>/dev/null"},
		{Args: container.ScriptArgs("exec db 0 0", "--log-level", "warn")},
	} {
		c := container.Start(t, spec)
		c.AwaitDB()
		require.Equal(t, 0, c.Stop())
		require.NotContains(t, c.Output(), "candor")
	}
}

func TestJSONLogs(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "exit 3", "--log-format", "json", "--log-level", "debug", "--name", `a "name"`)
	require.Equal(t, 3, c.Wait())
	var last struct {
		Time                        time.Time
		Level, Msg, Program, Reason string
		Code                        int `json:"exit_code"`
	}
	for line := range strings.Lines(c.Output()) {
		require.NoError(t, json.Unmarshal([]byte(line), &last), line)
	}
	require.Equal(t, []string{"error", `a "name"`, "failed"}, []string{last.Level, last.Program, last.Reason})
	require.Equal(t, 3, last.Code)
	require.NotZero(t, last.Time)
	require.Regexp(t, "^candor: failed: ", last.Msg)
}

const secret = "hunter2"

func TestNoArgumentVariableOrPasswordIsEverShown(t *testing.T) {
	t.Parallel()
	address, dir := container.Address(), container.Dir(t)
	flags := []string{
		"--log-level", "debug", "--listen", address, "--state-dir", dir, "--termination-log", dir + "/message", "--check-interval", "20ms",
		"--pre-stop", "false " + secret, "--ready", "exec:false " + secret,
		"--ready", "redis://:" + secret + "@" + container.Address(), "--ready", "http://user:" + secret + "@" + container.Address() + "/?key=" + secret,
		"--", "sh", "-c", "db 0 3 TERM " + secret + "; :",
	}
	env := []string{"PASSWORD=" + secret, "CANDOR_STOP_SIGNALS=" + secret}
	c := container.Start(t, container.Spec{Args: append([]string{"candor"}, flags...), Env: env})
	c.AwaitDB()
	c.Until("all checks having failed", func() bool {
		_, body := c.Get(address, "/status")
		return strings.Count(body, "refused") >= 2 && strings.Contains(body, "code 1")
	})
	var shown []string
	for _, route := range []string{"/readyz", "/livez", "/status", "/metrics"} {
		_, body := c.Get(address, route)
		shown = append(shown, body)
	}
	for _, args := range [][]string{{"status"}, {"status", "--json"}, append([]string{"config"}, flags...)} {
		output, _ := c.Exec(append([]string{"candor"}, args...)...)
		shown = append(shown, output)
	}
	c.Stop()
	c.RequireEnding(3, "failed")
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		shown = append(shown, readFile(t, dir+"/"+file.Name()))
	}
	for _, text := range append(shown, c.Output()) {
		require.NotContains(t, text, secret)
	}
}

func TestAMistakeDoesNotShowASecretEither(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"--", "no-such-program", secret},
		{"--", "redis-server --requirepass " + secret},
		{"--", "/usr/bin/redis-server --requirepass " + secret},
		{"--", "psql postgres://user:" + secret + "@db"},
		{"--", "PASSWORD=" + secret, "postgres"},
		{"config", "--", "redis-server --requirepass " + secret},
		{"config", "--", "PASSWORD=" + secret, "postgres"},
		{"config", "--pre-stop", "PASSWORD=" + secret + " drain"},
		{"redis-server", "--requirepass", secret},
		{"redis-server --requirepass " + secret},
		{"PASSWORD=" + secret, "postgres"},
		{"--signal-group", "redis-server", secret},
		{"--requirepass=" + secret, "--", "true"},
		{"--pre-stop", "drain '" + secret, "--", "true"},
		{"--ready", "reddis://:" + secret + "@127.0.0.1:1", "--", "true"},
	} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			c := container.Start(t, container.Spec{Args: slices.Concat([]string{"candor"}, args)})
			c.Wait()
			require.NotEmpty(t, c.Output())
			require.NotContains(t, c.Output(), secret)
		})
	}
}
