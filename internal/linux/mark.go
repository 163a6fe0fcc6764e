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

// The kernel does not say where an orphan came from, and a daemon leaves its group and session.
// So a process.Mark travels in the soft limit on file locks: children inherit it, anyone may read it,
// a zombie still has it, and Linux has not enforced that limit since 2.4. A process that resets its
// limits, as su and runuser do, loses the mark.

// marking is set once a child has been marked. Until then, no mark is worth a system call.
var marking atomic.Bool

// markBase is far above any limit that someone would choose, and differs between nested candors.
func markBase() uint64 { return 1<<60 | uint64(os.Getpid())<<32 }

// setMark marks candor itself, for the length of a fork. Under a lower hard limit it does nothing.
func setMark(mark model.Mark) (restore func()) {
	var old unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &old) != nil ||
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: markBase() | uint64(mark), Max: old.Max}) != nil {
		return func() {}
	}
	marking.Store(true)
	return func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &old) }
}

// markOf returns the mark that this candor gave to a process or to its ancestor, if any.
func markOf(pid int) model.Mark {
	if !marking.Load() {
		return model.NoMark
	}
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil { // refused for another user's process
		limit.Cur = ParseValue(ReadText(file(pid, "limits")), "Max file locks")
	}
	if limit.Cur&^math.MaxUint32 != markBase() {
		return model.NoMark
	}
	return model.Mark(limit.Cur)
}

// MayHaveChildMarked is false if none of candor's own children has the mark. It costs much less than a survey.
func MayHaveChildMarked(mark model.Mark) bool {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		for child := range strings.FieldsSeq(ReadText(list)) {
			if pid, _ := strconv.Atoi(child); markOf(pid) == mark {
				return true
			}
		}
	}
	return len(lists) == 0 && procIsOwn() // a kernel may be built without those lists
}
