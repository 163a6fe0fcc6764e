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

// An owner tag is a number that shows which of candor's children, such as a database or a health-check command, an orphan descends from.
// The kernel does not record that, and a daemon leaves its process group and session. The tag is stored in the soft limit on file locks
// (RLIMIT_LOCKS): children inherit the limit, anyone may read it, a zombie still has it, and Linux has not enforced it since 2.4.
// A process that resets its limits, as su and runuser do, loses the tag.

// ownerTagsInUse is set once a child has been given an owner tag. Until then, ownerTagOf skips its system call.
var ownerTagsInUse atomic.Bool

// ownerTagBase returns the high bits of an RLIMIT_LOCKS value that holds an owner tag. Bit 60 puts the value far above any real limit.
// The pid is included so that a candor that descends from another candor does not mistake an inherited tag for one of its own.
func ownerTagBase() uint64 { return 1<<60 | uint64(os.Getpid())<<32 }

// setOwnerTag gives candor itself an owner tag until restore is called, so that a child forked meanwhile inherits the tag.
// It does nothing if the hard limit is too low.
func setOwnerTag(tag model.OwnerTag) (restore func()) {
	var old unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &old) != nil ||
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: ownerTagBase() | uint64(tag), Max: old.Max}) != nil {
		return func() {}
	}
	ownerTagsInUse.Store(true)
	return func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &old) }
}

// ownerTagOf returns the owner tag that this candor gave to a process or to its ancestor, if any.
func ownerTagOf(pid int) model.OwnerTag {
	if !ownerTagsInUse.Load() {
		return model.NoOwnerTag
	}
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil { // prlimit is refused for another user's process.
		limit.Cur = NumberAfter(readProc(pid, "limits"), "Max file locks")
	}
	if limit.Cur&^math.MaxUint32 != ownerTagBase() {
		return model.NoOwnerTag
	}
	return model.OwnerTag(limit.Cur)
}

// MayHaveChildWithTag returns false if none of candor's own children has the tag. It is cheaper than reading the process tree.
func MayHaveChildWithTag(tag model.OwnerTag) bool {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		for child := range strings.FieldsSeq(ReadText(list)) {
			if pid, _ := strconv.Atoi(child); ownerTagOf(pid) == tag {
				return true
			}
		}
	}
	return len(lists) == 0 && procMatchesNamespace() // On a kernel without the "children" files, any child may have the tag.
}
