package rpc

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
)

// logSource says how to fetch a log, which is all that differs between tail (a process's log) and maintail (supervisord's).
type logSource struct {
	name       string // The log's name in error messages.
	method     string
	params     []value // The method's parameters before the offset and the length.
	followPath string  // The URL path that streams the log.
}

func (s *session) tail(args []string) error {
	if len(args) == 0 {
		return exitError{exitFailure, "Error: too few arguments"}
	}
	if len(args) > 3 {
		return exitError{exitFailure, "Error: too many arguments"}
	}
	option := ""
	if strings.HasPrefix(args[0], "-") {
		option, args = args[0], args[1:]
	}
	if len(args) == 0 {
		return exitError{exitFailure, "Error: tail requires process name"}
	}
	name, channel := args[0], Stdout
	if len(args) > 1 {
		channel = Channel(strings.ToLower(args[len(args)-1]))
	}
	method := map[Channel]string{Stdout: "readProcessStdoutLog", Stderr: "readProcessStderrLog"}[channel]
	if method == "" {
		return exitError{exitFailure, "Error: bad channel '" + string(channel) + "'"}
	}
	followPath := "/logtail/" + url.PathEscape(name) + "/" + string(channel)
	return s.printLog(logSource{name, method, []value{stringValue(name)}, followPath}, option)
}

func (s *session) maintail(args []string) error {
	if len(args) > 1 {
		return exitError{exitFailure, "Error: too many arguments"}
	}
	return s.printLog(logSource{name: "supervisord", method: "readLog", followPath: "/mainlogtail"}, strings.Join(args, ""))
}

// printLog prints the end of a log. option is -f to follow the log, a byte count such as -100, or empty for the last 1600 bytes.
func (s *session) printLog(source logSource, option string) error {
	if option == "-f" {
		s.follow(source.followPath)
		return nil
	}
	digits, isOption := strings.CutPrefix(cmp.Or(option, "-1600"), "-")
	size, err := strconv.Atoi(digits)
	if !isOption || err != nil {
		return exitError{exitFailure, "Error: bad argument " + option}
	}
	text, err := s.call(source.method, append(source.params, intValue(-size), intValue(0))...)
	switch codeOf(err) {
	case Success:
		s.print(text.text)
	case NoFile:
		s.printFailure(exitFailure, source.name+": ERROR (no log file)")
	case Failed:
		s.printFailure(exitFailure, source.name+": ERROR (unknown error reading log)")
	case BadName:
		s.printFailure(exitFailure, source.name+": ERROR (no such process name)")
	default:
		return err
	}
	return nil
}

// follow streams a log for -f. As in the real supervisorctl, an error leaves the exit code at 0.
func (s *session) follow(path string) {
	s.print("==> Press Ctrl-C to exit <==")
	log, err := s.request("GET "+path, nil)
	if err != nil {
		fmt.Fprintln(s.stderr, "error:", err)
		return
	}
	defer log.Close()
	_, _ = io.Copy(s.stdout, log) // The copy ends when the server closes the connection.
}
