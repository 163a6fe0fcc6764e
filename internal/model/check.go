package model

import "cmp"

// CheckKind says how a check is performed.
type CheckKind uint8

const (
	ProbeCheck  CheckKind = iota // package probes speaks a protocol, or tests a file
	ExecCheck                    // a command exits 0
	NotifyCheck                  // the program has sent READY=1, as it would to systemd
	DataCheck                    // the data directory is still there
	DiskCheck                    // the data directory takes a write in time
)

// DataCheckName is the name under which the status lists a check of the kind DataCheck.
const DataCheckName = "data-dir"

// OfVolume reports whether a check of this kind tests the data directory, and so says nothing of the server.
func (k CheckKind) OfVolume() bool { return k == DataCheck || k == DiskCheck }

// Check is a test that candor repeats on a program. One attempt can count for both readiness and liveness.
type Check struct {
	Name        string // safe to show
	Kind        CheckKind
	Spec        string   // such as tcp://HOST:PORT, as the user wrote it, so it may hold a password
	Command     []string // for an ExecCheck
	Ready, Live bool     // whether it counts for readiness, and for liveness
	// FindsServer is set for a built-in check that connects to wherever the program's server is found to listen, not to Spec's address.
	FindsServer bool
}

// CheckState is what one attempt of a check found.
type CheckState uint8

const (
	NoAnswer   CheckState = iota // fails readiness and liveness
	NotServing                   // alive, but cannot work yet; fails only readiness
	Serving
)

func (a CheckState) String() string { return [...]string{"no answer", "not serving", "serving"}[a] }

// CheckResult is the outcome of one attempt of a check.
type CheckResult struct {
	State  CheckState
	Detail string // one short printable line with no secret in it
	// TimedOut means that the attempt got no answer in all of its time.
	TimedOut bool
	// MovedTo replaces the check's name if the server was found at another address than the check's Spec has. It names that address.
	MovedTo string
}

// Name returns what to call the check that gave this result.
func (r CheckResult) Name(check Check) string {
	return cmp.Or(r.MovedTo, check.Name)
}
