package rpc

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

// ListenInet listens on the server's address. As in supervisord, an empty host
// or a host name means IPv4 only.
func ListenInet(server conf.InetServer) (net.Listener, error) {
	network := "tcp4"
	if strings.Contains(server.Host, ":") {
		network = "tcp6"
	}
	listener, err := net.Listen(network, server.Address())
	if err != nil {
		return nil, fmt.Errorf("%w; check port in [inet_http_server]", err)
	}
	return listener, nil
}

// ListenUnix listens on the server's socket, replacing one that an earlier supervisord
// left behind. Closing the listener removes the file.
func ListenUnix(server conf.UnixServer) (net.Listener, error) {
	listener, err := listenUnix(server)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; check [unix_http_server]", server.Path, err)
	}
	return listener, nil
}

func listenUnix(server conf.UnixServer) (net.Listener, error) {
	if len(server.Path) >= len(syscall.RawSockaddrUnix{}.Path) {
		return nil, errors.New("a socket's path holds at most 107 bytes")
	}
	if err := removeStaleSocket(server.Path); err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), server.Path)
	defer socket.Close()
	// Nobody may connect before the socket file has its owner and mode. On Linux, this Chmod makes Bind create the file with mode 0.
	// A sandboxed kernel may ignore the Chmod. That is safe too: connections are refused until Listen, which is called last.
	_ = socket.Chmod(0)
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: server.Path}); err != nil {
		return nil, err
	}
	if server.UID != -1 || server.GID != -1 {
		err = os.Lchown(server.Path, server.UID, server.GID)
	}
	if err == nil {
		err = os.Chmod(server.Path, server.Mode)
	}
	if err == nil {
		err = syscall.Listen(fd, syscall.SOMAXCONN)
	}
	var listener net.Listener
	if err == nil {
		listener, err = net.FileListener(socket)
	}
	if err != nil {
		_ = os.Remove(server.Path)
		return nil, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(true)
	return listener, nil
}

// removeStaleSocket removes a socket that nobody listens on, or the empty file that some images create in its place.
func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSocket:
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
			return errors.New("another server is listening there")
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
	case !info.Mode().IsRegular() || info.Size() > 0:
		return errors.New("something that is not a socket is in the way")
	}
	return os.Remove(path)
}
