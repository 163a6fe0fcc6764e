// Package probes lets a Go program do two things that candor does.
//
// It can check a database in the database's own protocol, with no driver and no supervisor: [Parse]
// turns a spec such as "postgres://127.0.0.1" into a [Check], and [Check.Run] reports whether the
// server is serving, is alive but not serving, or gives no answer.
//
// It can serve a supervisor's health routes on a port of its own, for the kubelet or Docker to probe: see [Handler].
//
// Only the API that example_test.go uses is stable. [Launch] and [Keyring] are exported for candor's own use.
//
// To read the code, start at check.go, then attempt.go. protocol.go lists the protocols, each of which has a file of its own.
package probes
