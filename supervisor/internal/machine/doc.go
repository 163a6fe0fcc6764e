package machine

// OLD PACKAGE COMMENT, to be folded in:
// Package lifecycle is candor's state machine. It takes events and the time, and
// returns effects for its driver to perform. It does no I/O and reads no clock.
//
// Each program is in one state. states.go has the table of all moves; these are the usual ones:
//
//	waiting ─► preparing ─► starting ─► running ─► stopping ─► draining ─► exited
//	   ▲                                   └──── ends unasked ────▲  │
//	   └───────────────────── backoff, or held ◄─────────────────────┘
//
// The container around them is open, then closingDown, then sweeping, then finished (closing.go).
//
// Each event has an applyTo method, which records what happened and does what follows from
// that alone. Then advance compares what is wanted with what is, so a deadline or a next step
// is written once, whatever led to it. Deadlines are not timers: each is computed from the
// state, and Wake tells the driver the earliest. The driver is package supervisor.
//
// The ends of processes are only recorded (record.go). One pure function turns the record into the ending (verdict.go).
//
// The transcripts in testdata are the specification, and the best place to start reading.
// How a program is stopped is in package stop.
