package container

import (
	"io"
	"os"
	"strconv"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// openTerminal puts a container that has yet to start on a pty, and returns the container's end of it.
func (c *Container) openTerminal() *os.File {
	c.t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = master.Close() })
	require.NoError(c.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	require.NoError(c.t, err)
	slave, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(c.t, err)
	c.keyboard = master
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr, c.cmd.SysProcAttr.Setctty = slave, slave, slave, true
	c.copying.Go(func() { _, _ = io.Copy(c, master) })
	return slave
}

// Press types on the container's terminal.
func (c *Container) Press(keys string) {
	c.t.Helper()
	_, err := c.keyboard.WriteString(keys)
	require.NoError(c.t, err)
}
