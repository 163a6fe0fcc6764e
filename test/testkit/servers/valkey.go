package servers

import "testing"

// Valkey is Redis with Valkey's server in its place.
func Valkey(t testing.TB) *Server {
	t.Helper()
	server := fromCondaForge(t, "valkey", "valkey-server")
	s := Redis(t)
	s.Args[0] = server
	return s
}
