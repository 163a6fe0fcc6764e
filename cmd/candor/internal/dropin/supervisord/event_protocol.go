package supervisord

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A listener writes READY, is sent one event, answers with a result, and begins again.

// maxLine is the size of the buffer for a listener's output, and so the longest line.
const maxLine = 256

var (
	errNotReady  = errors.New("it wrote something else where READY was due")
	errNotResult = errors.New("it wrote something else where RESULT and a length were due")
)

// encode gives the bytes that a listener receives. supervisord counts the length in characters.
func encode(server, pool string, e queued) []byte {
	return fmt.Appendf(nil, "ver:3.0 server:%s serial:%d pool:%s poolserial:%d eventname:%s len:%d\n%s",
		server, e.serial, pool, e.poolSerial, e.Type, utf8.RuneCountInString(e.Payload), e.Payload)
}

func readReady(r *bufio.Reader) error {
	const ready = "READY\n"
	var word [len(ready)]byte
	if _, err := io.ReadFull(r, word[:]); err != nil {
		return err
	}
	if string(word[:]) != ready {
		return errNotReady
	}
	return nil
}

// readResult reads an answer of any length without keeping it, and reports whether it was OK.
func readResult(r *bufio.Reader) (ok bool, err error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return false, errNotResult
	}
	if err != nil {
		return false, err
	}
	number, found := strings.CutPrefix(string(line), "RESULT ")
	length, err := strconv.Atoi(strings.TrimSpace(number))
	if !found || err != nil || length < 0 {
		return false, errNotResult
	}
	if length == len("OK") {
		body, _ := r.Peek(length) // Discard gives the error
		ok = string(body) == "OK"
	}
	_, err = r.Discard(length)
	return ok, err
}
