// Package model holds the plain types that all parts of candor share. It does no I/O, so the state machine can import it.
//
//   - The settings, from flags, variables or files: config.go, program.go, check.go, traits.go and frontend.go.
//   - What /proc shows of a process: process.go.
//   - The status that the supervisor publishes for HTTP routes, metrics and subcommands: status.go and shared.go.
//   - The endings and totals that outlive a container: ending.go, history.go and unreported.go.
package model
