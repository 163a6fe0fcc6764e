//go:build k8s

package kubenode

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// Forward returns an address on the host's loopback that leads to one in the guest, until the test ends.
// So clients such as helm run at the host's speed.
func (n *Node) Forward(t testing.TB, guestAddress string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go n.carry(client, guestAddress)
		}
	}()
	return listener.Addr().String()
}

// carry copies both ways, until either side closes.
func (n *Node) carry(client net.Conn, guestAddress string) {
	defer client.Close()
	dialled, err := n.call("Dial", guestAddress)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(guestConnection{n, dialled.Code}, client)
		_, _ = n.call("Close", dialled.Code)
	}()
	for err == nil {
		var received Reply
		if received, err = n.call("Receive", dialled.Code); err == nil {
			_, err = io.WriteString(client, received.Text)
		}
	}
}

type guestConnection struct {
	node   *Node
	number int
}

func (c guestConnection) Write(data []byte) (int, error) {
	_, err := c.node.call("Send", Reply{c.number, string(data)})
	return len(data), err
}
