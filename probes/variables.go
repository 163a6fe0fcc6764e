package probes

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// variable returns the first of these variables that is set. As in the
// official images, NAME_FILE may name a file that holds the value instead.
func (p ProgramKeyring) variable(names ...string) string {
	for _, name := range names {
		value := model.Getenv(p.Environ, name)
		if value == "" {
			// This reads as a shell's $(<FILE) does, to get the very value that the image's script gave the server.
			value = strings.TrimRight(strings.ReplaceAll(p.read(model.Getenv(p.Environ, name+"_FILE")), "\x00", ""), "\n")
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// read returns a file's content, or "". It leaves a pipe alone: that would block, and rob the image's script of its content.
func (p ProgramKeyring) read(path string) string {
	const largest = 1 << 20 // keeps a wrong path from costing memory
	if path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return ""
	}
	content, _ := os.ReadFile(path)
	return string(content)
}
