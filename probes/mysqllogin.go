package probes

import (
	"crypto/sha1"
	"crypto/subtle"
	"errors"
	"net/netip"
	"os"
	"strings"
)

// The check has its answer once MySQL has greeted it. This file is about getting
// out again, since to MySQL every connection that does not log in is a failure.

const (
	mysqlOK         = 0x00
	mysqlAuthSwitch = 0xfe
	mysqlQuit       = "\x01"

	mysqlFull, mysqlLocked = 1040, 4151 // error codes

	nativePassword = "mysql_native_password"
)

// lastWordsToMySQL returns nil for hanging up at once, which is the quietest way out.
func lastWordsToMySQL(w *wire) func() {
	guard := w.guard
	letsIn := func() bool {
		reply, _ := logIn(w, Account{User: CheckUser}, "caching_sha2_password", "")
		return isKind(reply, mysqlOK)
	}
	switch {
	case guard.present: // only a login that succeeds escapes connection_control
		return func() { guard.accountRefused = !letsIn() }
	case w.from != netip.AddrFrom4([4]byte{127, 0, 0, 1}) && w.from != netip.IPv6Loopback():
		// Any other address is blocked after max_connect_errors hang-ups. A refused login does not count.
		return func() { letsIn() }
	}
	return nil
}

func isKind(packet []byte, kind byte) bool { return len(packet) > 0 && packet[0] == kind }

// logInToMariaDB uses the check's next account, if it has one.
func logInToMariaDB(w *wire, c Check, greeting []byte) (result Result, tried bool) {
	if w.keys == nil {
		return Result{}, false
	}
	account := w.keys.Account(isLocal(w.to), c.network == "unix")
	if account.User == "" {
		return Result{}, false
	}
	reply, err := logIn(w, account, nativePassword, saltOf(greeting))
	switch code := errorCode(reply); {
	case code == mysqlFull:
		return Result{Serving, tooManyConnections}, true
	case isKind(reply, mysqlOK), code == mysqlLocked && account.User == LockedUser:
	case errors.Is(err, os.ErrDeadlineExceeded): // no fault of the account's; the next attempt finds the connection held
	default:
		w.keys.Refuse()
	}
	return Result{State: Serving}, true
}

const saltLength = 20

// saltOf joins the two parts of a greeting's salt, which are at fixed places after the version.
func saltOf(greeting []byte) string {
	const first, firstLength, second, end = 4, 8, 31, 43
	_, rest, _ := strings.Cut(string(greeting), "\x00")
	if len(rest) < end {
		return ""
	}
	return rest[first:first+firstLength] + rest[second:end]
}

// prove shows that the check knows a password, without giving it away. Any other plugin gets an empty one.
func prove(password, plugin, salt string) string {
	if password == "" || plugin != nativePassword || len(salt) < saltLength {
		return ""
	}
	hash := sha1.Sum([]byte(password))
	stored := sha1.Sum(hash[:])
	proof := sha1.Sum([]byte(salt[:saltLength] + string(stored[:])))
	subtle.XORBytes(proof[:], proof[:], hash[:])
	return string(proof[:])
}

// logIn sees a login through to its end, and returns the server's last word.
func logIn(w *wire, account Account, plugin, salt string) ([]byte, error) {
	// The capabilities of protocol 4.1 with a named plugin, the largest packet, the character set and a filler.
	header := "\x01\x82\x08\x00" + "\x00\x00\x01\x00" + "\x21" + strings.Repeat("\x00", 23)
	proof := prove(account.Password, plugin, salt)
	sendMySQLPacket(w, 1, header+account.User+"\x00"+string(rune(len(proof)))+proof+plugin+"\x00")
	reply, err := readMySQLPacket(w, 2)
	// An account may have several plugins, which the server goes through.
	for sequence := byte(3); isKind(reply, mysqlAuthSwitch); sequence += 2 {
		plugin, salt, _ = strings.Cut(string(reply[1:]), "\x00")
		sendMySQLPacket(w, sequence, prove(account.Password, plugin, salt))
		reply, err = readMySQLPacket(w, sequence+1)
	}
	if isKind(reply, mysqlOK) {
		sendMySQLPacket(w, 0, mysqlQuit)
	}
	return reply, err
}
