package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"unicode/utf8"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

func (s *session) shutdown() error {
	switch _, err := s.call("shutdown"); {
	case err == nil:
		s.print("Shut down")
	case codeOf(err) == ShutdownState:
		s.print("ERROR: already shutting down")
	case errors.Is(err, syscall.ECONNREFUSED):
		s.printFailure(exitFailure, "ERROR: "+s.url+" refused connection (already shut down?)")
	case errors.Is(err, syscall.ENOENT):
		s.printFailure(exitFailure, "ERROR: "+s.url+" no such file (already shut down?)")
	default:
		return err
	}
	return nil
}

// idOf returns the group and the name in an XML-RPC struct that describes a process.
func idOf(info value) conf.ProcessID {
	return conf.ProcessID{Group: info.member("group").text, Name: info.member("name").text}
}

func (s *session) status(names []string) error {
	all, err := s.call("getAllProcessInfo")
	if err != nil {
		return err
	}
	shown := all.items
	if len(names) > 0 && !slices.Contains(names, "all") {
		shown = s.selectByName(all.items, names)
	}
	width := 30
	for _, info := range shown {
		width = max(width, utf8.RuneCountInString(idOf(info).FullName()))
	}
	for _, info := range shown {
		stateName, description := info.member("statename").text, info.member("description").text
		fmt.Fprintf(s.stdout, "%-*s%-10s%s\n", width+3, idOf(info).FullName(), stateName, description)
		if state := ProcessState(info.member("state").number); !state.isStarted() && state != Stopping {
			s.exitCode = exitStatusStopped
		}
	}
	return nil
}

// selectByName returns the processes that the names match, and reports each name that matches none.
func (s *session) selectByName(all []value, names []string) (selected []value) {
	for _, name := range names {
		pattern, before := parseID(name), len(selected)
		for _, info := range all {
			if matches(pattern, idOf(info)) {
				selected = append(selected, info)
			}
		}
		switch {
		case len(selected) > before:
		case pattern.Name == "":
			s.printFailure(exitStatusUnknown, pattern.Group+": ERROR (no such group)")
		default:
			s.printFailure(exitStatusUnknown, name+": ERROR (no such process)")
		}
	}
	return selected
}

func (s *session) pid(names []string) error {
	if len(names) == 0 {
		pid, err := s.call("getPID")
		if err == nil {
			s.print(strconv.Itoa(pid.number))
		}
		return err
	}
	if slices.Contains(names, "all") {
		all, err := s.call("getAllProcessInfo")
		for _, info := range all.items {
			s.print(strconv.Itoa(info.member("pid").number))
		}
		return err
	}
	for _, name := range names {
		switch info, err := s.call("getProcessInfo", stringValue(name)); {
		case codeOf(err) == BadName:
			s.printFailure(exitFailure, "No such process "+name)
		case err != nil:
			return err
		case info.member("pid").number == 0:
			s.printFailure(exitNotRunning, "0")
		default:
			s.print(strconv.Itoa(info.member("pid").number))
		}
	}
	return nil
}

// controlVerb holds what differs between the actions start, stop and signal.
type controlVerb struct {
	methodPrefix         string
	successWord          string
	harmlessFault        FaultCode // A server error, such as "already started", that is printed but leaves the exit code alone.
	unknownGroupExitCode int
}

var (
	startVerb  = controlVerb{"start", "started", AlreadyStarted, exitUsage}
	stopVerb   = controlVerb{"stop", "stopped", NotRunning, exitFailure}
	signalVerb = controlVerb{"signal", "signalled", Success, exitFailure}
)

func (s *session) startStopOrSignal(action string, args []string) error {
	switch {
	case action == "signal" && len(args) < 2:
		return exitError{exitFailure, "Error: signal requires a signal name and a process name"}
	case action == "signal":
		return s.callForEach(signalVerb, args[1:], stringValue(args[0]))
	case action == "start" && len(args) == 0:
		return exitError{exitUsage, "Error: start requires a process name"}
	case len(args) == 0:
		return exitError{exitFailure, "Error: " + action + " requires a process name"}
	case action == "stop":
		return s.callForEach(stopVerb, args)
	case action == "restart":
		if err := s.callForEach(stopVerb, args); err != nil {
			return err
		}
	}
	return s.callForEach(startVerb, args)
}

// callForEach starts, stops or signals each named process or group, and prints the results.
// extra is appended to the parameters of each XML-RPC call; it holds the signal's name for the action signal.
func (s *session) callForEach(verb controlVerb, names []string, extra ...value) error {
	if slices.Contains(names, "all") {
		results, err := s.call(verb.methodPrefix+"AllProcesses", extra...)
		s.printResults(verb, results)
		return err
	}
	for _, name := range names {
		id := parseID(name)
		if id.Name != "" {
			_, err := s.call(verb.methodPrefix+"Process", append([]value{stringValue(name)}, extra...)...)
			if codeOf(err) == notAFault {
				return err
			}
			s.printResult(verb, id, codeOf(err), fmt.Sprint(err))
			continue
		}
		results, err := s.call(verb.methodPrefix+"ProcessGroup", append([]value{stringValue(id.Group)}, extra...)...)
		if codeOf(err) == BadName {
			s.printFailure(verb.unknownGroupExitCode, id.Group+": ERROR (no such group)")
		} else if err != nil {
			return err
		}
		s.printResults(verb, results)
	}
	return nil
}

func (s *session) printResults(verb controlVerb, results value) {
	for _, result := range results.items {
		s.printResult(verb, idOf(result), FaultCode(result.member("status").number), result.member("description").text)
	}
}

func (s *session) printResult(verb controlVerb, id conf.ProcessID, code FaultCode, faultText string) {
	reason, known := map[FaultCode]string{
		BadName: "no such process", BadSignal: "bad signal name", NoFile: "no such file",
		NotExecutable: "file is not executable", AlreadyStarted: "already started", NotRunning: "not running",
		SpawnError: "spawn error", AbnormalTermination: "abnormal termination",
	}[code]
	switch line := id.FullName() + ": ERROR (" + reason + ")"; {
	case code == Success:
		s.print(id.FullName() + ": " + verb.successWord)
	case !known:
		s.printFailure(exitFailure, faultText)
	case code == verb.harmlessFault:
		s.print(line)
	case code == SpawnError || code == AbnormalTermination || code == NotRunning:
		s.printFailure(exitNotRunning, line)
	default:
		s.printFailure(exitFailure, line)
	}
}
