package datadir

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/linux"
)

// AsOwner does something in a directory, and tries again as its owner if that is denied. Postgres's is closed
// to all others, also to a root that lacks CAP_DAC_OVERRIDE or that NFS squashes.
func AsOwner(dir string, act func() error) error {
	err := act()
	if info := new(unix.Stat_t); errors.Is(err, fs.ErrPermission) && os.Geteuid() == 0 && unix.Stat(dir, info) == nil {
		linux.AsUser(int(info.Uid), int(info.Gid), func() { err = act() })
	}
	return err
}

// OpenDir opens a directory, as its owner if need be.
func OpenDir(path string) (dir *os.File, err error) {
	err = AsOwner(path, func() error {
		dir, err = os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
		return err
	})
	return dir, err
}
