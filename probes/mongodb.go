package probes

import (
	"bytes"
	"encoding/binary"
)

const (
	mongoRequestID = "\x01\x00\x00\x00"
	mongoOpMsg     = "\xdd\x07\x00\x00"
	// mongoHello is the whole message: its length, its id, the id that it replies to (none), the opcode and the content.
	mongoHello = "\x34\x00\x00\x00" + mongoRequestID + "\x00\x00\x00\x00" + mongoOpMsg +
		"\x00\x00\x00\x00" + "\x00" + // no flags; one body section, {hello: 1, $db: "admin"}
		"\x1f\x00\x00\x00" + "\x10hello\x00\x01\x00\x00\x00" + "\x02$db\x00\x06\x00\x00\x00admin\x00" + "\x00"
)

// askMongoDB sends hello, which needs no login and gives the member's role in its replica set.
func askMongoDB(w *wire, _ Check) (Result, error) {
	const headerSize = 4 + 4 + 4 + 4 + 4 + 1 // length, id, id of the request, opcode, flags, kind of section
	header, err := w.exchange(mongoHello, headerSize)
	if err != nil {
		return Result{}, err
	}
	if string(header[8:16]) != mongoRequestID+mongoOpMsg || header[20] != 0 {
		return Result{}, errWrongProtocol
	}
	document, err := w.receive(binary.LittleEndian.Uint32(header) - headerSize)
	if err != nil {
		return Result{}, err
	}
	isTrue := func(name string) bool { return string(bsonField(document, name)) == "\x01" }
	switch {
	case isTrue("isWritablePrimary"), isTrue("secondary"):
		return healthy, nil
	case isTrue("arbiterOnly"): // An arbiter has no data, so it is as ready as it will ever be.
		return serving("an arbiter"), nil
	case isTrue("isreplicaset"):
		return notServing("has no replica set configuration yet"), nil
	case string(bsonField(document, "code")) == "\x3b\x00\x00\x00": // CommandNotFound
		return serving("is too old to know hello" + stateUnknown), nil
	case bsonField(document, "ok") != nil:
		return notServing("neither primary nor secondary"), nil
	}
	return Result{}, errWrongProtocol
}

// bsonField returns the encoded value of a top-level field, or nil.
func bsonField(document []byte, name string) []byte {
	rest := document[min(4, len(document)):]
	for len(rest) > 0 && rest[0] != 0 {
		key, value, _ := bytes.Cut(rest[1:], []byte{0})
		size := bsonSize(rest[0], value)
		if size < 0 || size > len(value) {
			return nil
		}
		if string(key) == name {
			return value[:size]
		}
		rest = value[size:]
	}
	return nil
}

// bsonSize returns the size of the value at the start of data, or -1 for a type that a reply to hello never contains.
func bsonSize(kind byte, data []byte) int {
	prefixed := func(extra int) int {
		if len(data) < 4 || binary.LittleEndian.Uint32(data) > maxReply {
			return -1
		}
		return int(binary.LittleEndian.Uint32(data)) + extra
	}
	switch kind {
	case 0x0a: // null
		return 0
	case 0x08: // boolean
		return 1
	case 0x10: // int32
		return 4
	case 0x01, 0x09, 0x11, 0x12: // double, date, timestamp, int64
		return 8
	case 0x07: // object id
		return 12
	case 0x03, 0x04: // document, array
		return prefixed(0)
	case 0x02: // string
		return prefixed(4)
	case 0x05: // binary
		return prefixed(5)
	}
	return -1
}
