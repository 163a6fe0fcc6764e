// Package record writes down how programs ended, in two places that outlive the container:
// the history (a file in --state-dir), and the termination message that Kubernetes shows.
// The file system under either may fail or hang, so each is written by a goroutine of its own.
//
// Start with [Recorder] in recorder.go, which keeps the history in memory. load.go and save.go
// move the history from and to the disk, and store.go has the file format. termlog.go has
// [TerminationLog]. diagnosis.go words why a program ended, for the history and the termination message alike.
package record
