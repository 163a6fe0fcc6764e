package probes

import (
	"context"
	"sync"
)

// serverState is what a Check remembers about its server from one attempt to the next.
// It is kept outside the Check, because checks are values that compare with ==.
type serverState struct {
	// lock is a mutex that can be waited for with a context. An attempt has it from start to end, and it guards the other fields.
	lock chan struct{}
	// useTLS means that the last answer came over TLS, so the next attempt starts with TLS. A TLS-only server logs every plain-text request,
	// and would otherwise log one for each attempt.
	useTLS bool
	// wasServing means that the server's last answer was Serving, and that its port has been open ever since.
	wasServing        bool
	connectionControl connectionControl
	// lingering is the last connection, if the server may not have closed it yet.
	lingering *lingeringConn
}

var serverStates sync.Map // from Check to *serverState

// lockServerState returns the check's state, which the caller must unlock, or nil if ctx ends first.
func (c Check) lockServerState(ctx context.Context) *serverState {
	entry, known := serverStates.Load(c)
	if !known {
		entry, _ = serverStates.LoadOrStore(c, &serverState{lock: make(chan struct{}, 1)})
	}
	s := entry.(*serverState)
	select {
	case s.lock <- struct{}{}:
		return s
	case <-ctx.Done():
		return nil
	}
}

func (s *serverState) unlock() { <-s.lock }

// presumeFull is the result for a local server that accepts connections and closes them with no reply, as a full MongoDB does.
// Such a server is alive: a dead one would refuse the connection, and a frozen one would let it time out.
// The result is Serving only if the server was serving before, because another kind of server on a wrong port hangs up too.
func (s *serverState) presumeFull() Result {
	const detail = "hangs up without a word, which probably means " + tooManyConnections
	if s.wasServing {
		return serving(detail)
	}
	return notServing(detail + " or a wrong port")
}
