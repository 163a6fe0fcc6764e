package pid1

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestASpawnFailureNamesItsTrueCause(t *testing.T) {
	t.Parallel()
	program := readFile(t, "/bin/true")
	foreign := []byte(program)
	binary.LittleEndian.PutUint16(foreign[18:], map[string]uint16{"amd64": 183, "arm64": 62}[runtime.GOARCH])
	noLoader := container.File(t, string(bytes.Replace([]byte(program), []byte("/ld-"), []byte("/no-"), 1)))
	runnable, dir := container.File(t, program), container.Dir(t)
	require.NoError(t, os.Symlink("/nowhere", dir+"/dangling"))
	require.NoError(t, os.Symlink("loop", dir+"/loop"))
	require.NoError(t, syscall.Mkfifo(dir+"/fifo", 0o755))
	plain := container.File(t, program)
	require.NoError(t, os.Chmod(plain, 0o644))
	for _, test := range []struct {
		name, setup string
		args        []string
		code        int
		says        string
	}{
		{"not on PATH", "", []string{"--", "no-such-program"}, 127, "not in any directory on PATH"},
		{"no such path", "", []string{"--", "/no/such/program"}, 127, "/no/such/program does not exist"},
		{"dangling link", "", []string{"--", dir + "/dangling"}, 127, "link to /nowhere"},
		{"one word", "", []string{"--", "sleep 1"}, 127, "has a space in it"},
		{"link loop", "", []string{"--", dir + "/loop"}, 126, "too many levels of symbolic links"},
		{"directory", "", []string{"--", dir}, 126, "is a directory"},
		{"FIFO", "", []string{"--", dir + "/fifo"}, 126, "not a regular file"},
		{"no x bit", "", []string{"--", plain}, 126, "no x bit"},
		{"no x bit on PATH", "PATH=$PATH:" + filepath.Dir(plain) + "; mv " + plain + " " + plain + "-db", []string{"--", "file-db"}, 126, "no x bit"},
		{"no interpreter", "", []string{"--", container.File(t, "#! /no/bash -e\n")}, 126, "needs the interpreter /no/bash,"},
		{"interpreter with no x bit", "", []string{"--", container.File(t, "#!/etc/passwd\n")}, 126, "interpreter /etc/passwd"},
		{"foreign interpreter", "", []string{"--", container.File(t, "#!"+container.File(t, string(foreign))+"\necho ran\n")}, 126, "wrong architecture"},
		{"CRLF", "", []string{"--", container.File(t, "#!/bin/sh\r\necho ran\r\n")}, 126, "CRLF"},
		{"no loader", "", []string{"--", noLoader}, 126, "needs the loader /lib"},
		{"wrong architecture", "", []string{"--", container.File(t, string(foreign))}, 126, "wrong architecture"},
		{"no program", "", []string{"--", container.File(t, "\x1f\x8b\x00\x00")}, 126, "exec format error"},
		{"noexec", "mount -n -t tmpfs -o noexec none /mnt; cp " + runnable + " /mnt", []string{"--", "/mnt/file"}, 126, "noexec"},
		{"no working directory", "", []string{"--chdir", "/no/such/dir", "--", "true"}, 126, "check --chdir"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := container.Start(t, container.Spec{Setup: test.setup, Args: append([]string{"candor"}, test.args...)})
			c.RequireEnding(test.code, "spawn-failed")
			require.Contains(t, c.Verdict(), test.says)
		})
	}
}

func TestTextWithNoInterpreterLineIsAShellScript(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--", container.File(t, "exit $1\n"), "9")
	c.RequireEnding(9, "failed")
}

func TestChdirAlsoAppliesToTheCommandsPath(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(container.File(t, "#!/bin/sh\npwd\n"))
	c := container.Candor(t, "--chdir", dir, "--", "./file")
	require.Equal(t, 0, c.Wait())
	require.Equal(t, dir, strings.TrimSpace(c.Output()))
}
