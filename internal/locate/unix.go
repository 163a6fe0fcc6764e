package locate

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/process"
)

// unixSocket is a Unix socket that listens at a path.
type unixSocket struct {
	path  string
	inode uint64
}

func listeningUnixSockets() []unixSocket {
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

// chooseUnixSocket returns the path at which a server with no TCP port takes clients, or "".
// The temporary server of a first boot has no port either, but it never is the command itself.
func chooseUnixSocket(db *database.Database, command process.PID, holders []holder, sockets []unixSocket) string {
	for _, h := range holders {
		i := slices.IndexFunc(sockets, func(s unixSocket) bool { return slices.Contains(h.inodes, s.inode) })
		if i >= 0 && db.IsServer(h.name) && (db.Setup == nil || h.pid == command) {
			return sockets[i].path
		}
	}
	return ""
}
