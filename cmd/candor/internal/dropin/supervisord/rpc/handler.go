package rpc

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

const (
	maxRequestSize = 64 << 10
	replyTimeout   = 10 * time.Second
)

// Handler answers POST /RPC2, and the GET requests of tail -f. A call may wait for as long
// as a program takes to stop, so the handler replaces the server's WriteTimeout with its own.
type Handler struct {
	Backend     Backend
	Version     string            // what `supervisorctl version` prints
	Credentials *conf.Credentials // nil admits everyone
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Deadlines and writes fail only for a client that has left, which needs no answer.
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(replyTimeout))
	if !h.admits(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="default"`)
		http.Error(w, "give the username and password of the server's section", http.StatusUnauthorized)
		return
	}
	if log, found := h.logAt(r.URL.Path); found && r.Method == http.MethodGet {
		follow(w, r, log)
		return
	}
	if r.Method != http.MethodPost || r.URL.Path != "/RPC2" {
		http.Error(w, "candor serves only XML-RPC, at POST /RPC2, and the logs of its programs", http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if err != nil && len(body) == maxRequestSize {
		http.Error(w, "the request is refused: it is larger than 64 KiB", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil {
		http.Error(w, "the request is refused: its body is cut short", http.StatusBadRequest)
		return
	}
	method, params, err := decodeCall(body)
	if err != nil {
		http.Error(w, "the request is refused: "+err.Error(), http.StatusBadRequest)
		return
	}

	_ = control.SetWriteDeadline(time.Time{})
	afterReply := func() {}
	result, fault := h.call(r.Context(), method, params, &afterReply)
	reply := encodeResponse(result, fault)
	_ = control.SetWriteDeadline(time.Now().Add(replyTimeout))
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	_, _ = w.Write(reply)
	_ = control.Flush()
	if fault == nil {
		afterReply()
	}
}

func (h *Handler) admits(r *http.Request) bool {
	if h.Credentials == nil {
		return true
	}
	username, password, given := r.BasicAuth()
	want, hashed := strings.CutPrefix(h.Credentials.Password, "{SHA}")
	if hashed {
		sum := sha1.Sum([]byte(password))
		password, want = hex.EncodeToString(sum[:]), strings.ToLower(want)
	}
	return equal(username, h.Credentials.Username)&equal(password, want) == 1 && given
}

// equal compares digests, so that not even the length shows in the timing.
func equal(a, b string) int {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:])
}
