package probes

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	amqpHeader          = "AMQP\x00\x00\x09\x01"
	amqpMethodFrame     = "\x01\x00\x00"     // a method, on channel 0
	amqpConnectionStart = "\x00\x0a\x00\x0a" // class 10, method 10
)

// askAMQP sends the header of AMQP 0-9-1, which RabbitMQ answers with Connection.Start before any login.
//
// RabbitMQ logs a warning for a client that leaves at that point, but none for one that never says a word.
// So a server in this container is asked only until it has answered, and again if its port has been closed since.
func askAMQP(w *wire, _ Check) (Result, error) {
	if w.wasServing && isLocal(w.remote) {
		return awaitHangUp(w)
	}
	header, err := w.exchange(amqpHeader, 7)
	switch {
	case isClosed(err) && !errors.Is(err, io.ErrUnexpectedEOF) && isLocal(w.remote):
		return serving("hangs up on AMQP, as it does under proxy_protocol" + stateUnknown), err
	case err != nil:
		return Result{}, err
	case string(header[:4]) == amqpHeader[:4]: // A broker names the version that it wants.
		return serving("does not speak version 0-9-1 of the protocol" + stateUnknown), nil
	case string(header[:3]) != amqpMethodFrame:
		return Result{}, errWrongProtocol
	}
	body, err := w.receive(binary.BigEndian.Uint32(header[3:]) + 1) // One more byte ends the frame.
	if err != nil {
		return Result{}, err
	}
	if len(body) < 4 || string(body[:4]) != amqpConnectionStart {
		return Result{}, errWrongProtocol
	}
	return healthy, nil
}

// awaitHangUp closes the check's half of the connection, and waits for the server to close the other.
// The kernel accepts connections for a hung server too, but only the server itself can close one.
func awaitHangUp(w *wire) (Result, error) {
	_ = w.out.(interface{ CloseWrite() error }).CloseWrite()            // If the server has closed first, the read shows that.
	if _, err := io.Copy(io.Discard, w); err != nil && !isClosed(err) { // RabbitMQ closes with a reset.
		return Result{}, err
	}
	return healthy, nil
}
