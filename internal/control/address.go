// Package control is the local socket between a running candor and its
// subcommands, or a candor nested below it. The socket needs no file.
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
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
)

// prefix is unique to the container. Abstract names are shared by a whole pod, or node.
func prefix() string {
	// gVisor makes up a new inode at each stat of a namespace, but its mount ids too are unique in the pod.
	var filesystem unix.Statfs_t
	if unix.Statfs("/proc/self/ns/pid", &filesystem) != nil || filesystem.Type != unix.NSFS_MAGIC {
		return "@candor/mount/" + firstMount("self") + "/"
	}
	var pid, mount unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &pid)
	_ = unix.Stat("/proc/self/ns/mnt", &mount)
	return fmt.Sprintf("@candor/%d/%d/", pid.Ino, mount.Ino)
}

// Address returns the abstract socket name of the candor with that pid.
func Address(pid int) string { return prefix() + strconv.Itoa(pid) }

// running lists the pids of the candors in this container, lowest first.
func running() (pids []int) {
	marker := " " + prefix()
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
	own := firstMount("self")
	return pid > 0 && own != "" && firstMount(strconv.Itoa(pid)) == own
}

// Inspectable reports whether a process is still there for InContainer to look at.
func Inspectable(pid int) bool { return firstMount(strconv.Itoa(pid)) != "" }

func firstMount(process string) string {
	id, _, _ := strings.Cut(linux.ReadText("/proc/"+process+"/mountinfo"), " ")
	return id
}

var (
	errOtherUser   = errors.New("only root and candor's own user may use its socket; run this as one of them")
	errUnknownPeer = errors.New("cannot tell who is at the other end of candor's socket")
)

// trustedPeer returns the pid at the other end, with an error unless it is in this container and its user may be trusted.
func trustedPeer(conn *net.UnixConn, anyUser bool) (pid int, err error) {
	peer, err := peerCredentials(conn)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w (%w); the container may be ending, so see its log", errUnknownPeer, err)
	case !InContainer(int(peer.Pid)):
		return 0, errors.New("the other end of candor's socket is not in this container; run this in the container that candor runs in")
	case !anyUser && peer.Uid != 0 && int(peer.Uid) != os.Geteuid():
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
	// gVisor answers SO_PEERCRED with the caller's own credentials, which would let anyone in. Both ends
	// notice that, and send each other one byte with SCM_CREDENTIALS, which it does verify.
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	space, oob := []byte{' '}, unix.UnixCredentials(peer)
	_, _, _ = conn.WriteMsgUnix(space, oob, nil) // If the peer has left, the read says so.
	_, size, _, _, err := conn.ReadMsgUnix(space, oob)
	if err != nil {
		return nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(oob[:size])
	if len(messages) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if peer, err = unix.ParseUnixCredentials(&messages[0]); err == nil { // It names the thread that sent it.
		peer.Pid = int32(linux.ParseValue(linux.ReadText(fmt.Sprintf("/proc/%d/status", peer.Pid)), "Tgid:"))
	}
	return peer, err
}
