package control

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Port is a listener on the TCP port of --listen.
//
// If candor is an image's ENTRYPOINT, it also wraps backup jobs and shells, often in the database server's own pod. So several candors
// may want the same port. A candor that is not known to run the server only borrows the port. The borrower also listens on an abstract
// Unix socket, which every container in the pod can reach. The server's candor connects to that socket to ask for the port.
type Port struct {
	net.Listener
	requests net.Listener // the abstract socket; nil unless the port is borrowed
}

// ClaimPort opens a port. A candor that runs the server takes the port from any borrower. Any other candor borrows it if free.
func ClaimPort(address string, runsServer bool) (*Port, error) {
	_, number, _ := net.SplitHostPort(address)
	socketName := "@candor-port/" + number
	listener, err := ListenTCP(address)
	if runsServer && errors.Is(err, syscall.EADDRINUSE) {
		requestRelease(socketName)
		listener, err = ListenTCP(address)
	}
	if err != nil {
		return nil, err
	}
	port := &Port{Listener: listener}
	if !runsServer {
		port.requests, _ = net.Listen("unix", socketName) // If this fails, the port still works but cannot be reclaimed.
	}
	return port, nil
}

// requestRelease asks a borrower for the port. The borrower hangs up once it has closed the port or decided to keep it.
func requestRelease(socketName string) {
	const timeout = 3 * time.Second
	if conn, err := net.DialTimeout("unix", socketName, timeout); err == nil {
		_ = conn.SetDeadline(time.Now().Add(timeout))
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
}

// ReleaseOnRequest waits until another candor asks for a borrowed port, and then closes the port,
// unless this candor has turned out to run a server after all. It returns at once if the port is not borrowed.
func (p *Port) ReleaseOnRequest(runsServer func() bool) {
	if p.requests == nil {
		return
	}
	conn, err := p.requests.Accept()
	_ = p.requests.Close()
	if err != nil {
		return
	}
	if !runsServer() {
		_ = p.Close()
	}
	_ = conn.Close()
}
