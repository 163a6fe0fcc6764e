package rpc

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
)

// logSource is where tail and maintail differ.
type logSource struct {
	name       string
	method     string
	params     []Value // that precede the offset and the length
	followPath string
}

func (s *session) tail(args []string) error {
	if len(args) == 0 {
		s.fail(exitFailure, "Error: too few arguments")
		return nil
	}
	if len(args) > 3 {
		s.fail(exitFailure, "Error: too many arguments")
		return nil
	}
	option := ""
	if strings.HasPrefix(args[0], "-") {
		option, args = args[0], args[1:]
	}
	if len(args) == 0 {
		s.fail(exitFailure, "Error: tail requires process name")
		return nil
	}
	name, channel := args[0], Stdout
	if len(args) > 1 {
		channel = Channel(strings.ToLower(args[len(args)-1]))
	}
	method := map[Channel]string{Stdout: "readProcessStdoutLog", Stderr: "readProcessStderrLog"}[channel]
	if method == "" {
		s.fail(exitFailure, "Error: bad channel '"+string(channel)+"'")
		return nil
	}
	return s.printLog(logSource{name, method, []Value{String(name)}, "/logtail/" + url.PathEscape(name) + "/" + string(channel)}, option)
}

func (s *session) mainTail(args []string) error {
	if len(args) > 1 {
		s.fail(exitFailure, "Error: too many arguments")
		return nil
	}
	return s.printLog(logSource{name: "supervisord", method: "readLog", followPath: "/mainlogtail"}, strings.Join(args, ""))
}

// printLog takes the option -f, or a minus and a number of bytes, or none.
func (s *session) printLog(source logSource, option string) error {
	if option == "-f" {
		s.follow(source.followPath)
		return nil
	}
	digits, isOption := strings.CutPrefix(cmp.Or(option, "-1600"), "-")
	size, err := strconv.Atoi(digits)
	if !isOption || err != nil {
		s.fail(exitFailure, "Error: bad argument "+option)
		return nil
	}
	text, err := s.callWith(source.method, append(source.params, Integer(-size), Integer(0))...)
	switch codeOf(err) {
	case Success:
		s.say(text.Text)
	case NoFile:
		s.fail(exitFailure, source.name+": ERROR (no log file)")
	case Failed:
		s.fail(exitFailure, source.name+": ERROR (unknown error reading log)")
	case BadName:
		s.fail(exitFailure, source.name+": ERROR (no such process name)")
	default:
		return err
	}
	return nil
}

// follow exits 0 whatever happens, as the original does.
func (s *session) follow(path string) {
	s.say("==> Press Ctrl-C to exit <==")
	log, err := s.request("GET "+path, nil)
	if err != nil {
		fmt.Fprintln(s.errOut, "error:", err)
		return
	}
	defer log.Close()
	_, _ = io.Copy(s.out, log) // it ends when the server does
}
