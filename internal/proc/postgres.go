package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/process"
)

// PostgresDirs returns the directories that a command may use as Postgres's data directory.
func PostgresDirs(args, env []string) (dirs []string) {
	// The words of `sh -c 'postgres -D /data'` count too.
	words := append([]string{}, args...)
	for _, arg := range args {
		if strings.ContainsAny(arg, " \t\n") {
			words = append(words, strings.Fields(arg)...)
		}
	}
	for i, word := range words {
		for _, prefix := range []string{"--pgdata=", "--data-directory=", "--data_directory=", "data_directory=", "-D"} {
			dir, ok := strings.CutPrefix(word, prefix)
			if (ok && dir == "" || word+"=" == prefix) && i+1 < len(words) {
				dir, ok = words[i+1], true
			}
			if dir = strings.Trim(dir, `"';`); ok && dir != "" && !strings.Contains(dir, "=") { // a JVM's -Dkey=value
				dirs = append(dirs, dir)
			}
		}
	}
	if dir := process.Getenv(env, "PGDATA"); dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}

// ExcuseStalePID keeps Postgres from taking one of candor's threads for the
// postmaster in an old lock file: kill(tid, 0) succeeds. It returns the variable
// that makes Postgres disregard that number, or "" if none is needed.
//
// A free number is excused too: Go's runtime may give it to a new thread at any
// moment, and no postmaster has it. One that another process has is left to Postgres.
func ExcuseStalePID(dir string) string {
	pid := readPIDFile(dir + "/postmaster.pid").pid
	if pid == 0 || !errors.Is(unix.Kill(pid, 0), unix.ESRCH) && unix.Tgkill(os.Getpid(), pid, 0) != nil {
		return ""
	}
	return "PG_GRANDPARENT_PID=" + strconv.Itoa(pid)
}
