package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
)

func installCommand() *cobra.Command {
	return &cobra.Command{
		Use: "install PATH", Short: "Copy this binary to a file or into a directory, as from an init container", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
				path = filepath.Join(path, "candor")
			}
			if err := install(path); err != nil {
				return asFailure(fmt.Errorf("cannot install to %s: %w; name a path on a writable volume", path, err))
			}
			cmd.Println("installed " + path)
			return nil
		},
	}
}

// install copies candor's own executable to path. It replaces the file by a rename, which also works while the old file is running.
func install(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() && info.Mode()&os.ModeSymlink == 0 {
		return errors.New("it is not a regular file")
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	target, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = target.Cleanup() }()
	if _, err := io.Copy(target, self); err != nil {
		return err
	}
	return target.CloseAtomicallyReplace()
}
