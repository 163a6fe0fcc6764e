package probes

import (
	"bytes"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// The first byte of a packet says what kind it is.
const (
	mysqlOK         = 0x00
	mysqlGreeting   = 0x0a // the protocol's version, 10
	mysqlAuthSwitch = 0xfe
	mysqlERR        = 0xff
	mysqlQuit       = "\x01" // COM_QUIT, which the client sends
)

// These are the server's error codes.
const (
	mysqlTooManyConnections = 1040
	mysqlHostBlocked        = 1129
	mysqlHostNotAllowed     = 1130
	mysqlAccountLocked      = 4151
)

const (
	nativePasswordPlugin = "mysql_native_password"
	saltLength           = 20
)

// askMySQL takes its result from the server's first packet. Any login that
// follows only keeps the server from counting the connection as a failure.
func askMySQL(w *wire, c Check) (Result, error) {
	packet, err := readMySQLPacket(w, 0)
	isMariaDB := bytes.Contains(packet, []byte("MariaDB"))
	switch {
	case err != nil:
		return Result{}, err
	case len(packet) < 3:
		return Result{}, errWrongProtocol
	case packet[0] == mysqlGreeting && bytes.IndexByte(packet, 0) > 1: // The server's version follows, as a C string.
		w.serverClose = closeMayBeDelayed
		if isMariaDB {
			w.serverClose = closePrompt // MariaDB lacks MySQL's connection_control plugin, which delays failed logins.
			if result, tried := logInToMariaDB(w, c, packet); tried {
				return result, nil
			}
		}
		w.beforeClose = backgroundLogin(w)
		return healthy, nil
	case packet[0] != mysqlERR:
		return Result{}, errWrongProtocol
	}
	switch code := mysqlErrorCode(packet); code {
	case mysqlTooManyConnections:
		return serving(tooManyConnections), nil
	case mysqlHostBlocked:
		return serving("has blocked the check's address (error 1129); check 127.0.0.1, which is never blocked"), nil
	case mysqlHostNotAllowed:
		if isMariaDB && w.keyring != nil {
			w.keyring.dropCurrent()
		}
		return serving("has no account for the check's address (error 1130)"), nil
	default:
		return notServing("refuses connections (error " + strconv.Itoa(int(code)) + ")"), nil
	}
}

// backgroundLogin returns a function that logs in as checkUser, an optional account with no password that exists for candor. The function
// runs after the check has its result. It is nil if the server does not penalise a hang-up after its greeting.
func backgroundLogin(w *wire) func() {
	logInAsCheckUser := func() (accepted bool) {
		reply, _ := logIn(w, account{user: checkUser}, "caching_sha2_password", "")
		return isMySQLPacket(reply, mysqlOK)
	}
	switch {
	case w.connectionControl.detected:
		// The server's connection_control plugin delays a hang-up as a failed login. Only a login that succeeds avoids that.
		return func() { w.connectionControl.loginRefused = !logInAsCheckUser() }
	case w.local != netip.AddrFrom4([4]byte{127, 0, 0, 1}) && w.local != netip.IPv6Loopback():
		// The server blocks any client address but 127.0.0.1 and ::1 after max_connect_errors hang-ups. A refused login is not counted.
		return func() { logInAsCheckUser() }
	}
	return nil
}

// logInToMariaDB logs in, since MariaDB logs a warning for each connection that does not. It uses the current account in w.keyring, the
// list of accounts to try, and drops that account if the server refuses it. tried is false if there is no account.
func logInToMariaDB(w *wire, c Check, greeting []byte) (result Result, tried bool) {
	if w.keyring == nil {
		return Result{}, false
	}
	as := w.keyring.current(isLocal(w.remote), c.network == "unix")
	if as.user == "" {
		return Result{}, false
	}
	reply, err := logIn(w, as, nativePasswordPlugin, saltOf(greeting))
	switch code := mysqlErrorCode(reply); {
	case code == mysqlTooManyConnections:
		return serving(tooManyConnections), true
	case isMySQLPacket(reply, mysqlOK), code == mysqlAccountLocked && as.user == lockedUser:
	case errors.Is(err, os.ErrDeadlineExceeded): // A slow server is not the account's fault, so the account is kept.
	default:
		w.keyring.dropCurrent()
	}
	return healthy, true
}

// logIn completes a login, quits if it succeeds, and returns the server's last packet.
func logIn(w *wire, as account, plugin, salt string) ([]byte, error) {
	// The header has the capabilities (protocol 4.1 with a named plugin), the largest packet size, the character set and a filler.
	header := "\x01\x82\x08\x00" + "\x00\x00\x01\x00" + "\x21" + strings.Repeat("\x00", 23)
	response := scramble(as.password, plugin, salt)
	sendMySQLPacket(w, 1, header+as.user+"\x00"+string(rune(len(response)))+response+plugin+"\x00")
	reply, err := readMySQLPacket(w, 2)
	// An account may have several authentication plugins, and the server asks for each in turn.
	for sequence := byte(3); isMySQLPacket(reply, mysqlAuthSwitch); sequence += 2 {
		plugin, salt, _ = strings.Cut(string(reply[1:]), "\x00")
		sendMySQLPacket(w, sequence, scramble(as.password, plugin, salt))
		reply, err = readMySQLPacket(w, sequence+1)
	}
	if isMySQLPacket(reply, mysqlOK) {
		sendMySQLPacket(w, 0, mysqlQuit)
	}
	return reply, err
}

// saltOf joins the two parts of a greeting's salt, which are at fixed offsets after the server's version.
func saltOf(greeting []byte) string {
	const firstStart, firstEnd, secondStart, secondEnd = 4, 12, 31, 43
	_, rest, _ := strings.Cut(string(greeting), "\x00")
	if len(rest) < secondEnd {
		return ""
	}
	return rest[firstStart:firstEnd] + rest[secondStart:secondEnd]
}

// scramble answers the challenge of mysql_native_password. Any other plugin gets an empty answer, so a password is never sent as text.
func scramble(password, plugin, salt string) string {
	if password == "" || plugin != nativePasswordPlugin || len(salt) < saltLength {
		return ""
	}
	hash := sha1.Sum([]byte(password))
	stored := sha1.Sum(hash[:])
	response := sha1.Sum([]byte(salt[:saltLength] + string(stored[:])))
	subtle.XORBytes(response[:], response[:], hash[:])
	return string(response[:])
}

func isMySQLPacket(packet []byte, kind byte) bool { return len(packet) > 0 && packet[0] == kind }

// mysqlErrorCode returns the code of an error packet, or 0 for any other packet.
func mysqlErrorCode(packet []byte) uint16 {
	if len(packet) < 3 || packet[0] != mysqlERR {
		return 0
	}
	return binary.LittleEndian.Uint16(packet[1:])
}

// readMySQLPacket returns the body of a packet, whose header is three bytes of length and a sequence number.
func readMySQLPacket(w *wire, sequence byte) ([]byte, error) {
	header, err := w.receive(4)
	if err != nil {
		return nil, err
	}
	if header[3] != sequence {
		return nil, errWrongProtocol
	}
	return w.receive(binary.LittleEndian.Uint32(header) & 0xffffff)
}

func sendMySQLPacket(w *wire, sequence byte, body string) {
	header := binary.LittleEndian.AppendUint32(nil, uint32(sequence)<<24|uint32(len(body)))
	_ = w.send(string(header) + body)
}
