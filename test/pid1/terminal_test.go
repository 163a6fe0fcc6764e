package pid1

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/container"
)

const ctrlC, ctrlZ = "\x03", "\x1a"

func onTerminal(t *testing.T, args ...string) *container.Container {
	return container.Start(t, container.Spec{Args: args, Env: []string{"TERM=dumb", "HISTFILE=/dev/null"}, Terminal: true})
}

func TestAnInteractiveShellHasJobControl(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, "candor", "--", "bash", "--norc", "-i")
	term.Press("db 0 5 INT\n")
	term.Await("up ")
	term.Press(ctrlZ)
	term.Await("Stopped")
	term.Press("fg; echo job ended $?\n")
	db := term.AwaitDB()
	term.Until("fg", func() bool { return !strings.HasPrefix(term.Field(db, "State"), "T") })
	term.Press(ctrlC)
	term.Await("job ended 5")
	term.Press("exit 7\n")
	require.Equal(t, 7, term.Wait())
	require.NotContains(t, term.Output(), "no job control")
}

func TestCtrlCReachesTheServerOnceAndItsSuccessStands(t *testing.T) {
	t.Parallel()
	address := container.Address()
	term := onTerminal(t, "candor", "--ready", "exec:true", "--listen", address, "--", "db", "0.3", "0", "INT")
	term.AwaitDB()
	term.AwaitRoute(address, "/readyz", 200)
	term.Press(ctrlC)
	require.Equal(t, 0, term.Wait())
	term.Await("flushed")
}

func TestCandorLogsFromTheBackgroundOfATerminalThatForbidsIt(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, container.ScriptArgs("stty tostop; exec db 999 0")...)
	term.AwaitDB()
	term.Signal(unix.SIGTERM)
	term.Await(" candor: ")
	term.Await("flushing")
	term.Stop()
	term.RequireEnding(1, "failed")
}

func TestEachRestartGetsTheTerminal(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, container.ScriptArgs("read code; echo read $code.; exit $code", "--restart", "on-failure", "--backoff", "0")...)
	term.Press("3\n0\n")
	require.Equal(t, 0, term.Wait())
	require.Regexp(t, `(?s)read 3\..*read 0\.`, term.Output())
}

func TestTheTerminalGoesBackToTheScriptThatRanCandor(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, "sh", "-c", `candor -- sh -c 'read word; echo inner $word'; read word; echo outer $word`)
	term.Press("one\ntwo\n")
	require.Equal(t, 0, term.Wait())
	term.Await("inner one")
	term.Await("outer two")
}

func TestCandorInTheBackgroundLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	term := onTerminal(t, "bash", "--norc", "-i")
	term.Press("candor -- db 0 0 &\n")
	term.Await("up ")
	term.Press("kill %1; wait %1; echo job ended $?; exit\n")
	term.Await("job ended 0")
}
