package servers

import (
	"strings"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// Redis prepares a server that saves dump.rdb only when it stops. Settings can be appended to Args.
func Redis(t testing.TB) *Server {
	t.Helper()
	s := prepare(t, "redis", "")
	s.Args = []string{need.Program(t, "redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", s.Port(), "--dir", s.Dir, "--save", "86400 1"}
	s.Serving = func() bool {
		reply, _ := RedisCommand(t, s, "ping")
		return reply == "PONG"
	}
	s.Clean = func(output string) bool {
		return strings.Contains(output, "DB saved on disk") && strings.Contains(output, "ready to exit")
	}
	return s
}

// RedisCommand runs a command in Redis, and returns the reply.
func RedisCommand(t testing.TB, s *Server, words ...string) (string, error) {
	return s.Run(append([]string{need.Program(t, "redis-cli", "redis-tools"), "-h", "127.0.0.1", "-p", s.Port()}, words...)...)
}
