package probes

import (
	"os"
	"strings"
)

// maxSecret is far more than any name or password, and keeps a wrong path from costing memory.
const maxSecret = 64 << 10

// fromEnvironment returns the first of these variables that is set. As in the
// official images, NAME_FILE may name a file that holds the value instead.
func fromEnvironment(names ...string) string {
	for _, name := range names {
		value := os.Getenv(name)
		if value == "" {
			value = readSecret(os.Getenv(name + "_FILE"))
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// readSecret reads a file as a shell's $(<FILE) does, so that the check gets the very value that the
// image's script gave the server. It leaves a pipe alone: that would block, and rob the script of its content.
func readSecret(path string) string {
	if path == "" {
		return ""
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSecret {
		return ""
	}
	content, _ := os.ReadFile(path)
	return strings.TrimRight(strings.ReplaceAll(string(content), "\x00", ""), "\n")
}
