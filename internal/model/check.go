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

// DataCheckName is the name of the DataCheck.
const DataCheckName = "data-dir"

// OfVolume reports whether a check of this kind tests the data directory, and so says nothing of the server.
func (k CheckKind) OfVolume() bool { return k == DataCheck || k == DiskCheck }

// Check is one check, serving readiness, liveness or both with a single attempt.
type Check struct {
	Name        string // safe to show
	Kind        CheckKind
	Spec        string // as the user wrote it, so it may hold a password
	Command     []string
	Ready, Live bool
	// FindsServer marks a preset's check that goes to wherever the program's own server listens, not to the address in Spec.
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
	// MovedTo is the check's name with the address at which the server was found, if that is not the one in its Spec.
	MovedTo string
}

// Name returns what to call the check that gave this result.
func (r CheckResult) Name(check Check) string {
	return cmp.Or(r.MovedTo, check.Name)
}
