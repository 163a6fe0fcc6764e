// Package database holds most of what candor knows of particular databases: how to recognise, check and stop each one,
// where it keeps its data, and how to read its log. The package does no I/O, so any other package may import it.
//
// Some knowledge of databases is in other packages. Package probes speaks their protocols. supervisor/internal/check watches
// Postgres's postmaster and skips MySQL's X Protocol socket, and supervisor/internal/datadir reads Postgres's own files, such as
// pg_control. cmd/candor/internal/dropin/supervisord/mainprogram.go names some databases and their tools, to guess which program
// in a supervisord.conf should end the container when it exits.
//
// Start reading at [Database], and then at etcd.go, which is a short example of one. The files are of three kinds:
//
//	NAME.go       one database each, such as postgres.go
//	command_*.go  which database a command line starts, and which paths it names
//	log_*.go      what a server's output says of a failure or a shutdown, and how to quote it without secrets
//
// # Adding a database
//
//  1. Copy foundationdb.go, the smallest, to NAME.go, and add the variable to [All]. The preset (the
//     database's default settings), the help and the settings page follow from that.
//  2. Fill in Name, Processes, Scheme, Port and StopSignal. Every other field may stay empty.
//     If the server runs in a JVM or Erlang's VM, [RunsInside] says what its name is.
//  3. To have the preset inferred from an image's command, add StartScripts and ToolOptions, and put that command into
//     command_infer_test.go.
//  4. To have failures explained, add [LogRules], and put the output of real failures into testdata/failures/NAME.
//  5. To have the data directory guarded, add DataMarker or OpenFile, and a [Setup] if an image's entry point creates the data.
//
// Keep a Database a plain literal of constants and named functions. The compiler lays such a literal out in the binary,
// so it costs nothing at start-up. docs/contributing.md has the steps outside this package, such as a new protocol.
//
// # Explaining a failure
//
// A [Tail] keeps the end of the output, and nothing is matched until there is a failure. [LogRules.FindCause] then picks
// the line that names the cause, and [Quoter.Quote] removes secrets from that line. Clients can make a server print
// anything, and servers survive most of their errors, so every rule prefers no cause to a wrong one.
package database
