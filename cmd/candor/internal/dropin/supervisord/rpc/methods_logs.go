package rpc

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

const (
	// maxLogRead limits the bytes of a log in one reply, and so the memory that one call can take from PID 1.
	maxLogRead = 1 << 20
	// `tail -f` begins with a log's last followBacklog bytes, and then polls for more every followInterval.
	followBacklog  = 1024
	followInterval = 100 * time.Millisecond
)

// Channel is one of a process's two output streams, named as in the URL path /logtail/NAME/CHANNEL.
type Channel string

const (
	Stdout Channel = "stdout"
	Stderr Channel = "stderr"
)

// LogReader reads at most limit bytes of a log from an offset, which counts back from the end if it is
// negative. An offset past the end gives no data. The error is NoFile if there is no log.
type LogReader func(offset int64, limit int) (Excerpt, error)

// Excerpt is a part of a log.
type Excerpt struct {
	Data []byte
	// Next is the offset that follows Data, and Size is the length of the whole log.
	Next, Size int64
	// Inode changes when a file is replaced, as it is by a rotation.
	Inode uint64
}

func (h *Handler) processLog(name string, channel Channel) (log LogReader, found bool) {
	p, found := h.findProcess(name)
	if !found || channel != Stdout && channel != Stderr {
		return nil, false
	}
	return h.Backend.ProcessLog(p.ProcessID, channel), true
}

func (h *Handler) readProcessLog(channel Channel, params []value) (value, *fault) {
	if len(params) == 0 || params[0].kind != kindString {
		return value{}, IncorrectParameters.fault("give a name first")
	}
	log, found := h.processLog(params[0].text, channel)
	if !found {
		return value{}, BadName.fault(params[0].text)
	}
	return readLog(log, params[0].text, params[1:])
}

// readLog answers an XML-RPC call that reads a log. params are an offset and a length, where length 0 means up to the log's end.
func readLog(log LogReader, name string, params []value) (value, *fault) {
	if !hasKinds(params, kindInt, kindInt) {
		return value{}, IncorrectParameters.fault("give an offset and a length")
	}
	offset, length := params[0].number, params[1].number
	if length < 0 || offset < 0 && length != 0 {
		return value{}, BadArguments.fault("the length must not be negative, and must be 0 with a negative offset")
	}
	excerpt, err := log(int64(max(offset, -maxLogRead)), min(cmp.Or(length, maxLogRead), maxLogRead))
	return stringValue(string(excerpt.Data)), faultOf(err, name, Failed)
}

// logAtURL returns the log for the URL path /mainlogtail or /logtail/NAME/CHANNEL.
func (h *Handler) logAtURL(path string) (log LogReader, found bool) {
	if path == "/mainlogtail" {
		return h.Backend.ActivityLog(), true
	}
	rest, isProcess := strings.CutPrefix(path, "/logtail/")
	if !isProcess {
		return nil, false
	}
	name, channel, _ := strings.Cut(rest, "/")
	return h.processLog(name, cmp.Or(Channel(channel), Stdout))
}

// streamLog sends the end of a log and whatever is appended to it, until the client disconnects.
func streamLog(w http.ResponseWriter, r *http.Request, log LogReader) {
	const chunk = 32 << 10
	excerpt, err := log(-followBacklog, chunk)
	if err != nil {
		http.Error(w, "there is no log file to follow; look in the container's log", http.StatusNotFound)
		return
	}
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Time{}) // A client that pipes into a pager may not read for a long time.
	w.Header().Set("Content-Type", "text/plain;charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for {
		if _, err := w.Write(excerpt.Data); err != nil || controller.Flush() != nil {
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
		case err != nil: // During a rotation there is briefly no file.
			excerpt.Data = nil
		case next.Inode != excerpt.Inode || next.Size < excerpt.Next: // The file was rotated or truncated, so start again at offset 0.
			excerpt = Excerpt{Inode: next.Inode}
		default:
			excerpt = next
		}
	}
}
