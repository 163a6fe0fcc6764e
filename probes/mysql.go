package probes

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"strconv"
)

// mysqlAccount is the name that the check logs in by, when it must. No such account is expected to exist.
const mysqlAccount = "candor_check"

const (
	mysqlOK         = 0x00
	mysqlAuthSwitch = 0xfe
	mysqlQuit       = "\x01"
	// The capabilities of protocol 4.1 with a named plugin, the largest packet, the character set and a filler.
	mysqlLoginHeader = "\x01\x82\x08\x00" + "\x00\x00\x01\x00" + "\x21" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	mysqlLogin       = mysqlLoginHeader + mysqlAccount + "\x00" + "\x00" + "caching_sha2_password\x00" // the password is empty
)

// askMySQL judges by the greeting alone: the server speaks first.
func askMySQL(w *wire, _ Check) (Result, error) {
	packet, err := readMySQLPacket(w, 0)
	switch {
	case err != nil:
		return Result{}, err
	case len(packet) < 3:
		return Result{}, errGarbled
	case packet[0] == 0x0a && bytes.IndexByte(packet, 0) > 1: // protocol 10, then the version as a C string
		w.parting = maybeDelayed
		if bytes.Contains(packet, []byte("MariaDB")) { // which has no connection_control
			w.parting = prompt
		}
		// Hanging up now is the quietest way out. But the server blocks any address but its own
		// after a hundred of those, and only a login that succeeds escapes connection_control.
		if w.everDelayed || !neverBlockedByMySQL(w.from) {
			w.lastWords = func() { logInToMySQL(w) }
		}
		return Result{State: Serving}, nil
	case packet[0] != 0xff:
		return Result{}, errGarbled
	}
	switch code := binary.LittleEndian.Uint16(packet[1:]); code {
	case 1040:
		return Result{Serving, tooManyConnections}, nil
	case 1129:
		return Result{Serving, "has blocked the check's address (error 1129); check 127.0.0.1, which is never blocked"}, nil
	case 1130:
		return Result{Serving, "has no account for the check's address (error 1130)"}, nil
	default:
		return Result{NotServing, "refuses connections (error " + strconv.Itoa(int(code)) + ")"}, nil
	}
}

func neverBlockedByMySQL(client netip.Addr) bool {
	return client == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || client == netip.IPv6Loopback()
}

// logInToMySQL sees a login through to its end. A refused one does not count towards max_connect_errors.
func logInToMySQL(w *wire) {
	sendMySQLPacket(w, 1, mysqlLogin)
	reply, _ := readMySQLPacket(w, 2)
	if len(reply) > 0 && reply[0] == mysqlAuthSwitch {
		sendMySQLPacket(w, 3, "") // to another plugin, the password is empty too
		reply, _ = readMySQLPacket(w, 4)
	}
	if len(reply) > 0 && reply[0] == mysqlOK {
		sendMySQLPacket(w, 0, mysqlQuit)
	}
}

// A packet starts with three bytes of length and a sequence number.

func readMySQLPacket(w *wire, sequence byte) ([]byte, error) {
	header, err := w.take(4)
	if err != nil {
		return nil, err
	}
	if header[3] != sequence {
		return nil, errGarbled
	}
	return w.take(binary.LittleEndian.Uint32(header) & 0xffffff)
}

func sendMySQLPacket(w *wire, sequence byte, body string) {
	_ = w.send(string(binary.LittleEndian.AppendUint32(nil, uint32(sequence)<<24|uint32(len(body)))) + body)
}
