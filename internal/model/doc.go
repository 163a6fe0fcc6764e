// Package model holds the plain types that all parts of candor share. It does no I/O, so the code that decides
// when to start and stop programs (supervisor/internal/machine), which must do none itself, can import it.
//
//   - The settings, from flags, variables or files: config.go, program.go, check.go, traits.go and frontend.go.
//   - What /proc shows of a process: process.go.
//   - The status that the supervisor publishes for HTTP routes, metrics and subcommands: status.go and shared.go.
//   - The records of how programs ended, and their counts, which are saved for later containers: ending.go, history.go and unreported.go.
package model
