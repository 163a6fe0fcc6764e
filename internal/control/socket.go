package control

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
)

// peerTimeout is how long either end of the local socket waits for the other.
const peerTimeout = 5 * time.Second

// addressPrefix returns a prefix for abstract Unix socket names that is unique to the container. Such names belong to
// the network namespace, which a whole pod or node may share, so without the prefix two containers' names could collide.
func addressPrefix() string {
	// The prefix has the inode numbers of the PID and mount namespaces. The gVisor sandbox makes up new inode numbers
	// at each stat, so under gVisor the prefix has a mount id instead.
	var filesystem unix.Statfs_t
	if unix.Statfs("/proc/self/ns/pid", &filesystem) != nil || filesystem.Type != unix.NSFS_MAGIC {
		return "@candor/mount/" + firstMountID("self") + "/"
	}
	var pid, mount unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &pid)
	_ = unix.Stat("/proc/self/ns/mnt", &mount)
	return fmt.Sprintf("@candor/%d/%d/", pid.Ino, mount.Ino)
}

// Address returns the abstract socket name of the candor with that pid.
func Address(pid int) string { return addressPrefix() + strconv.Itoa(pid) }

// runningCandors returns the pids of the candors that listen in this container, lowest first.
func runningCandors() (pids []int) {
	marker := " " + addressPrefix()
	for line := range strings.Lines(linux.ReadText("/proc/net/unix")) {
		_, rest, _ := strings.Cut(line, marker)
		if pid, err := strconv.Atoi(strings.TrimSpace(rest)); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// InContainer reports whether a process shares candor's PID and mount namespaces. It
// compares mount ids, which unlike the namespace links are readable across users.
func InContainer(pid int) bool {
	own := firstMountID("self")
	return pid > 0 && own != "" && firstMountID(strconv.Itoa(pid)) == own
}

// MountsReadable reports whether /proc/PID/mountinfo, on which [InContainer] relies, can be read. It cannot once the process has exited.
func MountsReadable(pid int) bool { return firstMountID(strconv.Itoa(pid)) != "" }

// firstMountID returns the first id in the mount table of a process, which is given as a pid or as "self".
func firstMountID(process string) string {
	id, _, _ := strings.Cut(linux.ReadText("/proc/"+process+"/mountinfo"), " ")
	return id
}

var (
	errOtherUser   = errors.New("only root and candor's own user may use its socket; run this as one of them")
	errUnknownPeer = errors.New("cannot tell who is at the other end of candor's socket")
)

// verifyPeer returns the pid at the other end of a connection. It fails unless that process is in this container
// and, without allowAnyUser, runs as root or as the caller's user. The pid is also returned with errOtherUser.
func verifyPeer(conn *net.UnixConn, allowAnyUser bool) (pid int, err error) {
	peer, err := peerCredentials(conn)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w (%w); the container may be ending, so see its log", errUnknownPeer, err)
	case !InContainer(int(peer.Pid)):
		return 0, errors.New("the other end of candor's socket is not in this container; run this in the container that candor runs in")
	case !allowAnyUser && peer.Uid != 0 && int(peer.Uid) != os.Geteuid():
		return int(peer.Pid), errOtherUser
	}
	return int(peer.Pid), nil
}

func peerCredentials(conn *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err != nil || controlErr != nil || int(peer.Pid) != os.Getpid() {
		return peer, errors.Join(err, controlErr)
	}
	return exchangeCredentials(conn, raw, peer)
}

// exchangeCredentials is for gVisor, which answers SO_PEERCRED with the caller's own credentials and so would let anyone in.
// Both ends see their own pid as the peer's, and send each other a byte with SCM_CREDENTIALS, which gVisor does verify.
func exchangeCredentials(conn *net.UnixConn, raw syscall.RawConn, own *unix.Ucred) (peer *unix.Ucred, err error) {
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	space, oob := []byte{' '}, unix.UnixCredentials(own)
	_, _, _ = conn.WriteMsgUnix(space, oob, nil) // If the peer has hung up, the read fails too.
	_, size, _, _, err := conn.ReadMsgUnix(space, oob)
	if err != nil {
		return nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(oob[:size])
	if len(messages) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if peer, err = unix.ParseUnixCredentials(&messages[0]); err == nil { // The credentials name the sending thread, so look up its process.
		peer.Pid = int32(linux.NumberAfter(linux.ReadText(fmt.Sprintf("/proc/%d/status", peer.Pid)), "Tgid:"))
	}
	return peer, err
}
