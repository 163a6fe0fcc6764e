package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/user"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

func asText(value string) (string, error) { return value, nil }

// ParseSwitch reads an on-or-off value.
func ParseSwitch(value string) (bool, error) {
	switch strings.ToLower(unquote(value)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("use true or false")
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(value string) (T, error) {
		for _, choice := range choices {
			if string(choice) == value || fold(string(choice)) == fold(value) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("use one of %v", choices)
	}
}

// either reads one of two words, as true for the second.
func either(no, yes string) func(string) (bool, error) {
	return func(value string) (bool, error) {
		choice, err := oneOf(no, yes)(value)
		return choice == yes, err
	}
}

func reaction(value string) (model.Reaction, error) {
	return oneOf(model.ReactAuto, model.ReactReport, model.ReactExit)(value)
}

// restartMode also takes Docker's words. Its unless-stopped is candor's always, which never follows a stop.
func restartMode(value string) (model.RestartMode, error) {
	mode, limit, hasLimit := strings.Cut(value, ":")
	switch {
	case IsOff(value):
		return model.Never, nil
	case fold(value) == "unlessstopped":
		return model.Always, nil
	case hasLimit && fold(mode) == "onfailure":
		return "", fmt.Errorf("the limit is a setting of its own; write --restart on-failure --max-restarts %.9s", limit)
	}
	return oneOf(model.Never, model.OnFailure, model.Always)(value)
}

func level(value string) (model.Level, error) {
	names := []string{"debug", "info", "warn", "error"}
	name, err := oneOf(names...)(strings.Replace(strings.ToLower(value), "warning", "warn", 1))
	return model.Debug + model.Level(slices.Index(names, name)), err
}

func count(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, errors.New("use a whole number from 1")
	}
	return n, nil
}

func budget(value string) (int, error) {
	if isOneOf(value, "unlimited", "infinity") {
		return model.Unlimited, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, errors.New("use a whole number from 0, or unlimited")
	}
	return n, nil
}

// statusList reads a list that is asked about a process's status, before there is a reason.
func statusList(value string) (exitcode.List, error) {
	for item := range strings.SplitSeq(strings.ToLower(value), ",") {
		reason := exitcode.Reason(strings.TrimSpace(item))
		if slices.Contains(exitcode.Reasons(), reason) && reason != exitcode.Failed && reason != exitcode.Signaled {
			return exitcode.List{}, fmt.Errorf("the reason %s would never match here; use codes, ranges, signal names, failed or signaled, or see --exit-map", reason)
		}
	}
	return exitcode.ParseList(value)
}

func address(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if strings.Contains(value, "@") { // A message shows only what follows it, which may look right.
		return "", errors.New("leave out the user, the password and the @; use HOST:PORT or a port")
	}
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.Contains(value, "/") {
		return "", errors.New("use HOST:PORT or a port, like 127.0.0.1:8080")
	}
	return value, nil
}

func programName(value string) (string, error) {
	if value == "" || len(value) > 100 || strings.ToValidUTF8(value, "") != value || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
		return "", errors.New("use 1 to 100 bytes of printable text")
	}
	return value, nil
}

// LookUpUser resolves USER[:GROUP] as `docker run --user` does.
func LookUpUser(value string) (*model.User, error) {
	const form = "use USER[:GROUP], each a number or a name from /etc/passwd and /etc/group"
	if name, group, hasGroup := strings.Cut(value, ":"); name == "" || hasGroup && group == "" || strings.Contains(group, ":") {
		return nil, errors.New(form)
	}
	found, err := user.GetExecUserPath(value, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
	if err != nil || found.Uid > math.MaxInt32 || found.Gid > math.MaxInt32 {
		return nil, errors.New("there is no such user or group; " + form)
	}
	u := &model.User{UID: uint32(found.Uid), GID: uint32(found.Gid), Home: found.Home}
	for _, gid := range found.Sgids {
		u.Groups = append(u.Groups, uint32(gid))
	}
	return u, nil
}

func hook(line string) ([]string, error) {
	if line == "none" {
		return nil, nil
	}
	return text.ParseCommand(line)
}

// watchMode also takes what a switch does, since YAML makes true of a bare on.
func watchMode(value string) (model.Watch, error) {
	on, err := ParseSwitch(value)
	switch {
	case err != nil:
		return oneOf(model.WatchAuto, model.WatchOn, model.WatchOff)(value)
	case on:
		return model.WatchOn, nil
	}
	return model.WatchOff, nil
}

func glob(value string) (string, error) {
	if _, err := filepath.Match(value, ""); err != nil {
		return "", fmt.Errorf("%q is not a path or a glob; put a backslash before a [ that is part of the name", value)
	}
	return value, nil
}

// percentOrOff reads 90 or 90%, and gives 0 for off. It refuses 1 and less, which are more likely meant as fractions.
func percentOrOff(value string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	if err == nil && percent > 1 && percent < 100 {
		return percent, nil
	}
	if IsOff(value) || isOneOf(value, "never") {
		return 0, nil
	}
	return 0, errors.New("use a percentage of the memory limit that is above 1 and below 100, like 90, or off")
}
