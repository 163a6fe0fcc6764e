package rpc

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

const (
	// maxRead bounds the memory that one call can take from PID 1.
	maxRead = 1 << 20
	// A follower begins with the last followHead bytes, and looks for more at followInterval.
	followHead     = 1024
	followInterval = 100 * time.Millisecond
)

// Channel is one of a process's two streams.
type Channel string

// The channels, by their names in the protocol.
const (
	Stdout Channel = "stdout"
	Stderr Channel = "stderr"
)

// Log reads at most limit bytes from an offset, which counts back from the end if it is
// negative. An offset past the end gives no data. The error is NoFile where there is no log.
type Log func(offset int64, limit int) (Excerpt, error)

// Excerpt is a part of a log.
type Excerpt struct {
	Data []byte
	// Next is the offset that follows Data, and Size that of the log's end.
	Next, Size int64
	// Inode changes when a file is replaced, as it is by a rotation.
	Inode uint64
}

func (h *Handler) processLog(name string, channel Channel) (log Log, found bool) {
	id := ParseID(name)
	if id.Name == "" || len(matching(h.Backend.Processes(), id)) == 0 || channel != Stdout && channel != Stderr {
		return nil, false
	}
	return h.Backend.ProcessLog(id, channel), true
}

func (h *Handler) readProcessLog(channel Channel, params []Value) (Value, *Fault) {
	if len(params) == 0 || params[0].Kind != KindString {
		return Value{}, IncorrectParameters.fault("give a name first")
	}
	log, found := h.processLog(params[0].Text, channel)
	if !found {
		return Value{}, BadName.fault(params[0].Text)
	}
	return readLog(log, params[0].Text, params[1:])
}

// readLog takes an offset and a length, of which 0 means all.
func readLog(log Log, name string, params []Value) (Value, *Fault) {
	if len(params) != 2 || params[0].Kind != KindInt || params[1].Kind != KindInt {
		return Value{}, IncorrectParameters.fault("give an offset and a length")
	}
	offset, length := params[0].Int, params[1].Int
	if length < 0 || offset < 0 && length != 0 {
		return Value{}, BadArguments.fault("the length must not be negative, and must be 0 with a negative offset")
	}
	excerpt, err := log(int64(max(offset, -maxRead)), min(cmp.Or(length, maxRead), maxRead))
	return String(string(excerpt.Data)), faultOf(err, name, Failed)
}

// logAt returns the log at /mainlogtail or /logtail/NAME/CHANNEL.
func (h *Handler) logAt(path string) (log Log, found bool) {
	if path == "/mainlogtail" {
		return h.Backend.MainLog(), true
	}
	rest, isProcess := strings.CutPrefix(path, "/logtail/")
	if !isProcess {
		return nil, false
	}
	name, channel, _ := strings.Cut(rest, "/")
	return h.processLog(name, cmp.Or(Channel(channel), Stdout))
}

// follow sends the end of a log and whatever is added to it, until the client leaves.
func follow(w http.ResponseWriter, r *http.Request, log Log) {
	const chunk = 32 << 10
	excerpt, err := log(-followHead, chunk)
	if err != nil {
		http.Error(w, "there is no log file to follow; look in the container's log", http.StatusNotFound)
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{}) // a pager may leave it unread for long
	w.Header().Set("Content-Type", "text/plain;charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for {
		if _, err := w.Write(excerpt.Data); err != nil || control.Flush() != nil {
			return
		}
		if len(excerpt.Data) < chunk {
			select {
			case <-r.Context().Done():
				return
			case <-time.After(followInterval):
			}
		}
		next, err := log(excerpt.Next, chunk)
		switch {
		case err != nil: // a rotation leaves no file for a moment
			excerpt.Data = nil
		case next.Inode != excerpt.Inode || next.Size < excerpt.Next:
			excerpt = Excerpt{Inode: next.Inode}
		default:
			excerpt = next
		}
	}
}
