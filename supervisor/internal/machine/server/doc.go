// Package server interprets snapshots of one program's process tree, which must have been taken with Identify.
// It does no I/O, and package machine acts on its answers. It answers three questions:
//
//   - Which process is the database's server? Start at Find, in find.go.
//   - Which wrappers stand above the server, and which signals do they handle? See wrappers.go.
//   - Is the start-up over, or is the server only a temporary one of the entry point's? See startup.go.
package server
