package database

import (
	"strconv"
	"strings"
)

// The functions here ask every database, since they must help a program that has no preset.

// Lock is a file in which the server of an earlier container may have left its pid.
type Lock struct {
	Path     string // may be relative to the program's directory
	variable string
}

// Disregard returns the NAME=VALUE with which the server starts although pid seems to be alive.
func (l Lock) Disregard(pid int) string { return l.variable + "=" + strconv.Itoa(pid) }

// Locks returns the lock files that a command may look at, the likeliest first.
// dataDir is the value of --data-dir, if any.
func Locks(args, environ []string, dataDir string) (locks []Lock) {
	for _, db := range All {
		if db.DisregardVariable == "" {
			continue
		}
		for _, dir := range append(db.DataDirs(args, environ), dataDir) {
			if dir != "" {
				locks = append(locks, Lock{dir + "/" + db.LockFile, db.DisregardVariable})
			}
		}
	}
	return locks
}

// ExplainSecondReady says what it may mean when a server announces a second time that it is ready.
func ExplainSecondReady() string {
	var clauses []string
	for _, db := range All {
		if db.SecondReady != "" {
			clauses = append(clauses, db.SecondReady)
		}
	}
	return strings.Join(clauses, ", and ")
}
