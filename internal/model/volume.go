package model

import (
	"fmt"

	"github.com/candor-init/candor/internal/text"
)

// Volume is a data directory and its file system, as candor found them.
type Volume struct {
	Dir                string
	Free, Size         uint64 // in bytes
	NoInodes, ReadOnly bool
	Owner, Mode        uint32 // the directory's uid and mode
}

// Full reports whether a writable volume is out of inodes, or has under 1 MiB and under 1% free. A nil Volume is not full.
func (v *Volume) Full() bool {
	return v != nil && v.Size > 0 && !v.ReadOnly && (v.NoInodes || v.Free < min(1<<20, v.Size/100))
}

// HasRoom reports whether there is so much free space that a server's "disk full" must be about another disk.
// The bar is high, because a server deletes the file that did not fit, and a full disk then shows some room.
func (v *Volume) HasRoom() bool {
	return v != nil && !v.NoInodes && (v.Free > 2<<30 || v.Free > 256<<20 && v.Free > v.Size/2)
}

// Name returns the directory, cut to fit into a message.
func (v *Volume) Name() string { return text.SafeLine(v.Dir, 120) }

// DescribeSpace words the free space for a message: "0 B free of 46.5 MiB".
func (v *Volume) DescribeSpace() string {
	space := fmt.Sprintf("%s free of %s", text.Bytes(v.Free), text.Bytes(v.Size))
	if v.NoInodes {
		space += ", but no inode"
	}
	return space
}
