package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/linux"
)

const (
	maxClients = 32
	// A command takes as long as the database does. Its clients are counted apart, so that they cannot keep a probe waiting.
	maxWaiting  = 128
	peerTimeout = 5 * time.Second
)

// Backend is the running candor.
type Backend interface {
	// Answer may give up once ctx has ended, which says that the client has gone.
	Answer(ctx context.Context, request Request) Response
	// Join admits a nested candor, or says why not. listen reads its reports until the last.
	Join(pid int) (listen func(reports io.Reader), err error)
}

// Listen binds this candor's socket.
func Listen() (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: Address(os.Getpid())})
}

// Serve answers until the listener is closed. spawn starts a goroutine whose panic is survived.
func Serve(listener *net.UnixListener, backend Backend, spawn func(func()), onRefusal func()) {
	slots, waiting := make(chan struct{}, maxClients), make(chan struct{}, maxWaiting)
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		slots <- struct{}{}
		spawn(func() {
			c := client{conn: conn, freeSlot: sync.OnceFunc(func() { <-slots }), waiting: waiting}
			defer c.freeSlot()
			defer conn.Close()
			if !c.serve(backend) {
				onRefusal()
			}
		})
	}
}

func isDescendant(pid int) bool { return slices.Contains(linux.Ancestors(pid), os.Getpid()) }

// client is one connection.
type client struct {
	conn     *net.UnixConn
	freeSlot func()
	waiting  chan struct{} // holds a token for each client that waits for a command
}

func (c client) serve(backend Backend) (permitted bool) {
	conn := c.conn
	pid, err := trustedPeer(conn, false)
	// A descendant of any user may report as a nested candor: it could end the container anyway.
	otherUser := errors.Is(err, errOtherUser) && isDescendant(pid)
	if err != nil && !otherUser { // Strangers are turned away before they can keep a slot by saying nothing.
		respond(conn, Response{Problem: err.Error()})
		return errors.Is(err, errUnknownPeer) // A client that only looks for a candor hangs up at once.
	}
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
	case request.Verb != "":
		respond(conn, c.awaitCommand(request, backend))
	default:
		respond(conn, backend.Answer(context.Background(), request))
	}
	return true
}

// awaitCommand waits for a command's outcome, for as long as the client does.
func (c client) awaitCommand(request Request, backend Backend) Response {
	select {
	case c.waiting <- struct{}{}:
		defer func() { <-c.waiting }()
	default:
		return Response{Problem: fmt.Sprintf("%d commands are waiting already; end some of them, and see candor status for what they wait for", maxWaiting)}
	}
	c.freeSlot()
	ctx, hungUp := context.WithCancel(context.Background())
	_ = c.conn.SetReadDeadline(time.Time{})
	go func() {
		defer hungUp()
		_, _ = io.Copy(io.Discard, c.conn)
	}()
	return backend.Answer(ctx, request)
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
