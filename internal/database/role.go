package database

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Role is what a command line suggests of itself, before it has run.
type Role uint8

const (
	// SurelyServer starts the server by its name, or passes an entry point only the server's flags.
	SurelyServer Role = iota
	// PerhapsServer is any other command, such as a script of the user's own.
	PerhapsServer
	// ProbablyOneOff hands an image's entry point another command to run in the server's place, or uses the server as a tool.
	ProbablyOneOff
)

// RoleOf says whether a command is likely to run this database's server.
func (db *Database) RoleOf(command []string) Role {
	other := PerhapsServer
	if len(command) > 0 && strings.Contains(filepath.Base(command[0]), "entrypoint") {
		command, other = command[1:], ProbablyOneOff
	}
	switch {
	case len(command) > 0 && !strings.HasPrefix(command[0], "-") && !db.IsServer(command[0]):
		return other
	case slices.ContainsFunc(command, func(arg string) bool { return slices.Contains(db.ToolOptions, arg) }):
		return ProbablyOneOff
	}
	return SurelyServer
}

// Mentions reports whether a command line or a script has one of those programs among its words.
func Mentions(text string, programs []string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n;|&()'\"`", r) }) {
		if slices.Contains(programs, filepath.Base(word)) {
			return true
		}
	}
	return false
}

// IsManager reports whether a process is one that stops and replaces a server on purpose. It may be a script below its interpreter.
func IsManager(p model.Process) bool {
	names := []string{p.Name}
	if strings.HasPrefix(p.Name, "python") {
		names = p.Args[:min(3, len(p.Args))]
	}
	return slices.ContainsFunc(All, func(db *Database) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(db.Managers, filepath.Base(name)) })
	})
}

// IsServer reports whether a command is this database's server.
func (db *Database) IsServer(command string) bool {
	return slices.Contains(db.Processes, filepath.Base(command))
}
