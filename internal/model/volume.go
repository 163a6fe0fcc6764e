package model

import (
	"fmt"

	"github.com/candor-init/candor/internal/text"
)

// Volume is a data directory and its file system, as candor found them.
type Volume struct {
	Dir                string
	Free, Size         uint64
	NoInodes, ReadOnly bool
	Owner, Mode        uint32
}

// Full reports whether next to nothing can be written. A nil Volume is not full.
func (v *Volume) Full() bool {
	return v != nil && v.Size > 0 && !v.ReadOnly && (v.NoInodes || v.Free < min(1<<20, v.Size/100))
}

// HasRoom reports whether this cannot be the disk that a server found full. A
// server takes back the file that did not fit, so a full disk may show some room.
func (v *Volume) HasRoom() bool {
	return v != nil && !v.NoInodes && (v.Free > 2<<30 || v.Free > 256<<20 && v.Free > v.Size/2)
}

func (v *Volume) Name() string { return text.Line(v.Dir, 120) }

func (v *Volume) Space() string {
	text := fmt.Sprintf("%s free of %s", text.Bytes(v.Free), text.Bytes(v.Size))
	if v.NoInodes {
		text += ", but no inode"
	}
	return text
}
