package probes

import (
	"net/netip"
	"strings"
)

// The check has its answer once MySQL has greeted it. This file is about getting
// out again, since to MySQL every connection that does not log in is a failure.

// mysqlAccount is what the check logs in as, when it must. It exists only if the user has made it.
const mysqlAccount = "candor_check"

const (
	mysqlOK         = 0x00
	mysqlAuthSwitch = 0xfe
	mysqlQuit       = "\x01"
)

// lastWordsToMySQL returns nil for hanging up at once, which is the quietest way out.
func lastWordsToMySQL(w *wire) func() {
	guard := w.guard
	switch {
	case guard.present: // only a login that succeeds escapes connection_control
		return func() { guard.accountRefused = !logIn(w) }
	case w.from != netip.AddrFrom4([4]byte{127, 0, 0, 1}) && w.from != netip.IPv6Loopback():
		// Any other address is blocked after max_connect_errors hang-ups. A refused login does not count.
		return func() { logIn(w) }
	}
	return nil
}

func isKind(packet []byte, kind byte) bool { return len(packet) > 0 && packet[0] == kind }

// logIn sees a login through to its end, and reports whether it succeeded.
func logIn(w *wire) bool {
	// The capabilities of protocol 4.1 with a named plugin, the largest packet, the character set and a filler.
	header := "\x01\x82\x08\x00" + "\x00\x00\x01\x00" + "\x21" + strings.Repeat("\x00", 23)
	const noPassword = "\x00"
	sendMySQLPacket(w, 1, header+mysqlAccount+"\x00"+noPassword+"caching_sha2_password\x00")
	reply, _ := readMySQLPacket(w, 2)
	if isKind(reply, mysqlAuthSwitch) {
		sendMySQLPacket(w, 3, "") // to another plugin, the password is empty too
		reply, _ = readMySQLPacket(w, 4)
	}
	if isKind(reply, mysqlOK) {
		sendMySQLPacket(w, 0, mysqlQuit)
	}
	return isKind(reply, mysqlOK)
}
