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

func askPostgres(w *wire, c Check) (Result, error) {
	startup := postgresVersion3 + "user\x00" + c.user + "\x00database\x00" + c.path + "\x00application_name\x00candor\x00\x00"
	length := binary.BigEndian.AppendUint32(nil, uint32(4+len(startup)))
	if err := w.send(string(length) + startup); err != nil {
		return Result{}, err
	}
	trusted := false
	for {
		kind, body, err := readPostgresMessage(w)
		switch {
		case errors.Is(err, errCannotFork):
			return Result{NotServing, err.Error()}, nil
		case err != nil && trusted:
			return Result{NotServing, "accepted the login but did not open the session"}, nil
		case err != nil:
			return Result{}, err
		case kind == 'E':
			return judgePostgresError(body)
		case kind == 'R' && len(body) >= 4:
			// Asked for a password, the quiet way out is to hang up. Let in
			// without one, it is to wait for the session and end it properly.
			trusted = binary.BigEndian.Uint32(body) == 0
			if !trusted {
				w.parting = maybeDelayed
				return Result{State: Serving}, nil
			}
		case kind == 'Z' && trusted:
			return queryPostgres(w)
		case !trusted && kind != 'N':
			return Result{}, errGarbled
		}
	}
}

// queryPostgres sends an empty query, since a pooler opens a session by itself and only then looks for a backend.
func queryPostgres(w *wire) (Result, error) {
	_ = w.send(postgresEmptyQuery)
	for {
		kind, body, err := readPostgresMessage(w)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return Result{NotServing, "opens a session but keeps a query waiting, as a pooler does that has no backend to spare"}, nil
		case err != nil, kind == 'Z':
			_ = w.send(postgresTerminate)
			return Result{State: Serving}, nil
		case kind == 'E':
			return judgePostgresError(body)
		}
	}
}

var errCannotFork = errors.New("cannot start a process for a new connection")

func readPostgresMessage(w *wire) (kind byte, body []byte, err error) {
	header, err := w.take(5)
	if err != nil {
		return 0, nil, err
	}
	if string(header) == "Ecoul" { // "could not fork" has no length field
		return 0, nil, errCannotFork
	}
	body, err = w.take(binary.BigEndian.Uint32(header[1:]) - 4)
	return header[0], body, err
}

func judgePostgresError(body []byte) (Result, error) {
	var code, message string
	for field := range bytes.SplitSeq(body, []byte{0}) {
		if value, ok := bytes.CutPrefix(field, []byte("C")); ok {
			code = string(value)
		} else if value, ok := bytes.CutPrefix(field, []byte("M")); ok {
			message = string(value)
		}
	}
	if len(code) != 5 {
		return Result{}, errGarbled
	}
	// Most messages name the role, so only the one that never does is passed on.
	refused := Result{Serving, "refuses the check's role or database (SQLSTATE " + code + ")"}
	switch code {
	case "57P03":
		return Result{NotServing, cmp.Or(message, "does not accept connections yet")}, nil
	case "53300":
		return Result{Serving, tooManyConnections}, nil
	case "28000":
		if strings.HasSuffix(message, "no encryption") || strings.HasSuffix(message, "SSL off") {
			return refused, errors.New("pg_hba.conf may want TLS")
		}
		return refused, nil
	case "28P01", "3D000", "42501", "55000":
		return refused, nil
	case "08P01": // PgBouncer gives this one code to all its errors, so the words have to tell them apart
		if strings.HasPrefix(message, "no more connections") {
			return Result{Serving, tooManyConnections}, nil
		}
		for _, words := range []string{"cannot connect", "server login", "server down", "server conn", "query_wait_timeout"} {
			if strings.Contains(message, words) {
				return Result{NotServing, "is a pooler that cannot reach its backend"}, nil
			}
		}
		return refused, nil
	}
	return Result{NotServing, "refuses connections (SQLSTATE " + code + ")"}, nil
}

func startPostgresTLS(conn io.ReadWriter) error {
	reply, err := newWire(conn).exchange(postgresSSLRequest, 1)
	if err == nil && reply[0] != 'S' {
		return errors.New("does not offer TLS")
	}
	return err
}
