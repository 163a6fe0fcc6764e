package linux

import (
	"os"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Args returns the arguments that a process has now, or none.
func Args(pid model.PID) []string {
	if !procIsOwn() {
		return nil
	}
	return strings.FieldsFunc(ReadText(file(int(pid), "cmdline")), func(r rune) bool { return r == 0 })
}

// Place is what shows of where a process keeps its files. It is empty for one that has switched user by itself.
type Place struct {
	WorkingDir string
	Environ    []string
	// OpenFiles are the paths behind its lowest descriptors. That of a deleted file ends in Deleted.
	OpenFiles []string
}

// Deleted is what the kernel appends to the path of an open file that has been deleted.
const Deleted = " (deleted)"

// PlaceOf looks at a process, and at so many of its descriptors, at least one.
func PlaceOf(pid model.PID, descriptors int) (place Place) {
	read := func() {
		var err error
		if place.WorkingDir, err = os.Readlink(file(int(pid), "cwd")); err != nil {
			return
		}
		place.Environ = strings.Split(ReadText(file(int(pid), "environ")), "\x00")
		if list, err := os.Open(file(int(pid), "fd")); err == nil {
			defer list.Close()
			names, _ := list.Readdirnames(descriptors)
			for _, name := range names {
				if path, _ := os.Readlink(file(int(pid), "fd/"+name)); strings.HasPrefix(path, "/") {
					place.OpenFiles = append(place.OpenFiles, path)
				}
			}
		}
	}
	if read(); place.WorkingDir == "" {
		asOwner(int(pid), read)
	}
	return place
}
