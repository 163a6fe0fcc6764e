// Package check runs a program's checks, each on a goroutine of its own, and reports the results.
// Package machine decides what the results mean. Start reading at checker.go.
//
// The package also finds the address at which a program's own server takes clients, so that a database's built-in check needs no setting
// (locate.go). It goes by the sockets of candor's descendants, so that it does not check the server of another container in the pod. It
// does not try every port that it finds, because a stray connection can harm a port that is meant for the other members of a cluster.
package check
