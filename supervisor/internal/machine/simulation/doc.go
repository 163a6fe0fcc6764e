// Package simulation proves the state machine by running it in made-up containers.
// It consists of tests only; `make simulate` runs a million containers.
//
// One seed decides everything about a container: its settings (settings_test.go), the
// scripts and servers that run in it (actors_test.go), how long each answer takes
// (driver_test.go) and what goes wrong when (faults_test.go). Time is virtual, and moves
// from one scheduled happening to the next. The rules (rules_test.go) judge the machine only by
// its effects and by what truly became of the processes, never by its own state.
// First boots have a script and rules of their own (firstboot_test.go).
//
// A failure prints its seed and the end of its transcript. To see all of it:
//
//	go test ./supervisor/internal/machine/simulation -seed N -v
package simulation
