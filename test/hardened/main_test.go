//go:build servers

// Package hardened tests candor in containers that have fewer capabilities, lower limits or a poorer /proc than usual.
package hardened

import (
	"slices"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestMain(m *testing.M) { container.Main(m) }

// hardened goes before a command line. It leaves root only what an entry point needs to chown its data and switch user.
var hardened = []string{"setpriv", "--bounding-set=-all,+chown,+dac_override,+fowner,+setgid,+setuid", "--inh-caps=-all"}

// as goes before a command in a script, and switches user as gosu does.
func as(uid string) string { return "setpriv --clear-groups --regid=" + uid + " --reuid=" + uid + " " }

func startHardened(t *testing.T, script string, flags ...string) *container.Container {
	t.Helper()
	need.Root(t)
	return container.Start(t, container.Spec{Args: slices.Concat(hardened, container.ScriptArgs(script, flags...))})
}
