package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/user"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/inbox"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/words"
	"github.com/candor-init/candor/signals"
)

func text(value string) (string, error) { return value, nil }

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

func duration(value string) (time.Duration, error) {
	const longest = 10 * 365 * 24 * time.Hour // so that sums of durations cannot overflow
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = spelledDuration(value)
	}
	if err != nil || d < 0 || d > longest {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 1h30m, or 30 for seconds", value)
	}
	return d, nil
}

// spelledDuration reads one number and a unit as Postgres, systemd or a person writes it: 5min, 1d, 30 seconds, or 30.
func spelledDuration(value string) (time.Duration, error) {
	unit := strings.TrimLeft(value, "0123456789.")
	number := strings.TrimSuffix(value, unit)
	unit = strings.TrimSpace(unit)
	switch {
	case isOneOf(unit, "", "sec", "secs", "second", "seconds"):
		unit = "s"
	case isOneOf(unit, "min", "mins", "minute", "minutes"):
		unit = "m"
	case isOneOf(unit, "hr", "hour", "hours"):
		unit = "h"
	case isOneOf(unit, "d", "day", "days"):
		hours, err := time.ParseDuration(number + "h")
		return 24 * min(hours, math.MaxInt64/24), err
	case strings.ContainsAny(unit[:1], "0123456789."):
		return 0, errors.New("two numbers with no unit between them")
	}
	return time.ParseDuration(number + strings.ToLower(unit))
}

func positiveDuration(value string) (time.Duration, error) {
	d, err := duration(value)
	if err == nil && d == 0 {
		err = errors.New("use a duration above 0, like 5s")
	}
	return d, err
}

// deadline refuses 0, which some would read as "at once" and others as "never".
func deadline(value string) (time.Duration, error) {
	if isOneOf(value, "none", "off", "never", "unlimited", "infinity") {
		return 0, nil
	}
	d, err := positiveDuration(value)
	if err != nil {
		err = fmt.Errorf("%w, or none", err)
	}
	return d, err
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

func receivable(value string) (syscall.Signal, error) {
	sig, err := signals.Parse(value)
	if err == nil && !inbox.Receivable(sig) {
		err = fmt.Errorf("candor cannot receive %s; use a signal like TERM, INT, QUIT, HUP or USR1", signals.Name(sig))
	}
	return sig, err
}

func signalList(value string) (list []syscall.Signal, _ error) {
	for item := range strings.SplitSeq(value, ",") {
		sig, err := receivable(item)
		if err != nil {
			return nil, err
		}
		list = append(list, sig)
	}
	return list, nil
}

func signalMap(value string) (map[syscall.Signal]syscall.Signal, error) {
	rules := map[syscall.Signal]syscall.Signal{}
	for item := range strings.SplitSeq(value, ",") {
		fromText, toText, ok := strings.Cut(item, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not FROM=TO; write it like HUP=USR1 or WINCH=none", item)
		}
		from, err := receivable(fromText)
		var to syscall.Signal
		if err == nil && !strings.EqualFold(strings.TrimSpace(toText), "none") {
			to, err = signals.Parse(toText)
		}
		if err != nil {
			return nil, err
		}
		rules[from] = to
	}
	return rules, nil
}

func stopSteps(value string) (steps []model.StopStep, err error) {
	const form = "signals and waits alternate, and a signal comes last: INT, or TERM,30s,INT"
	items := strings.Split(value, ",")
	if len(items)%2 == 0 {
		return nil, errors.New(form)
	}
	for pair := range slices.Chunk(items, 2) {
		var step model.StopStep
		step.Signal, err = signals.Parse(pair[0])
		if err == nil && len(pair) == 2 {
			step.Wait, err = positiveDuration(strings.TrimSpace(pair[1]))
		}
		if err != nil {
			return nil, fmt.Errorf("%w (%s)", err, form)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func address(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.ContainsAny(value, "/@") {
		return "", errors.New("use HOST:PORT or a port, like 127.0.0.1:9770")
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
func LookUpUser(value string) (*process.User, error) {
	const form = "use USER[:GROUP], each a number or a name from /etc/passwd and /etc/group"
	if name, group, hasGroup := strings.Cut(value, ":"); name == "" || hasGroup && group == "" || strings.Contains(group, ":") {
		return nil, errors.New(form)
	}
	found, err := user.GetExecUserPath(value, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
	if err != nil || found.Uid > math.MaxInt32 || found.Gid > math.MaxInt32 {
		return nil, errors.New("there is no such user or group; " + form)
	}
	u := &process.User{UID: uint32(found.Uid), GID: uint32(found.Gid), Home: found.Home}
	for _, gid := range found.Sgids {
		u.Groups = append(u.Groups, uint32(gid))
	}
	return u, nil
}

func hook(line string) ([]string, error) {
	if line == "none" {
		return nil, nil
	}
	return words.Command(line)
}
