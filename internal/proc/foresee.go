package proc

import (
	"errors"
	"syscall"
)

// Foresee returns the error that Find or Start would, as far as the files tell. It runs nothing.
func (c *Command) Foresee() error {
	if err := c.Find(); err != nil {
		return err
	}
	path := c.inDir(c.path)
	if checkRunnable(path) != nil {
		return c.diagnose(syscall.EACCES)
	}
	if interpreter := interpreterOf(head(path)); interpreter != "" && errors.Is(checkRunnable(c.inDir(interpreter)), syscall.ENOENT) {
		return c.diagnose(syscall.ENOENT)
	}
	return nil
}
