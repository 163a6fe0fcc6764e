// Package lifecycle is candor's state machine. It takes events and the time, and
// returns effects for its driver to perform. It does no I/O and reads no clock.
//
// Each program is in one state. states.go has the table of all moves; these are the usual ones:
//
//	waiting ─► preparing ─► starting ─► running ─► stopping ─► draining ─► exited
//	   ▲                                   └──── ends unasked ────▲  │
//	   └───────────────────── backoff, or held ◄─────────────────────┘
//
// The container around them is open, then closing, then sweeping, then finished (closing.go).
//
// An event only notes what happened. After it, advance compares what is wanted with what
// is, so a deadline or a next step is written once, whatever led to it. Deadlines are not
// timers: each is computed from the state, and Wake tells the driver the earliest.
//
// The transcripts in testdata are the specification, and the best place to start reading.
// How a program is stopped is in package stop.
package lifecycle
