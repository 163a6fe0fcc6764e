package rpc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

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

const actions = "use one of " + Verbs

// The exit codes, which come from init scripts.
const (
	exitFailure       = 1
	exitUsage         = 2
	exitUnimplemented = 3
	exitRefused       = 4
	exitWrongVersion  = 5
	exitNotRunning    = 7

	exitStatusStopped = 3
	exitStatusUnknown = 4
)

// Supervisorctl runs supervisorctl with the arguments that follow its name, and returns its exit code.
func Supervisorctl(args []string, stdout, stderr io.Writer) int {
	options, rest, err := conf.Getopt(args, []conf.Option{
		{Short: 'h', Long: "help"}, {Short: '?', Long: "help"}, {Short: 'i', Long: "interactive"},
		{Short: 'c', Long: "configuration", HasValue: true}, {Short: 's', Long: "serverurl", HasValue: true},
		{Short: 'u', Long: "username", HasValue: true}, {Short: 'p', Long: "password", HasValue: true},
		{Short: 'r', Long: "history_file", HasValue: true},
	})
	words := strings.Fields(strings.Join(rest, " "))
	if options["help"] != "" || len(words) > 0 && words[0] == "help" {
		fmt.Fprint(stdout, usage)
		return 0
	}
	if err == nil && (len(words) == 0 || options["interactive"] != "") {
		err = errors.New("candor's supervisorctl has no interactive mode; " + actions)
	}
	s := &session{out: stdout, errOut: stderr}
	if err == nil {
		s.client, err = connect(options)
	}
	if err != nil {
		fmt.Fprintln(stderr, "Error:", err)
		return exitUsage
	}
	if err := s.run(words[0], words[1:]); errors.Is(err, errUnauthorized) {
		s.fail(exitFailure, "Server requires authentication")
	} else if err != nil {
		s.fail(exitFailure, "error: "+err.Error())
	}
	return s.exit
}

func connect(options map[string]string) (*client, error) {
	settings := conf.Client{ServerURL: conf.DefaultServerURL}
	if path := cmp.Or(options["configuration"], conf.Find()); path != "" {
		var err error
		settings, err = conf.LoadClient(path, os.Environ())
		if err != nil {
			return nil, err
		}
	}
	settings.ServerURL = cmp.Or(options["serverurl"], settings.ServerURL)
	settings.Username = cmp.Or(options["username"], settings.Username)
	settings.Password = cmp.Or(options["password"], settings.Password)
	return newClient(settings)
}

// OLD PACKAGE COMMENT, to be folded in:
// Package ctl is candor as supervisorctl. Scripts read its lines and exit
// codes, so both follow the original, oddities included.
