// Package servers prepares real databases for tests. It starts none: each
// launcher makes a fresh data directory and says how to run a server on it.
package servers

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

// Server is a database that is ready to be started, any number of times.
type Server struct {
	Preset  string   // candor's name for it
	Args    []string // runs it in the foreground, logging to stdout or stderr
	Env     []string // the variables that Args needs
	Address string   // on loopback
	Dir     string   // its data directory; the parent is for sockets and settings
	User    string   // whom it must run as, or "" for whoever runs the test
	// Network is where Address is. Each server has its own, until a test gives it another's.
	Network *container.Network

	// Serving asks the server once, without any of candor's code.
	Serving func() bool
	// Clean reports whether the run that printed output, now ended, shut down in good order.
	Clean func(output string) bool
}

// systemPath ends a PATH in Server.Env.
const systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"

// Launcher prepares a server, or skips the test if the machine has none.
type Launcher func(testing.TB) *Server

// Port returns the port of Address.
func (s *Server) Port() string { return s.Address[strings.LastIndexByte(s.Address, ':')+1:] }

// Beside returns the path of a scratch file outside the data directory.
func (s *Server) Beside(name string) string { return filepath.Join(filepath.Dir(s.Dir), name) }

// ListenEverywhere has a Postgres, MariaDB or Redis listen on 0.0.0.0, as a server that is never taken for a
// set-up's temporary one does. Its network still has only loopback.
func (s *Server) ListenEverywhere() *Server {
	for i, arg := range s.Args {
		s.Args[i] = strings.ReplaceAll(arg, "127.0.0.1", "0.0.0.0")
	}
	return s
}

// CopyData fills an empty server's data directory from another's, which is much quicker than a set-up.
func (s *Server) CopyData(t testing.TB, from *Server) *Server {
	t.Helper()
	s.setUp(t, "cp", "-a", from.Dir+"/.", s.Dir)
	return s
}

// Flags returns all that candor needs to know: the preset, the address and any user.
func (s *Server) Flags() []string {
	flags := []string{"--preset", s.Preset, "--db-address", s.Address}
	if s.User != "" {
		flags = append(flags, "--user", s.User)
	}
	return flags
}

// Start runs the server under candor as PID 1, with Flags and then these flags.
func (s *Server) Start(t testing.TB, flags ...string) *container.Container {
	t.Helper()
	return container.Start(t, container.Spec{Network: s.Network, Env: s.Env, Args: slices.Concat([]string{"candor"}, s.Flags(), flags, []string{"--"}, s.Args)})
}

func prepare(t testing.TB, preset, owner string) *Server {
	t.Helper()
	s := &Server{Preset: preset, Address: container.Address(), Dir: filepath.Join(container.Dir(t), "data"), User: owner, Network: container.NewNetwork(t)}
	require.NoError(t, os.Mkdir(s.Dir, 0o700))
	if owner != "" {
		need.Root(t)
		account, err := user.Lookup(owner)
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		require.NoError(t, os.Chown(s.Dir, uid, gid))
	}
	return s
}

// Run runs a client or a set-up tool in the server's network.
func (s *Server) Run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), container.Patience)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", append(os.Environ(), "LC_ALL=C"), &output, &output
	err := s.Network.Enter(cmd.Run)
	return strings.TrimSpace(output.String()), err
}

func (s *Server) setUp(t testing.TB, args ...string) {
	t.Helper()
	output, err := s.Run(args...)
	require.NoError(t, err, output)
}

// answers sends a request whose reply is short, and reports whether that contains want.
// It reads only once, since a ZooKeeper that is still starting refuses and then never hangs up.
func (s *Server) answers(request, want string) bool {
	conn, err := s.Network.TryDial(s.Address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	reply := make([]byte, 4096)
	n, _ := conn.Read(reply)
	return bytes.Contains(reply[:n], []byte(want))
}

func printed(text string) func(string) bool {
	return func(output string) bool { return strings.Contains(output, text) }
}
