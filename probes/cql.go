package probes

import (
	"encoding/binary"
	"fmt"
)

const (
	cqlOptions   = "\x04\x00\x00\x01\x05\x00\x00\x00\x00" // version 4, no flags, stream 1, OPTIONS, no body
	cqlError     = 0x00                                   // the opcode of an error reply
	cqlSupported = 0x06                                   // the opcode of the reply to OPTIONS
	cqlResponse  = 0x80                                   // the bit of the version byte that is set in a response
)

// askCQL sends OPTIONS, which Cassandra and ScyllaDB answer before any login.
func askCQL(w *wire, _ Check) (Result, error) {
	header, err := w.exchange(cqlOptions, 9)
	if err != nil {
		return Result{}, err
	}
	opcode := header[4]
	if header[0]&cqlResponse == 0 || opcode != cqlSupported && opcode != cqlError {
		return Result{}, errWrongProtocol
	}
	body, err := w.receive(binary.BigEndian.Uint32(header[5:]))
	switch {
	case err != nil:
		return Result{}, err
	case opcode == cqlSupported:
		return healthy, nil
	case len(body) < 4:
		return Result{}, errWrongProtocol
	}
	switch code := binary.BigEndian.Uint32(body); code {
	case 0x000a: // protocol error
		return serving("does not speak version 4 of the protocol" + stateUnknown), nil
	case 0x0100: // authentication error
		return serving("demands a login" + stateUnknown), nil
	case 0x1001: // overloaded, which is temporary and so must not fail readiness
		return serving("overloaded"), nil
	default:
		return notServing(fmt.Sprintf("answers with error 0x%04x", code)), nil
	}
}
