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

// Ask sends a request to the container's candor. If there are several, it prefers the outermost
// among the caller's ancestors, and else the one with the lowest pid.
func Ask(request Request) (Response, error) {
	pids := outerCandors()
	if len(pids) == 0 {
		pids = runningCandors()
	}
	if request.Verb != "" && runSideBySide(pids) {
		return Response{}, fmt.Errorf("several candors run here (pids %v), so it is unclear which one is meant; run each in a container of its own", pids)
	}
	for _, pid := range pids {
		response, err := askPID(pid, request)
		if err == nil && response.NestedPID != 0 {
			return askPID(response.NestedPID, request)
		}
		if !errors.Is(err, ErrNotRunning) {
			return response, err
		}
	}
	return Response{}, ErrNotRunning
}

// runSideBySide reports whether several candors run side by side: the first is neither PID 1 nor an ancestor of the last.
func runSideBySide(pids []int) bool {
	return len(pids) > 1 && pids[0] != 1 && !slices.Contains(linux.Ancestors(pids[len(pids)-1]), pids[0])
}

// outerCandors returns the pids of the candors among this process's ancestors, outermost first.
func outerCandors() (pids []int) {
	for _, pid := range slices.Backward(linux.Ancestors(os.Getpid())) {
		if conn, err := net.DialTimeout("unix", Address(pid), peerTimeout); err == nil {
			_ = conn.Close()
			pids = append(pids, pid)
		}
	}
	return pids
}

// OuterPID returns the pid of the outermost candor among this process's ancestors, or 0.
func OuterPID() int {
	if os.Getpid() == 1 {
		return 0
	}
	return append(outerCandors(), 0)[0]
}

func askPID(pid int, request Request) (Response, error) {
	conn, err := dial(pid)
	if err != nil {
		return Response{}, err
	}
	defer conn.Close()
	return roundTrip(conn, pid, request)
}

func dial(pid int) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: Address(pid)})
	if err != nil {
		return nil, ErrNotRunning
	}
	return conn, nil
}

// roundTrip verifies that the peer is the candor with that pid, sends it the request, and reads its response.
func roundTrip(conn *net.UnixConn, pid int, request Request) (response Response, err error) {
	if peer, err := verifyPeer(conn, os.Geteuid() == 0); err != nil {
		return response, err
	} else if peer != pid {
		return response, ErrNotRunning // Another process has bound the socket's name.
	}
	// A request with a Verb, such as `candor hold`, gets no timeout: it lasts until the database has stopped or started.
	if request.Verb == "" {
		_ = conn.SetDeadline(time.Now().Add(peerTimeout))
	}
	_ = json.NewEncoder(conn).Encode(request) // The write fails if candor has refused and hung up, but the refusal can still be read.
	if err := json.NewDecoder(conn).Decode(&response); err != nil {
		return response, fmt.Errorf("candor (pid %d) did not answer (%w); the container may be ending, so see its log", pid, err)
	}
	if response.Error != "" {
		return response, errors.New(response.Error)
	}
	return response, conn.SetDeadline(time.Time{})
}
