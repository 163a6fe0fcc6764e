package rpc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

const usage = `Usage: supervisorctl [OPTION...] ACTION [NAME...]

This is candor standing in for supervisorctl. A NAME is a process, GROUP:PROCESS, GROUP:* or all.

  status [NAME...]       show the state of processes
  start NAME...          start processes
  stop NAME...           stop processes
  restart NAME...        stop processes, then start them
  signal SIGNAL NAME...  send a signal
  pid [NAME...]          print the pid of processes, or of the server
  reread                 read the configuration again, and list the groups that differ
  update [GROUP...]      read it again, and add, replace or remove those groups
  add GROUP...           activate groups that reread has found
  remove GROUP...        deactivate groups that are stopped
  reload                 stop every process, and start again from the configuration
  tail [-f|-BYTES] NAME [stdout|stderr]
                         print the end of a process's log file
  maintail [-f|-BYTES]   print the end of the server's log
  shutdown               stop every process and the server
  version                print the server's version

  -c, --configuration FILE   the file with the [supervisorctl] section
  -s, --serverurl URL        http://HOST:PORT or unix://PATH
  -u, --username NAME
  -p, --password PASSWORD
  -h, --help                 print this text
`

const actionHint = "use one of " + actionList

// supervisorctl's exit codes, which it takes from the Linux Standard Base's rules for init scripts.
const (
	exitFailure           = 1
	exitUsage             = 2
	exitUnimplemented     = 3
	exitConnectionRefused = 4
	exitWrongVersion      = 5
	exitNotRunning        = 7

	exitStatusStopped = 3 // For the action status: a listed process is not running.
	exitStatusUnknown = 4 // For the action status: there is no such process, or no usable server.
)

// Supervisorctl runs supervisorctl with the arguments that follow its name, and returns its exit code.
// Scripts read the output and the exit code, so these imitate the original Python supervisorctl, oddities included.
func Supervisorctl(args []string, stdout, stderr io.Writer) int {
	options, rest, err := conf.Getopt(args, []conf.Option{
		{Letters: "h?", Long: "help"}, {Letters: "i", Long: "interactive"},
		{Letters: "c", Long: "configuration", HasValue: true}, {Letters: "s", Long: "serverurl", HasValue: true},
		{Letters: "u", Long: "username", HasValue: true}, {Letters: "p", Long: "password", HasValue: true},
		{Letters: "r", Long: "history_file", HasValue: true},
	})
	words := strings.Fields(strings.Join(rest, " "))
	if options["help"] != "" || len(words) > 0 && words[0] == "help" {
		fmt.Fprint(stdout, usage)
		return 0
	}
	if err == nil && (len(words) == 0 || options["interactive"] != "") {
		err = errors.New("candor's supervisorctl has no interactive mode; " + actionHint)
	}
	s := &session{stdout: stdout, stderr: stderr}
	if err == nil {
		s.client, err = newClient(options)
	}
	if err != nil {
		fmt.Fprintln(stderr, "Error:", err)
		return exitUsage
	}
	err = s.run(words[0], words[1:])
	if exit, ok := errors.AsType[exitError](err); ok {
		s.printFailure(exit.code, exit.line)
	} else if errors.Is(err, errUnauthorized) {
		s.printFailure(exitFailure, "Server requires authentication")
	} else if err != nil {
		s.printFailure(exitFailure, "error: "+err.Error())
	}
	return s.exitCode
}

// exitError ends an action with an exit code and a line that is printed as it is, without the "error: " of other errors.
type exitError struct {
	code int
	line string
}

func (e exitError) Error() string { return e.line }

// session is one invocation of supervisorctl.
type session struct {
	*client
	stdout, stderr io.Writer
	exitCode       int
}

func (s *session) print(line string) { fmt.Fprintln(s.stdout, line) }

// printFailure reports a failure and lets the action continue. As in the Python supervisorctl,
// the line goes to stdout, and the last failure decides the exit code.
func (s *session) printFailure(exitCode int, line string) {
	s.exitCode = exitCode
	s.print(line)
}

func (s *session) run(action string, args []string) error {
	if len(args) > 0 && slices.Contains([]string{"shutdown", "version", "reread", "reload"}, action) {
		return exitError{exitFailure, "Error: " + action + " accepts no arguments"}
	}
	switch action {
	case "shutdown":
		return s.shutdown()
	case "reread":
		return s.reread()
	case "update":
		return s.update(args)
	case "add":
		return s.add(args)
	case "remove":
		return s.remove(args)
	case "reload":
		return s.reload()
	case "status", "start", "stop", "restart", "signal", "pid", "version", "tail", "maintail":
		return s.checkServerAndRun(action, args)
	}
	return exitError{exitFailure, "*** Unknown syntax: candor's supervisorctl has no action " + strconv.Quote(action) + "; " + actionHint}
}

// checkServerAndRun checks that a compatible server answers, and then runs the action.
// It is used for the same actions before which the Python supervisorctl makes that check.
func (s *session) checkServerAndRun(action string, args []string) error {
	err := s.checkServer()
	if exit, ok := errors.AsType[exitError](err); ok && action == "status" {
		return exitError{exitStatusUnknown, exit.line}
	}
	if err != nil {
		return err
	}
	switch action {
	case "status":
		return s.status(args)
	case "tail":
		return s.tail(args)
	case "maintail":
		return s.maintail(args)
	case "pid":
		return s.pid(args)
	case "version":
		version, err := s.call("getSupervisorVersion")
		if err == nil {
			s.print(version.text)
		}
		return err
	}
	return s.startStopOrSignal(action, args)
}

func (s *session) checkServer() error {
	switch version, err := s.call("getVersion"); {
	case errors.Is(err, syscall.ECONNREFUSED):
		return exitError{exitConnectionRefused, s.url + " refused connection"}
	case errors.Is(err, syscall.ENOENT):
		return exitError{exitNotRunning, s.url + " no such file"}
	case codeOf(err) == UnknownMethod:
		return exitError{exitUnimplemented, "error: the server does not take supervisorctl's calls; add [rpcinterface:supervisor] to its file"}
	case err == nil && version.text != apiVersion:
		return exitError{exitWrongVersion, "error: the server's API version is " + strconv.Quote(version.text) + "; this client needs " + apiVersion}
	default:
		return err
	}
}
