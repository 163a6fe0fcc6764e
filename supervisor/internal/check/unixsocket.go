package check

import (
	"bufio"
	"io"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// unixSocket is a Unix socket that listens at a path.
type unixSocket struct {
	path  string
	inode uint64
}

// listeningUnixSockets returns the Unix sockets of the whole pod, or nil if the database cannot be checked at one.
func (l *Locator) listeningUnixSockets() []unixSocket {
	if !l.db.MayTryUnixSocket {
		return nil
	}
	table, err := os.Open("/proc/self/net/unix")
	if err != nil {
		return nil
	}
	defer table.Close()
	return parseUnixSockets(table)
}

// parseUnixSockets parses /proc/net/unix. It leaves out abstract sockets.
func parseUnixSockets(table io.Reader) (list []unixSocket) {
	const (
		flags, inode, columns = 3, 6, 7 // The path, which may contain spaces, follows these seven columns.
		listening             = "00010000"
	)
	for lines := bufio.NewScanner(table); lines.Scan(); {
		head, path, found := strings.Cut(lines.Text(), " /")
		if fields := strings.Fields(head); found && len(fields) == columns && fields[flags] == listening {
			number, _ := strconv.ParseUint(fields[inode], 10, 64)
			list = append(list, unixSocket{"/" + path, number})
		}
	}
	return list
}

// alsoAtUnixSocket returns the Unix socket of a server that has answered at a TCP port, or nil if it has none.
func (l *Locator) alsoAtUnixSocket() *url.URL {
	if !l.confirmed || l.unixPath != "" {
		return nil
	}
	return l.unixURL(l.unixSocketOf(l.server, l.listeningUnixSockets()))
}

func (l *Locator) unixURL(path string) *url.URL {
	if path == "" {
		return nil
	}
	return &url.URL{Scheme: l.db.Scheme + "+unix", Path: path}
}

// unixSocketOf returns the path at which a server process takes clients. It returns "" for a process that is no server.
func (l *Locator) unixSocketOf(p process, sockets []unixSocket) string {
	if !l.db.IsServer(p.name) {
		return ""
	}
	given := p.settings()
	for _, candidate := range sockets {
		owned := slices.Contains(p.socketInodes, candidate.inode)
		// If /proc hides the process's descriptors, go by who owns the socket's file, since /proc/net/unix names no user.
		var file syscall.Stat_t
		if p.fdsHidden && !slices.Contains(l.preexistingUnix, candidate) && syscall.Stat(candidate.path, &file) == nil {
			owned = uint64(file.Uid) == p.uid && (given["socket"] == nil || slices.Contains(given["socket"], candidate.path))
		}
		// Skip MySQL's second socket, which speaks its X protocol.
		if owned && !strings.HasSuffix(candidate.path, "/mysqlx.sock") && !slices.Contains(given["mysqlxsocket"], candidate.path) {
			return candidate.path
		}
	}
	return ""
}

// isFinalServer reports whether a server with no TCP port is the real one, and not the temporary server that an entry point runs while it
// creates a new database. A server is the real one if it is the command (the process that candor started), or the child of a command such
// as mysqld_safe. It is also the real one unless the entry point has added an option such as --skip-networking to the user's arguments.
func (l *Locator) isFinalServer(server process, command model.PID, processes []process) bool {
	switch {
	case l.db.Setup == nil, server.pid == command:
		return true
	case l.db.NoPortOption == "":
		return false
	}
	for _, p := range processes {
		if p.pid == command && p.pid == server.parent && slices.Contains(l.db.CommandNames, p.name) {
			return true
		}
	}
	countNoPort := func(args []string) int {
		return strings.Count(strings.ReplaceAll(strings.Join(args, " "), "_", "-"), l.db.NoPortOption)
	}
	args := server.args() // A process that is exiting has no arguments.
	return args[0] != "" && countNoPort(args) <= countNoPort(l.args)
}
