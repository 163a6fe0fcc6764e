package check

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// process is what candor can read about one of a program's processes, in order to find the server's socket.
type process struct {
	pid, parent  model.PID
	name         string
	uid          uint64
	socketInodes []uint64
	// fdsHidden means that candor may not list the process's descriptors. That is so if the process has switched
	// user by itself, as under `mysqld --user`, or if it is another user's and candor is not root.
	fdsHidden bool
	args      func() []string
	// settings reads the process's arguments, variables and configuration files.
	settings func() settings
}

// anyUID matches the sockets of every user. If /proc cannot be read, one made-up process with this uid
// represents all of the program's processes.
const anyUID = ^uint64(0)

// readProcess reads the details of a process from /proc. environ is the environment that candor gave the program.
func readProcess(db *database.Database, listed model.Process, environ []string) process {
	dir := "/proc/" + strconv.Itoa(int(listed.PID))
	status := linux.ReadText(dir + "/status")
	p := process{pid: listed.PID, parent: listed.Parent, name: listed.Name, uid: linux.NumberAfter(status, "Uid:")}
	words := func(name string) []string { return strings.Split(linux.ReadText(dir+"/"+name), "\x00") }
	// Only the process's own user may read its descriptors, working directory and environment.
	var workingDir string
	var variables []string
	readPrivate := func() {
		p.socketInodes, p.fdsHidden = readSocketInodes(dir)
		if len(p.socketInodes) > 0 {
			workingDir, _ = os.Readlink(dir + "/cwd")
			variables = words("environ")
		}
	}
	readPrivate()
	if p.fdsHidden { // Retry as the process's user, since most images start as root and run the server as another user.
		linux.AsUser(int(p.uid), int(linux.NumberAfter(status, "Gid:")), readPrivate)
	}
	p.args = func() []string { return words("cmdline") }
	p.settings = func() settings {
		args, all := p.args(), slices.Concat(variables, environ)
		mayNameFiles := slices.Clone(args)
		for _, variable := range all {
			if strings.Contains(variable, "_CONFIG_FILE=") { // as in ETCD_CONFIG_FILE
				mayNameFiles = append(mayNameFiles, variable)
			}
		}
		config := db.ReadConfig(args, all, workingDir, linux.ReadGlob) + readNamedFiles(workingDir, mayNameFiles)
		startsSetting := func(r rune) bool { return r == '\n' || r == '<' } // XML's <port>1</port> becomes "port>1".
		return parseSettings(args, all, strings.FieldsFunc(config, startsSetting))
	}
	return p
}

func readSocketInodes(procDir string) (inodes []uint64, hidden bool) {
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

// readNamedFiles returns the text of the configuration files that these arguments or variables name.
func readNamedFiles(workingDir string, args []string) (text string) {
	const maxSize = 1 << 20
	for _, arg := range args {
		path := arg[strings.LastIndexByte(arg, '=')+1:]
		if !slices.Contains([]string{".cfg", ".cnf", ".conf", ".ini", ".properties", ".yaml", ".yml"}, filepath.Ext(path)) {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(workingDir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= maxSize {
			text += linux.ReadText(path) + "\n"
		}
	}
	return text
}
