//go:build k8s

package main

import (
	"net"
)

// These calls carry a TCP connection between the host and an address in the guest. Reply.Code holds the connection's number.

// Dial opens a connection.
func (a *Agent) Dial(address string, reply *Reply) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	reply.Code = int(a.lastNumber.Add(1))
	a.connections.Store(reply.Code, connection)
	return nil
}

func (a *Agent) with(number int, action func(net.Conn) error) error {
	connection, open := a.connections.Load(number)
	if !open {
		return net.ErrClosed
	}
	return action(connection.(net.Conn))
}

// Send writes data.Text to the connection data.Code.
func (a *Agent) Send(data Reply, _ *Reply) error {
	return a.with(data.Code, func(connection net.Conn) error {
		_, err := connection.Write([]byte(data.Text))
		return err
	})
}

// Receive waits for some bytes.
func (a *Agent) Receive(number int, reply *Reply) error {
	return a.with(number, func(connection net.Conn) error {
		buffer := make([]byte, 64<<10)
		size, err := connection.Read(buffer)
		reply.Text = string(buffer[:size])
		return err
	})
}

// Close also ends a Receive that is waiting.
func (a *Agent) Close(number int, _ *Reply) error {
	defer a.connections.Delete(number)
	return a.with(number, net.Conn.Close)
}
