// Package server interprets snapshots of one program's process tree, which must include each process's arguments.
// It does no I/O, and package machine acts on its answers. It answers three questions:
//
//   - Which process is the database's server? Start at Find, in find.go.
//   - Which scripts and tools (wrappers) stand above the server, and which signals do they handle? See wrappers.go.
//   - Is the real server up, or only a temporary one with which the entry point creates a database? See startup.go.
package server
