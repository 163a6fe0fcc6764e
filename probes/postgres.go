package probes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
)

const (
	postgresVersion3   = "\x00\x03\x00\x00"
	postgresSSLRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	postgresEmptyQuery = "Q\x00\x00\x00\x05\x00"
	postgresTerminate  = "X\x00\x00\x00\x04"
)

// The first byte of a message from the server says what kind it is.
const (
	postgresAuthentication = 'R'
	postgresErrorResponse  = 'E'
	postgresNotice         = 'N'
	postgresReadyForQuery  = 'Z'
)

// askPostgres sends a startup packet and no password. A server that asks for a password has shown that it is serving.
func askPostgres(w *wire, c Check) (Result, error) {
	startup := postgresVersion3 + "user\x00" + c.user + "\x00database\x00" + c.path + "\x00application_name\x00candor\x00\x00"
	length := binary.BigEndian.AppendUint32(nil, uint32(4+len(startup)))
	if err := w.send(string(length) + startup); err != nil {
		return Result{}, err
	}
	loggedIn := false // The server has let the check in with no password, as under `trust`.
	for {
		kind, body, err := readPostgresMessage(w)
		switch {
		case errors.Is(err, errCannotFork):
			return notServing(err.Error()), nil
		case err != nil && loggedIn:
			return notServing("accepted the login but did not open the session"), nil
		case err != nil:
			return Result{}, err
		case kind == postgresErrorResponse:
			return postgresErrorResult(body)
		case kind == postgresAuthentication && len(body) >= 4:
			// The server logs nothing if a client hangs up when asked for a password.
			// A client that is let in without one has to wait for the session and end it properly.
			loggedIn = binary.BigEndian.Uint32(body) == 0
			if !loggedIn {
				w.serverClose = closeMayBeDelayed
				return healthy, nil
			}
		case kind == postgresReadyForQuery && loggedIn:
			return queryPostgres(w)
		case !loggedIn && kind != postgresNotice:
			return Result{}, errWrongProtocol
		}
	}
}

// queryPostgres sends an empty query, because an open session proves too little: a pooler such as PgBouncer opens one by itself, and
// contacts Postgres only for a query.
func queryPostgres(w *wire) (Result, error) {
	_ = w.send(postgresEmptyQuery)
	for {
		kind, body, err := readPostgresMessage(w)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return notServing("opens a session but keeps a query waiting, as a pooler does that has no backend to spare"), nil
		case err != nil, kind == postgresReadyForQuery:
			_ = w.send(postgresTerminate)
			return healthy, nil
		case kind == postgresErrorResponse:
			return postgresErrorResult(body)
		}
	}
}

var errCannotFork = errors.New("cannot start a process for a new connection")

func readPostgresMessage(w *wire) (kind byte, body []byte, err error) {
	header, err := w.receive(5)
	if err != nil {
		return 0, nil, err
	}
	if string(header) == "Ecoul" { // 'E' and the start of "could not fork", an error that comes with no length field.
		return 0, nil, errCannotFork
	}
	body, err = w.receive(binary.BigEndian.Uint32(header[1:]) - 4)
	return header[0], body, err
}

func postgresErrorResult(body []byte) (Result, error) {
	var code, message string
	for field := range bytes.SplitSeq(body, []byte{0}) {
		if value, ok := bytes.CutPrefix(field, []byte("C")); ok {
			code = string(value)
		} else if value, ok := bytes.CutPrefix(field, []byte("M")); ok {
			message = string(value)
		}
	}
	if len(code) != 5 {
		return Result{}, errWrongProtocol
	}
	// Most error messages name the role, which must stay out of a Result because results are logged and served over HTTP. So only the message
	// of 57P03, which never names the role, is quoted.
	refused := serving("refuses the check's role or database (SQLSTATE " + code + ")")
	switch code {
	case "57P03": // cannot_connect_now
		return notServing(cmp.Or(message, "does not accept connections yet")), nil
	case "53300": // too_many_connections
		return serving(tooManyConnections), nil
	case "28000": // invalid_authorization_specification
		if strings.HasSuffix(message, "no encryption") || strings.HasSuffix(message, "SSL off") {
			return refused, errors.New("pg_hba.conf may want TLS") // The error makes the caller retry over TLS.
		}
		return refused, nil
	case "28P01", "3D000", "42501", "55000": // a wrong password, no such database, no right to connect, a database that allows no connections
		return refused, nil
	case "08P01": // PgBouncer gives this code to all its errors, so only the message tells them apart.
		if strings.HasPrefix(message, "no more connections") {
			return serving(tooManyConnections), nil
		}
		for _, words := range []string{"cannot connect", "server login", "server down", "server conn", "query_wait_timeout"} {
			if strings.Contains(message, words) {
				return notServing("is a pooler that cannot reach its backend"), nil
			}
		}
		return refused, nil
	}
	return notServing("refuses connections (SQLSTATE " + code + ")"), nil
}

// startPostgresTLS sends the SSLRequest that Postgres expects before a TLS handshake.
func startPostgresTLS(conn io.ReadWriter) error {
	reply, err := newWire(conn).exchange(postgresSSLRequest, 1)
	if err == nil && reply[0] != 'S' {
		return errors.New("does not offer TLS")
	}
	return err
}
