package probes

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// askMySQL judges by the greeting alone: the server speaks first.
func askMySQL(w *wire, c Check) (Result, error) {
	packet, err := readMySQLPacket(w, 0)
	isMariaDB := bytes.Contains(packet, []byte("MariaDB"))
	switch {
	case err != nil:
		return Result{}, err
	case len(packet) < 3:
		return Result{}, errGarbled
	case packet[0] == 0x0a && bytes.IndexByte(packet, 0) > 1: // protocol 10, then the version as a C string
		w.parting = maybeDelayed
		if isMariaDB { // which has no connection_control
			w.parting = prompt
			if result, tried := logInToMariaDB(w, c, packet); tried {
				return result, nil
			}
		}
		w.lastWords = lastWordsToMySQL(w)
		return Result{State: Serving}, nil
	case packet[0] != 0xff:
		return Result{}, errGarbled
	}
	switch code := errorCode(packet); code {
	case mysqlFull:
		return Result{Serving, tooManyConnections}, nil
	case 1129:
		return Result{Serving, "has blocked the check's address (error 1129); check 127.0.0.1, which is never blocked"}, nil
	case 1130:
		if isMariaDB && w.keys != nil {
			w.keys.Refuse()
		}
		return Result{Serving, "has no account for the check's address (error 1130)"}, nil
	default:
		return Result{NotServing, "refuses connections (error " + strconv.Itoa(int(code)) + ")"}, nil
	}
}

// errorCode returns 0 for a packet that is no error.
func errorCode(packet []byte) uint16 {
	if len(packet) < 3 || packet[0] != 0xff {
		return 0
	}
	return binary.LittleEndian.Uint16(packet[1:])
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
