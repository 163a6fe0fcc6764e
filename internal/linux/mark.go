package linux

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

// A mark (model.Mark) shows which program or helper an orphan came from. The kernel does not record that, and a daemon
// leaves its process group and session. The mark is stored in the soft limit on file locks (RLIMIT_LOCKS): children
// inherit the limit, anyone may read it, a zombie still has it, and Linux has not enforced it since 2.4.
// A process that resets its limits, as su and runuser do, loses the mark.

// marksInUse is set once a child has been marked. Until then, markOf saves its system call.
var marksInUse atomic.Bool

// markBase returns the high bits of a limit that holds a mark. They put it far above any limit
// that someone would choose, and include candor's pid so that nested candors do not confuse their marks.
func markBase() uint64 { return 1<<60 | uint64(os.Getpid())<<32 }

// setMark marks candor itself until restore is called, so that a child forked meanwhile inherits the mark.
// It does nothing if the hard limit is too low.
func setMark(mark model.Mark) (restore func()) {
	var old unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &old) != nil ||
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: markBase() | uint64(mark), Max: old.Max}) != nil {
		return func() {}
	}
	marksInUse.Store(true)
	return func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &old) }
}

// markOf returns the mark that this candor gave to a process or to its ancestor, if any.
func markOf(pid int) model.Mark {
	if !marksInUse.Load() {
		return model.NoMark
	}
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil { // prlimit is refused for another user's process.
		limit.Cur = NumberAfter(readProc(pid, "limits"), "Max file locks")
	}
	if limit.Cur&^math.MaxUint32 != markBase() {
		return model.NoMark
	}
	return model.Mark(limit.Cur)
}

// MayHaveChildWithMark returns false if none of candor's own children has the mark. It costs much less than a snapshot.
func MayHaveChildWithMark(mark model.Mark) bool {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		for child := range strings.FieldsSeq(ReadText(list)) {
			if pid, _ := strconv.Atoi(child); markOf(pid) == mark {
				return true
			}
		}
	}
	return len(lists) == 0 && procMatchesNamespace() // A kernel may be built without the lists of children.
}
