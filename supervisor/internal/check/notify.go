package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// NotifySocket receives the sd_notify messages, such as READY=1, of one run (one start) of a program.
type NotifySocket struct {
	// Address is the value for NOTIFY_SOCKET.
	Address string
	conn    *net.UnixConn
	// hasReader is set by the first receiveNotifications, which reads until the socket closes. If the run's checks are started again, the
	// second call of receiveNotifications sees the flag and returns.
	hasReader atomic.Bool
}

// ListenForNotify opens a socket that closes when ctx ends. name must differ for each run, so that an earlier run's messages do not count.
func ListenForNotify(ctx context.Context, name string) (*NotifySocket, error) {
	address := fmt.Sprintf("%s/notify/%s", control.Address(os.Getpid()), name)
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	}
	return &NotifySocket{Address: address, conn: conn}, err
}

// receiveNotifications reports each READY=1, RELOADING=1 and STOPPING=1 until the socket closes. After hintAfter it calls warnIfSlow once.
func (c *Checker) receiveNotifications(report, warnIfSlow func(model.CheckResult)) {
	if c.Notify.hasReader.Swap(true) {
		return
	}
	// There is room for credentials only, so the kernel discards any descriptors that are sent along.
	message, credentials := make([]byte, 4096), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	_ = c.Notify.conn.SetReadDeadline(time.Now().Add(hintAfter))
	for serving := false; ; {
		n, credentialsSize, _, _, err := c.Notify.conn.ReadMsgUnix(message, credentials)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			warnIfSlow(model.CheckResult{Detail: "it has sent no READY=1"})
			_ = c.Notify.conn.SetReadDeadline(time.Time{})
			continue
		}
		if err != nil {
			return
		}
		if !sentFromContainer(credentials[:credentialsSize]) {
			continue
		}
		for line := range strings.SplitSeq(string(message[:n]), "\n") {
			switch line {
			case "READY=1":
				if serving {
					c.Warn(c.Program.Name + " announced a second time that it is ready; " + database.ExplainSecondReady() + ", so look in its log")
				}
				serving = true
				report(model.CheckResult{State: model.Serving})
			case "RELOADING=1", "STOPPING=1":
				serving = false
				report(model.CheckResult{State: model.NotServing, Detail: "it sent " + line})
			}
		}
	}
}

// sentFromContainer reports whether a message's credentials are those of a process in this container. Containers may share a PID
// namespace, so they are told apart by their mounts. A sender in this PID namespace whose mounts cannot be read is accepted too, as
// when systemd-notify has exited already.
func sentFromContainer(oob []byte) bool {
	messages, _ := unix.ParseSocketControlMessage(oob)
	if len(messages) == 0 {
		return false
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	return err == nil && sender.Pid > 0 && (control.InContainer(int(sender.Pid)) || !control.MountsReadable(int(sender.Pid)))
}
