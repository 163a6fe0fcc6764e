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

// ListenTCP opens a TCP port with TCP_DEFER_ACCEPT, so that the kernel holds back connections that have sent nothing.
func ListenTCP(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, int(readTimeout.Seconds()))
		})
	}}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// ServeHTTP serves until the listener is closed, with limits on clients that are too many, too slow or too verbose.
// A writeTimeout of 0 means none. onError is called for each error that net/http would log.
func ServeHTTP(listener net.Listener, handler http.Handler, writeTimeout time.Duration, onError func()) {
	var open connectionList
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
		ErrorLog: log.New(callbackWriter(onError), "", 0), // The default log would quote the client, and could block on stderr.
	}
	_ = server.Serve(listener)
	server.SetKeepAlivesEnabled(false) // This closes idle connections, or a scraper would stay connected after the port is closed.
}

// callbackWriter discards what is written to it, and calls the function once for each write.
type callbackWriter func()

func (c callbackWriter) Write(line []byte) (int, error) {
	c()
	return len(line), nil
}

type connectionKey struct{}

type connection struct {
	net.Conn
	busy bool // a handler is running for this connection
}

// connectionList holds up to maxConnections, oldest first. It makes room for a new one by closing
// the oldest that is not busy, or else the oldest of all, so that other clients cannot lock out a Kubernetes health probe.
type connectionList struct {
	mutex sync.Mutex
	list  []*connection
}

func (c *connectionList) add(conn net.Conn) *connection {
	runtime.Gosched() // In a flood of connections, let those already accepted be served first.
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

func (c *connectionList) remove(conn net.Conn) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.list = slices.DeleteFunc(c.list, func(known *connection) bool { return known.Conn == conn })
}

func (c *connectionList) setBusy(conn *connection, busy bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	conn.busy = busy
}
