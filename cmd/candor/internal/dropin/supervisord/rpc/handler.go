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

// Handler serves XML-RPC at POST /RPC2, and the GET requests of `supervisorctl tail -f`. A call may last as long as a program takes
// to stop, so there is no write deadline during a call. Once the call has finished, writing the reply may take up to replyTimeout.
type Handler struct {
	Backend     Backend
	Version     string           // The text that `supervisorctl version` prints.
	Credentials conf.Credentials // The zero value means that no login is required.
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Errors from deadlines and writes are ignored: they mean that the client has disconnected, and needs no reply.
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(replyTimeout))
	if !h.isAuthorized(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="default"`)
		http.Error(w, "give the username and password of the server's section", http.StatusUnauthorized)
		return
	}
	if log, found := h.logAtURL(r.URL.Path); found && r.Method == http.MethodGet {
		streamLog(w, r, log)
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

	_ = controller.SetWriteDeadline(time.Time{})
	afterReply := func() {}
	result, failure := h.call(r.Context(), method, params, &afterReply)
	reply := encodeResponse(result, failure)
	_ = controller.SetWriteDeadline(time.Now().Add(replyTimeout))
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	_, _ = w.Write(reply)
	_ = controller.Flush()
	if failure == nil {
		afterReply()
	}
}

func (h *Handler) isAuthorized(r *http.Request) bool {
	if h.Credentials == (conf.Credentials{}) {
		return true
	}
	username, password, given := r.BasicAuth()
	want, hashed := strings.CutPrefix(h.Credentials.Password, "{SHA}")
	if hashed {
		sum := sha1.Sum([]byte(password))
		password, want = hex.EncodeToString(sum[:]), strings.ToLower(want)
	}
	return constantTimeEqual(username, h.Credentials.Username)&constantTimeEqual(password, want) == 1 && given
}

// constantTimeEqual returns 1 if a equals b, and otherwise 0. It compares digests, so that the timing does not even reveal a length.
func constantTimeEqual(a, b string) int {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:])
}
