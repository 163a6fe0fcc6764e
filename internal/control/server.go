package control

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/candor-init/candor/internal/proc"
)

const (
	maxClients  = 32
	peerTimeout = 5 * time.Second
)

// Backend is the running candor.
type Backend interface {
	Answer(Request) Response
	// Join admits a nested candor, or says why not. listen reads its reports until the last.
	Join(pid int) (listen func(reports io.Reader), err error)
}

// Listen binds this candor's socket.
func Listen() (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: Address(os.Getpid())})
}

// Serve answers until the listener is closed. spawn starts a goroutine whose panic is survived.
func Serve(listener *net.UnixListener, backend Backend, spawn func(func()), onRefusal func()) {
	slots := make(chan struct{}, maxClients)
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		// Strangers are turned away before they can hold a slot.
		pid, err := trustedPeer(conn, false)
		// A descendant of any user may report as a nested candor: it could end the container anyway.
		otherUser := errors.Is(err, errOtherUser) && isDescendant(pid)
		if err != nil && !otherUser {
			onRefusal()
			respond(conn, Response{Problem: err.Error()})
			_ = conn.Close()
			continue
		}
		slots <- struct{}{}
		spawn(func() {
			defer func() { <-slots }()
			defer conn.Close()
			if !serve(conn, pid, otherUser, backend) {
				onRefusal()
			}
		})
	}
}

func isDescendant(pid int) bool { return slices.Contains(proc.Ancestors(pid), os.Getpid()) }

func serve(conn *net.UnixConn, pid int, otherUser bool, backend Backend) (permitted bool) {
	var request Request
	_ = conn.SetReadDeadline(time.Now().Add(peerTimeout))
	switch {
	case json.NewDecoder(io.LimitReader(conn, 4096)).Decode(&request) != nil:
	case request.Join && isDescendant(pid):
		hearReports(conn, pid, backend)
	case request.Join:
		respond(conn, Response{Problem: "only a descendant may report to it"})
		return false
	case otherUser:
		respond(conn, Response{Problem: errOtherUser.Error()})
		return false
	default:
		respond(conn, backend.Answer(request))
	}
	return true
}

func hearReports(conn *net.UnixConn, pid int, backend Backend) {
	listen, err := backend.Join(pid)
	if err != nil {
		respond(conn, Response{Problem: err.Error()})
		return
	}
	respond(conn, Response{})
	_ = conn.SetReadDeadline(time.Time{})
	listen(conn)
}

func respond(conn net.Conn, response Response) {
	_ = conn.SetWriteDeadline(time.Now().Add(peerTimeout))
	_ = json.NewEncoder(conn).Encode(response) // a client that has left needs no answer
}
