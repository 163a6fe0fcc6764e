// Package simulation tests package machine, the state machine that decides when programs start and stop, in made-up containers.
// It consists of tests only; `make simulate` runs a million containers.
//
// One seed decides everything about a container: its settings (settings_test.go), the
// scripts and servers that run in it (actors_test.go), how long each action that the machine asks for takes
// (driver_test.go) and what goes wrong when (faults_test.go). Time is virtual, and moves
// from one scheduled event to the next. The rules (rules_test.go) judge the machine only by the actions
// that it asks for and by what truly became of the processes, never by its own state.
// A first boot, in which an entry point creates a new database, has a script and rules of its own (firstboot_test.go).
//
// A failure prints its seed and the end of its transcript. To see all of it:
//
//	go test ./supervisor/internal/machine/simulation -seed N -v
package simulation
