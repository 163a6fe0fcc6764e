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

// unixSockets returns those of the whole pod, if the database may be asked at one.
func (s *Locator) unixSockets() []unixSocket {
	if !s.db.MayTryUnixSocket {
		return nil
	}
	table, err := os.Open("/proc/self/net/unix")
	if err != nil {
		return nil
	}
	defer table.Close()
	return parseUnixSockets(table)
}

func parseUnixSockets(table io.Reader) (list []unixSocket) {
	const (
		flags, inode, columns = 3, 6, 7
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

// UnixAddress returns a second way to a server that has answered at a TCP port, or nil.
func (s *Locator) UnixAddress() *url.URL {
	if !s.known || s.path != "" {
		return nil
	}
	return s.unixAddress(s.socketOf(s.holder, s.unixSockets()))
}

func (s *Locator) unixAddress(path string) *url.URL {
	if path == "" {
		return nil
	}
	return &url.URL{Scheme: s.db.Scheme + "+unix", Path: path}
}

// socketOf returns the path at which a process takes clients, if it is a server, or "".
func (s *Locator) socketOf(h holder, sockets []unixSocket) string {
	if !s.db.IsServer(h.name) {
		return ""
	}
	given := h.settings()
	for _, candidate := range sockets {
		held := slices.Contains(h.inodes, candidate.inode)
		// The kernel's table names no user, but the socket's file has an owner.
		if file := new(syscall.Stat_t); h.opaque && !slices.Contains(s.earlierUnix, candidate) && syscall.Stat(candidate.path, file) == nil {
			held = uint64(file.Uid) == h.uid && (given["socket"] == nil || slices.Contains(given["socket"], candidate.path))
		}
		// MySQL has a second socket, for its X protocol.
		if held && !strings.HasSuffix(candidate.path, "/mysqlx.sock") && !slices.Contains(given["mysqlxsocket"], candidate.path) {
			return candidate.path
		}
	}
	return ""
}

// isLasting tells a server that has no TCP port from an entry point's temporary one, which has none either.
// That one is never the command, nor is its launcher, and the script has taken away its port.
func (s *Locator) isLasting(server holder, command model.PID, holders []holder) bool {
	switch {
	case s.db.Setup == nil, server.pid == command:
		return true
	case s.db.NoPortOption == "":
		return false
	}
	for _, h := range holders {
		if h.pid == command && h.pid == server.parent && slices.Contains(s.db.Commands, h.name) {
			return true
		}
	}
	count := func(args []string) int {
		return strings.Count(strings.ReplaceAll(strings.Join(args, " "), "_", "-"), s.db.NoPortOption)
	}
	args := server.args() // A process that is ending has none.
	return args[0] != "" && count(args) <= count(s.args)
}
