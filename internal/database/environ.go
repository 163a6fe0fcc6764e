package database

import "strings"

// getenv returns a variable's value from a list in the form of os.Environ.
func getenv(environ []string, name string) string {
	for _, entry := range environ {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}
