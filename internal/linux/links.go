package linux

import "path/filepath"

// WithoutLinks resolves the links in as much of an absolute path as exists.
func WithoutLinks(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil && path != filepath.Dir(path) {
		return filepath.Join(WithoutLinks(filepath.Dir(path)), filepath.Base(path))
	}
	return resolved
}
