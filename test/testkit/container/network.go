package container

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/test/testkit/need"
)

// Network is a network namespace that has only loopback. Containers that are given the same one share it, as those of a pod do.
type Network struct {
	t         testing.TB
	namespace *os.File // nil for the machine's own
}

// NewNetwork makes a network that lasts until the end of the test.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	if errUnavailable != nil {
		need.Skip(t, fmt.Sprintf("namespaces in which it may mount, so user namespaces, or root with CAP_SYS_ADMIN (%v)", errUnavailable))
	}
	n := &Network{t: t}
	require.NoError(t, onSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if n.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return err
		}
		return raiseLoopback()
	}), "making a network namespace")
	t.Cleanup(func() { _ = n.namespace.Close() })
	return n
}

// MachinesNetwork is for benchmarks, which start their processes in their own way.
func MachinesNetwork(t testing.TB) *Network { return &Network{t: t} }

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// The first thread stays with main, since /proc/self shows that one's namespaces and Go never ends it.
func init() { runtime.LockOSThread() }

// onSpareThread runs work that changes its thread's namespaces. Go ends a thread that is left locked.
func onSpareThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- work()
	}()
	return <-result
}

// Enter runs work in the network: the sockets that it opens and the processes that it starts
// belong there. Goroutines that it starts do not, and it must not end the test.
func (n *Network) Enter(work func() error) error {
	return onSpareThread(func() error {
		if n.namespace != nil {
			if err := unix.Setns(int(n.namespace.Fd()), unix.CLONE_NEWNET); err != nil {
				return fmt.Errorf("entering a network namespace: %w", err)
			}
		}
		return work()
	})
}

// TryDial opens a TCP connection, on which nothing waits longer than Patience.
func (n *Network) TryDial(address string) (conn net.Conn, err error) {
	err = n.Enter(func() (err error) {
		if conn, err = net.DialTimeout("tcp", address, Patience); err != nil {
			return err
		}
		return conn.SetDeadline(time.Now().Add(Patience))
	})
	return conn, err
}

// Dial is TryDial for a connection that must succeed. It is closed at the end of the test.
func (n *Network) Dial(address string) net.Conn {
	n.t.Helper()
	conn, err := n.TryDial(address)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Listen opens a TCP port until the end of the test.
func (n *Network) Listen(address string) (listener net.Listener) {
	n.t.Helper()
	require.NoError(n.t, n.Enter(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Get fetches a route. The status is 0 if nothing answers.
func (n *Network) Get(address, path string) (status int, body string) {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return n.TryDial(address) },
	}}
	response, err := client.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

var ports atomic.Uint32

// Port returns another port each time. They lie below those that the kernel hands out, and are no database's usual one.
func Port() string { return strconv.Itoa(int(10000 + ports.Add(1)%15000)) }

// Address returns 127.0.0.1 with a Port.
func Address() string { return "127.0.0.1:" + Port() }
