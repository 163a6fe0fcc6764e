package control

import (
	"context"
	"log"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxConnections = 128
	maxHeaderBytes = 8 << 10
	readTimeout    = 5 * time.Second
	idleTimeout    = 2 * time.Minute
)

// ListenTCP opens a TCP port on which the kernel holds back connections that have sent nothing.
func ListenTCP(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, int(readTimeout.Seconds()))
		})
	}}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// ServeHTTP answers until the listener is closed. A reply has to be written within
// writeTimeout, unless that is 0. onError is called for each fault of the server's own.
func ServeHTTP(listener net.Listener, handler http.Handler, writeTimeout time.Duration, onError func()) {
	var open connections
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn := r.Context().Value(connectionKey{}).(*connection)
			open.setBusy(conn, true)
			defer open.setBusy(conn, false)
			handler.ServeHTTP(w, r)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, open.add(conn))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.remove(conn)
			}
		},
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(counter(onError), "", 0), // its lines would quote the caller, and block with stderr
	}
	_ = server.Serve(listener)
	server.SetKeepAlivesEnabled(false) // or a scraper would stay with a candor that has given up the port
}

type counter func()

func (c counter) Write(line []byte) (int, error) {
	c()
	return len(line), nil
}

type connectionKey struct{}

type connection struct {
	net.Conn
	busy bool
}

// connections makes room for a newcomer by closing the oldest, so that no crowd can lock a probe out.
type connections struct {
	mutex sync.Mutex
	list  []*connection
}

func (c *connections) add(conn net.Conn) *connection {
	runtime.Gosched() // in a flood, those already accepted get their turn first
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.list) >= maxConnections {
		oldest := max(0, slices.IndexFunc(c.list, func(conn *connection) bool { return !conn.busy }))
		_ = c.list[oldest].Close()
		c.list = slices.Delete(c.list, oldest, oldest+1)
	}
	c.list = append(c.list, &connection{Conn: conn})
	return c.list[len(c.list)-1]
}

func (c *connections) remove(conn net.Conn) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.list = slices.DeleteFunc(c.list, func(known *connection) bool { return known.Conn == conn })
}

func (c *connections) setBusy(conn *connection, busy bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	conn.busy = busy
}

// OLD PACKAGE COMMENT, to be folded in:
// Package web serves HTTP to callers that cannot be trusted to be few, quick or brief.
