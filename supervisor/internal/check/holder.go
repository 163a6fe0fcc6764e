package check

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// holder is one of the program's processes, as far as candor may see it.
type holder struct {
	pid, parent model.PID
	name        string
	uid         uint64
	// inodes is the sockets that it has open.
	inodes []uint64
	// opaque means that its descriptors are hidden. Those of a process that has switched user by itself are, as with
	// mysqld --user, and those of another user if candor is not root.
	opaque bool
	args   func() []string
	// settings reads its arguments, variables and configuration files.
	settings func() settings
}

// anyone is the uid of a holder that stands for processes which candor cannot see at all.
const anyone = ^uint64(0)

func inspect(p model.Process, environ []string) holder {
	dir := "/proc/" + strconv.Itoa(int(p.PID))
	status := linux.ReadText(dir + "/status")
	h := holder{pid: p.PID, parent: p.Parent, name: p.Name, uid: linux.ParseValue(status, "Uid:")}
	words := func(name string) []string { return strings.Split(linux.ReadText(dir+"/"+name), "\x00") }
	var workingDir string
	var variables []string
	look := func() {
		h.inodes, h.opaque = socketInodes(dir)
		if len(h.inodes) > 0 {
			workingDir, _ = os.Readlink(dir + "/cwd")
			variables = words("environ")
		}
	}
	look()
	if h.opaque { // most images start as root and switch user
		linux.AsUser(int(h.uid), int(linux.ParseValue(status, "Gid:")), look)
	}
	h.args = func() []string { return words("cmdline") }
	h.settings = func() settings {
		args, all := h.args(), slices.Concat(variables, environ)
		files := slices.DeleteFunc(slices.Clone(all), func(variable string) bool { return !strings.Contains(variable, "_CONFIG_FILE=") })
		return parseSettings(args, all, configLines(workingDir, slices.Concat(args, files)))
	}
	return h
}

func socketInodes(procDir string) (inodes []uint64, hidden bool) {
	descriptors, err := os.ReadDir(procDir + "/fd")
	for i := 0; i < len(descriptors) && !errors.Is(err, fs.ErrPermission); i++ {
		var target string
		target, err = os.Readlink(procDir + "/fd/" + descriptors[i].Name())
		if number, ok := strings.CutPrefix(target, "socket:["); ok {
			inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
			inodes = append(inodes, inode)
		}
	}
	return inodes, errors.Is(err, fs.ErrPermission)
}

// configLines returns the lines of the configuration files that these arguments or variables name.
func configLines(workingDir string, args []string) (lines []string) {
	const largest = 1 << 20
	for _, arg := range args {
		path := arg[strings.LastIndexByte(arg, '=')+1:]
		if !slices.Contains([]string{".cfg", ".cnf", ".conf", ".ini", ".properties", ".yaml", ".yml"}, filepath.Ext(path)) {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(workingDir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= largest {
			lines = append(lines, strings.Split(linux.ReadText(path), "\n")...)
		}
	}
	return lines
}
