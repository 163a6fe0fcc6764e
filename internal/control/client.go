package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/candor-init/candor/internal/linux"
)

// ErrNotRunning means that no candor answers in this container.
var ErrNotRunning = errors.New("no candor is running in this container; run this inside the database's container")

// Ask puts a request to the container's candor: the outermost ancestor, or else the one that started first.
func Ask(request Request) (Response, error) {
	pids := outerCandors()
	if len(pids) == 0 {
		pids = running()
	}
	if len(pids) > 1 && request.Verb != "" && pids[0] != 1 && !slices.Contains(linux.Ancestors(pids[len(pids)-1]), pids[0]) {
		return Response{}, fmt.Errorf("several candors run here (pids %v), so it is unclear which one is meant; run each in a container of its own", pids)
	}
	for _, pid := range pids {
		response, err := ask(pid, request)
		if err == nil && response.Nested != 0 {
			return ask(response.Nested, request)
		}
		if !errors.Is(err, ErrNotRunning) {
			return response, err
		}
	}
	return Response{}, ErrNotRunning
}

// outerCandors lists the candors among this process's ancestors, outermost first.
func outerCandors() []int {
	ancestors := linux.Ancestors(os.Getpid())
	slices.Reverse(ancestors)
	return slices.DeleteFunc(ancestors, func(pid int) bool {
		conn, err := net.DialTimeout("unix", Address(pid), peerTimeout)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
}

// OuterPID returns the pid of the outermost candor among this process's ancestors, or 0.
func OuterPID() int {
	if os.Getpid() == 1 {
		return 0
	}
	return append(outerCandors(), 0)[0]
}

// dialOuter asks the candor with that pid to take this one's reports, and returns the connection for them.
func dialOuter(pid int) (net.Conn, error) {
	conn, _, err := open(pid, Request{Join: true})
	if err == nil {
		return conn, nil
	}
	if conn != nil {
		_ = conn.Close()
	}
	return nil, err
}

// askOuter puts a command to the outer candor with that pid, which does its part and leaves the rest to the
// nested one. The error is its refusal. One that cannot be asked, as by another user, refuses nothing.
func askOuter(pid int, request Request) error {
	response, err := ask(pid, request)
	if response.Nested == 0 {
		return nil
	}
	return err
}

func ask(pid int, request Request) (Response, error) {
	conn, response, err := open(pid, request)
	if conn != nil {
		_ = conn.Close()
	}
	return response, err
}

func open(pid int, request Request) (conn *net.UnixConn, response Response, err error) {
	conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: Address(pid)})
	if err != nil {
		return nil, response, ErrNotRunning
	}
	if peer, err := trustedPeer(conn, os.Geteuid() == 0); err != nil {
		return conn, response, err
	} else if peer != pid {
		return conn, response, ErrNotRunning // someone else has taken the name
	}
	if request.Verb == "" { // a command takes as long as the database does
		_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	}
	_ = json.NewEncoder(conn).Encode(request) // a refusal may have closed the socket, and still be readable
	if err := json.NewDecoder(conn).Decode(&response); err != nil {
		return conn, response, fmt.Errorf("candor (pid %d) did not answer (%w); the container may be ending, so see its log", pid, err)
	}
	if response.Problem != "" {
		return conn, response, errors.New(response.Problem)
	}
	return conn, response, conn.SetDeadline(time.Time{})
}
