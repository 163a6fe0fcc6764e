package servers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// An OP_MSG that holds {ping: 1, $db: "admin"}, and the field ok: 1.0.
const (
	mongoPing = "\x33\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\xdd\x07\x00\x00" + "\x00\x00\x00\x00\x00" +
		"\x1e\x00\x00\x00\x10ping\x00\x01\x00\x00\x00\x02$db\x00\x06\x00\x00\x00admin\x00\x00"
	mongoOK = "\x01ok\x00\x00\x00\x00\x00\x00\x00\xf0\x3f"
)

// MongoDB prepares a standalone server. Settings can be appended to Args.
// Debian has no package of it, so only a machine with micromamba is expected to have one.
func MongoDB(t testing.TB) *Server {
	t.Helper()
	const installed = "/opt/candor-ci/mongodb/bin"
	if !found("mongod") && !found(installed+"/mongod") && !found("micromamba") {
		t.Skip("needs mongod, and there is no micromamba to install it with")
	}
	s := prepare(t, "mongodb", "")
	s.Args = []string{
		need.Program(t, "mongod", "mongodb of conda-forge", installed), "--dbpath", s.Dir,
		"--bind_ip", "127.0.0.1", "--port", s.Port(), "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25",
	}
	s.Serving = func() bool { return s.answers(mongoPing, mongoOK) }
	s.Clean = func(string) bool { // it empties its lock file last
		lock, err := os.ReadFile(filepath.Join(s.Dir, "mongod.lock"))
		return err == nil && len(lock) == 0
	}
	return s
}
