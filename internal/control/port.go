package control

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// Port is a listener that its holder may only have borrowed, until the server that it is meant for comes.
// A borrower also listens on an abstract socket, which like the port is shared by the whole pod.
type Port struct {
	net.Listener
	recalls net.Listener // nil unless it is borrowed
}

// ClaimPort opens a port. Its rightful owner takes it from a borrower, and anyone else borrows it if it is free.
func ClaimPort(address string, rightful bool) (*Port, error) {
	_, number, _ := net.SplitHostPort(address)
	name := "@candor-port/" + number
	listener, err := ListenTCP(address)
	if rightful && errors.Is(err, syscall.EADDRINUSE) {
		recall(name)
		listener, err = ListenTCP(address)
	}
	if err != nil {
		return nil, err
	}
	port := &Port{Listener: listener}
	if !rightful {
		port.recalls, _ = net.Listen("unix", name) // without it the port still works
	}
	return port, nil
}

// recall returns once the borrower has hung up, which it does after it has decided.
func recall(name string) {
	const patience = 3 * time.Second
	if conn, err := net.DialTimeout("unix", name, patience); err == nil {
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
}

// YieldUnless waits for a borrowed port to be asked for, and closes it unless its holder has become a rightful one.
func (p *Port) YieldUnless(rightful func() bool) {
	if p.recalls == nil {
		return
	}
	conn, err := p.recalls.Accept()
	_ = p.recalls.Close()
	if err != nil {
		return
	}
	if !rightful() {
		_ = p.Close()
	}
	_ = conn.Close()
}
