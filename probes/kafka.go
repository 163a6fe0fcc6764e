package probes

import "encoding/binary"

const (
	kafkaCorrelationID = "cndr"
	// kafkaAPIVersions is an ApiVersions request: the length, API key 18, version 0, the correlation id and the client's name.
	kafkaAPIVersions = "\x00\x00\x00\x10" + "\x00\x12" + "\x00\x00" + kafkaCorrelationID + "\x00\x06candor"
)

// askKafka sends ApiVersions, which a broker answers before any login. Any valid reply passes, since it says nothing of the broker's state.
func askKafka(w *wire, _ Check) (Result, error) {
	header, err := w.exchange(kafkaAPIVersions, 8)
	if err != nil {
		return Result{}, err
	}
	if string(header[4:]) != kafkaCorrelationID {
		return Result{}, errWrongProtocol
	}
	body, err := w.receive(binary.BigEndian.Uint32(header) - 4)
	if err != nil {
		return Result{}, err
	}
	// The body has an error code and a count, then a key and two versions for each API.
	if len(body) < 6 || uint64(binary.BigEndian.Uint32(body[2:]))*6 > uint64(len(body)-6) {
		return Result{}, errWrongProtocol
	}
	return healthy, nil
}
