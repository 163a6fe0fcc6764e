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
	// maxAdminRequests limits the clients that wait on an admin request, which acts on a program. `candor hold`, for example, waits until
	// the database has stopped. Such clients do not count against maxClients, so that they cannot keep a health probe waiting.
	maxAdminRequests = 128
)

// Backend is the part of candor's supervisor that answers the requests that arrive on candor's Unix socket.
type Backend interface {
	// Answer handles a request. ctx is cancelled if the client of an admin request hangs up.
	Answer(ctx context.Context, request Request) Response
	// Join accepts or refuses a nested candor: a second candor, descended from this one, that wants to report on its own programs.
	// readReports reads those reports from the connection, and returns after the last one.
	Join(pid int) (readReports func(io.Reader), err error)
}

// Listen binds this candor's socket.
func Listen() (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: Address(os.Getpid())})
}

// Serve answers clients until the listener is closed. spawn must start a goroutine and recover from its panic.
// onRefusal is called for each client that is denied access.
func Serve(listener *net.UnixListener, backend Backend, spawn func(func()), onRefusal func()) {
	slots, adminSlots := make(chan struct{}, maxClients), make(chan struct{}, maxAdminRequests)
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // File descriptors have run out.
			continue
		}
		slots <- struct{}{}
		spawn(func() {
			c := client{conn: conn, backend: backend, freeSlot: sync.OnceFunc(func() { <-slots }), adminSlots: adminSlots}
			defer c.freeSlot()
			defer conn.Close()
			if refused := c.serve(); refused {
				onRefusal()
			}
		})
	}
}

// client is the server's end of one connection.
type client struct {
	conn       *net.UnixConn
	backend    Backend
	freeSlot   func()        // stops counting this client against maxClients
	adminSlots chan struct{} // a semaphore for maxAdminRequests
}

func (c client) serve() (refused bool) {
	pid, err := verifyPeer(c.conn, false)
	// A descendant process may join as a nested candor whichever user it runs as, because it could end the container anyway.
	mayOnlyJoin := errors.Is(err, errOtherUser) && isDescendant(pid)
	if err != nil && !mayOnlyJoin {
		// The refusal comes before the request is read, so that an untrusted client cannot occupy a slot by sending nothing.
		c.respond(Response{Error: err.Error()})
		// A peer that cannot be identified does not count as refused. It may have only tested whether candor listens, and hung up.
		return !errors.Is(err, errUnknownPeer)
	}
	var request Request
	_ = c.conn.SetReadDeadline(time.Now().Add(peerTimeout))
	if json.NewDecoder(io.LimitReader(c.conn, 4096)).Decode(&request) != nil {
		return false
	}
	_ = c.conn.SetReadDeadline(time.Time{})
	switch {
	case request.Join && isDescendant(pid):
		c.serveNested(pid)
	case request.Join:
		c.respond(Response{Error: "only a descendant may report to it"})
		return true
	case mayOnlyJoin:
		c.respond(Response{Error: errOtherUser.Error()})
		return true
	case request.Verb != "":
		c.respond(c.runAdminRequest(request))
	default:
		c.respond(c.backend.Answer(context.Background(), request))
	}
	return false
}

func isDescendant(pid int) bool { return slices.Contains(linux.Ancestors(pid), os.Getpid()) }

// runAdminRequest passes an admin request to the backend, and waits for the outcome unless the client hangs up first.
func (c client) runAdminRequest(request Request) Response {
	select {
	case c.adminSlots <- struct{}{}:
		defer func() { <-c.adminSlots }()
	default:
		const tooMany = "%d commands are waiting already; end some of them, and see candor status for what they wait for"
		return Response{Error: fmt.Sprintf(tooMany, maxAdminRequests)}
	}
	c.freeSlot()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, c.conn)
	}()
	return c.backend.Answer(ctx, request)
}

func (c client) serveNested(pid int) {
	readReports, err := c.backend.Join(pid)
	if err != nil {
		c.respond(Response{Error: err.Error()})
		return
	}
	c.respond(Response{})
	readReports(c.conn)
}

func (c client) respond(response Response) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(peerTimeout))
	_ = json.NewEncoder(c.conn).Encode(response) // A client that has hung up needs no answer.
}
