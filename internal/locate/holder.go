package locate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/kernfs"
	"github.com/candor-init/candor/internal/process"
)

// holder is one of the program's processes, as far as candor may see it.
type holder struct {
	name string
	uid  uint64
	// inodes is the sockets that it has open.
	inodes []uint64
	// opaque means that its descriptors are hidden. Those of another user are, even from root, without
	// CAP_SYS_PTRACE. Containers lack that by default, so an image that switches user is the usual case.
	opaque bool
	// settings reads its arguments, variables and configuration files.
	settings func() settings
}

// anyone is the uid of a holder that stands for processes which candor cannot see at all.
const anyone = ^uint64(0)

func inspect(p process.Info, environ []string) holder {
	dir := "/proc/" + strconv.Itoa(int(p.PID))
	h := holder{name: p.Name, uid: kernfs.Value(kernfs.Read(dir+"/status"), "Uid:")}
	h.settings = func() settings {
		words := func(name string) []string { return strings.Split(kernfs.Read(dir+"/"+name), "\x00") }
		args := words("cmdline")
		return parseSettings(args, slices.Concat(words("environ"), environ), configLines(dir, args))
	}
	descriptors, err := os.ReadDir(dir + "/fd")
	for i := 0; i < len(descriptors) && !errors.Is(err, fs.ErrPermission); i++ {
		var target string
		target, err = os.Readlink(dir + "/fd/" + descriptors[i].Name())
		if number, ok := strings.CutPrefix(target, "socket:["); ok {
			inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
			h.inodes = append(h.inodes, inode)
		}
	}
	h.opaque = errors.Is(err, fs.ErrPermission)
	return h
}

// configLines returns the lines of the configuration files that a command line names.
func configLines(procDir string, args []string) (lines []string) {
	const largest = 1 << 20
	for _, arg := range args {
		path := arg[strings.LastIndexByte(arg, '=')+1:]
		if !slices.Contains([]string{".cfg", ".cnf", ".conf", ".properties", ".yaml", ".yml"}, filepath.Ext(path)) {
			continue
		}
		if !filepath.IsAbs(path) {
			path = procDir + "/cwd/" + path
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= largest {
			lines = append(lines, strings.Split(kernfs.Read(path), "\n")...)
		}
	}
	return lines
}
