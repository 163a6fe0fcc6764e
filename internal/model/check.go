package model

import "cmp"

// CheckKind says how a check is performed.
type CheckKind uint8

const (
	ProbeCheck  CheckKind = iota // candor itself connects to the server, as for tcp://HOST:PORT, or tests a file
	ExecCheck                    // a command exits 0
	NotifyCheck                  // the program has sent READY=1, as it would to systemd
	DataCheck                    // the data directory is still there
	DiskCheck                    // the data directory takes a write in time
)

// DataCheckName is the name that `candor status` shows for a check of the kind DataCheck.
const DataCheckName = "data-dir"

// OfVolume reports whether a check of this kind tests the data directory, and so says nothing of the server.
func (k CheckKind) OfVolume() bool { return k == DataCheck || k == DiskCheck }

// Check is a health check that candor repeats on a program. One attempt can count for both Kubernetes's readiness and liveness probes.
type Check struct {
	Name        string // for logs and status output; unlike Spec, it holds no password
	Kind        CheckKind
	Spec        string   // such as tcp://HOST:PORT, as the user wrote it, so it may hold a password
	Command     []string // for an ExecCheck
	Ready, Live bool     // whether it counts for readiness, and for liveness
	// FindsServer is set for a check that candor adds by itself for a known database. Such a check connects to the address on which the
	// database's process is seen to listen, which may differ from the default address in Spec.
	FindsServer bool
}

// CheckState is what one attempt of a check found.
type CheckState uint8

const (
	NoAnswer   CheckState = iota // fails readiness and liveness
	NotServing                   // the server answers, but cannot take queries yet; fails only readiness
	Serving
)

func (a CheckState) String() string { return [...]string{"no answer", "not serving", "serving"}[a] }

// CheckResult is the outcome of one attempt of a check.
type CheckResult struct {
	State  CheckState
	Detail string // one short printable line with no secret in it
	// TimedOut means that the attempt got no answer in all of its time.
	TimedOut bool
	// MovedTo is set if the server was found listening at another address than the one in Check.Spec (see Check.FindsServer). It is the
	// check's name with that other address in it, and is shown instead of Check.Name.
	MovedTo string
}

// Name returns what to call the check that gave this result.
func (r CheckResult) Name(check Check) string {
	return cmp.Or(r.MovedTo, check.Name)
}
