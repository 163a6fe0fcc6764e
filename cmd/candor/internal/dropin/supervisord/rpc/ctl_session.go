package rpc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"syscall"
)

// session is one run. As in the original, the last failure decides the exit code.
type session struct {
	*client
	out, errOut io.Writer
	exit        int
}

func (s *session) say(line string) { fmt.Fprintln(s.out, line) }

func (s *session) fail(exit int, line string) {
	s.exit = exit
	s.say(line)
}

func (s *session) run(action string, args []string) error {
	switch {
	case slices.Contains([]string{"shutdown", "version", "reread", "reload"}, action) && len(args) > 0:
		s.fail(exitFailure, "Error: "+action+" accepts no arguments")
		return nil
	case action == "shutdown":
		return s.shutdown()
	case action == "reread":
		return s.reread()
	case action == "update":
		return s.update(args)
	case action == "add":
		return s.add(args)
	case action == "remove":
		return s.remove(args)
	case action == "reload":
		return s.reload()
	case slices.Contains([]string{"status", "start", "stop", "restart", "signal", "pid", "version", "tail", "maintail"}, action):
		return s.runIfUp(action, args)
	}
	s.fail(exitFailure, "*** Unknown syntax: candor's supervisorctl has no action "+strconv.Quote(action)+"; "+actions)
	return nil
}

// runIfUp runs the actions that first ask whether the server is there.
func (s *session) runIfUp(action string, args []string) error {
	if up, err := s.serverIsUp(); !up {
		if action == "status" {
			s.exit = exitStatusUnknown
		}
		return err
	}
	switch {
	case action == "status":
		return s.status(args)
	case action == "tail":
		return s.tail(args)
	case action == "maintail":
		return s.mainTail(args)
	case action == "pid":
		return s.pid(args)
	case action == "version":
		version, err := s.call("getSupervisorVersion")
		if err == nil {
			s.say(version.Text)
		}
		return err
	case action == "signal" && len(args) < 2:
		s.fail(exitFailure, "Error: signal requires a signal name and a process name")
	case action == "signal":
		return s.apply(verb{"signal", "signalled", Success, exitFailure}, args[1:], args[0])
	case action == "start" && len(args) == 0:
		s.fail(exitUsage, "Error: start requires a process name")
	case len(args) == 0:
		s.fail(exitFailure, "Error: "+action+" requires a process name")
	default:
		if action != "start" {
			if err := s.apply(verb{"stop", "stopped", NotRunning, exitFailure}, args); err != nil || action == "stop" {
				return err
			}
		}
		return s.apply(verb{"start", "started", AlreadyStarted, exitUsage}, args)
	}
	return nil
}

func (s *session) serverIsUp() (bool, error) {
	version, err := s.call("getVersion")
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		s.fail(exitRefused, s.url+" refused connection")
	case errors.Is(err, syscall.ENOENT):
		s.fail(exitNotRunning, s.url+" no such file")
	case codeOf(err) == UnknownMethod:
		s.fail(exitUnimplemented, "error: the server does not take supervisorctl's calls; add [rpcinterface:supervisor] to its file")
	case err != nil:
		return false, err
	case version.Text != APIVersion:
		s.fail(exitWrongVersion, "error: the server's API version is "+strconv.Quote(version.Text)+"; this client needs "+APIVersion)
	default:
		return true, nil
	}
	return false, nil
}
