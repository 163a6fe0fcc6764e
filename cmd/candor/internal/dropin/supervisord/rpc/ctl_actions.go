package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"unicode/utf8"
)

func (s *session) shutdown() error {
	switch _, err := s.call("shutdown"); {
	case err == nil:
		s.say("Shut down")
	case codeOf(err) == ShutdownState:
		s.say("ERROR: already shutting down")
	case errors.Is(err, syscall.ECONNREFUSED):
		s.fail(exitFailure, "ERROR: "+s.url+" refused connection (already shut down?)")
	case errors.Is(err, syscall.ENOENT):
		s.fail(exitFailure, "ERROR: "+s.url+" no such file (already shut down?)")
	default:
		return err
	}
	return nil
}

func idOf(info Value) ID {
	return ID{Group: info.Member("group").Text, Name: info.Member("name").Text}
}

func (s *session) status(names []string) error {
	all, err := s.call("getAllProcessInfo")
	if err != nil {
		return err
	}
	shown := all.Items
	if len(names) > 0 && !slices.Contains(names, "all") {
		shown = s.pick(all.Items, names)
	}
	width := 30
	for _, info := range shown {
		width = max(width, utf8.RuneCountInString(idOf(info).String()))
	}
	for _, info := range shown {
		fmt.Fprintf(s.out, "%-*s%-10s%s\n", width+3, idOf(info), info.Member("statename").Text, info.Member("description").Text)
		if state := State(info.Member("state").Int); !state.Started() && state != Stopping {
			s.exit = exitStatusStopped
		}
	}
	return nil
}

func (s *session) pick(all []Value, names []string) (picked []Value) {
	for _, name := range names {
		want, before := ParseID(name), len(picked)
		for _, info := range all {
			if id := idOf(info); id == want || want.Name == "" && id.Group == want.Group {
				picked = append(picked, info)
			}
		}
		switch {
		case len(picked) > before:
		case want.Name == "":
			s.fail(exitStatusUnknown, want.Group+": ERROR (no such group)")
		default:
			s.fail(exitStatusUnknown, name+": ERROR (no such process)")
		}
	}
	return picked
}

func (s *session) pid(names []string) error {
	if len(names) == 0 {
		pid, err := s.call("getPID")
		if err == nil {
			s.say(strconv.Itoa(pid.Int))
		}
		return err
	}
	if slices.Contains(names, "all") {
		all, err := s.call("getAllProcessInfo")
		for _, info := range all.Items {
			s.say(strconv.Itoa(info.Member("pid").Int))
		}
		return err
	}
	for _, name := range names {
		switch info, err := s.call("getProcessInfo", name); {
		case codeOf(err) == BadName:
			s.fail(exitFailure, "No such process "+name)
		case err != nil:
			return err
		case info.Member("pid").Int == 0:
			s.fail(exitNotRunning, "0")
		default:
			s.say(strconv.Itoa(info.Member("pid").Int))
		}
	}
	return nil
}

// verb is how start, stop and signal differ.
type verb struct {
	method, done string
	harmless     Code // is printed as an error, but exits 0
	exitNoGroup  int
}

func (s *session) apply(v verb, names []string, extra ...string) error {
	if slices.Contains(names, "all") {
		results, err := s.call(v.method+"AllProcesses", extra...)
		s.reportAll(v, results)
		return err
	}
	for _, name := range names {
		id := ParseID(name)
		if id.Name != "" {
			_, err := s.call(v.method+"Process", append([]string{name}, extra...)...)
			if codeOf(err) == 0 {
				return err
			}
			s.report(v, id, codeOf(err), fmt.Sprint(err))
			continue
		}
		results, err := s.call(v.method+"ProcessGroup", append([]string{id.Group}, extra...)...)
		if codeOf(err) == BadName {
			s.fail(v.exitNoGroup, id.Group+": ERROR (no such group)")
		} else if err != nil {
			return err
		}
		s.reportAll(v, results)
	}
	return nil
}

func (s *session) reportAll(v verb, results Value) {
	for _, result := range results.Items {
		s.report(v, idOf(result), Code(result.Member("status").Int), result.Member("description").Text)
	}
}

func (s *session) report(v verb, id ID, code Code, faultText string) {
	reason, known := map[Code]string{
		BadName: "no such process", BadSignal: "bad signal name", NoFile: "no such file",
		NotExecutable: "file is not executable", AlreadyStarted: "already started", NotRunning: "not running",
		SpawnError: "spawn error", AbnormalTermination: "abnormal termination",
	}[code]
	switch line := id.String() + ": ERROR (" + reason + ")"; {
	case code == Success:
		s.say(id.String() + ": " + v.done)
	case !known:
		s.fail(exitFailure, faultText)
	case code == v.harmless:
		s.say(line)
	case code == SpawnError || code == AbnormalTermination || code == NotRunning:
		s.fail(exitNotRunning, line)
	default:
		s.fail(exitFailure, line)
	}
}
