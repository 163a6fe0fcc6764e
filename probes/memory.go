package probes

import (
	"context"
	"sync"
)

// memory is what one Check has learnt of its server. It is kept beside the
// Check, not in it, because checks are values that compare with ==.
type memory struct {
	// turn is taken for the length of an attempt, and guards the other fields.
	turn chan struct{}
	// overTLS means that the last answer came over TLS. A TLS-only server logs
	// every plain request, so it should get one, not one per interval.
	overTLS bool
	// wasServing means that the server was serving when it last spoke, and has kept its port since.
	wasServing bool
	guard      guard
	// last is the last connection, if the server may still be holding it.
	last *leftConn
}

// guard is what a check knows of a server that delays failed logins. A connection's
// last words may change it, since no attempt looks at it until they are over.
type guard struct {
	// delays counts the connections in a row that the server has held on to.
	// It takes two to make the guard present, as one may be a stall.
	delays  int
	present bool

	// accountRefused means that the check has no way past the guard, and so only knocks.
	accountRefused bool
}

func (g *guard) note(delayed bool) {
	g.delays++
	if !delayed {
		g.delays = 0
	}
	g.present = g.present || g.delays >= 2
}

var memories sync.Map // from Check to *memory

// recall waits for the check's turn. The caller must then call endTurn.
func (c Check) recall(ctx context.Context) (*memory, bool) {
	entry, known := memories.Load(c)
	if !known {
		entry, _ = memories.LoadOrStore(c, &memory{turn: make(chan struct{}, 1)})
	}
	m := entry.(*memory)
	select {
	case m.turn <- struct{}{}:
		return m, true
	case <-ctx.Done():
		return nil, false
	}
}

func (m *memory) endTurn() { <-m.turn }
