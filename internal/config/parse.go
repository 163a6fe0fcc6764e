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
	"unicode/utf8"

	"github.com/moby/sys/user"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// The parse*.go files hold the parsers for the settings in table.go. [Setting.Clean] has already trimmed and unquoted a user's value.

func parseText(value string) (string, error) { return value, nil }

func ParseSwitch(value string) (bool, error) {
	switch strings.ToLower(unquote(value)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("use true or false")
}

// oneOf returns a parser that accepts only the choices, whatever their case and separators.
func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(value string) (T, error) {
		for _, choice := range choices {
			if string(choice) == value || foldName(string(choice)) == foldName(value) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("use one of %v", choices)
	}
}

// boolOf returns a parser that accepts two words, and gives false for the first and true for the second.
func boolOf(no, yes string) func(string) (bool, error) {
	return func(value string) (bool, error) {
		choice, err := oneOf(no, yes)(value)
		return choice == yes, err
	}
}

func parseReaction(value string) (model.Reaction, error) {
	return oneOf(model.ReactAuto, model.ReactReport, model.ReactExit)(value)
}

func parseExitZero(value string) (model.ExitZero, error) {
	return oneOf(model.ExitZeroAuto, model.ExitZeroFail, model.ExitZeroPass)(value)
}

// parseRestartMode also accepts Docker's restart policies. unless-stopped maps to always, as candor never restarts after a requested stop.
func parseRestartMode(value string) (model.RestartMode, error) {
	mode, limit, hasLimit := strings.Cut(value, ":")
	switch {
	case IsOff(value):
		return model.Never, nil
	case foldName(value) == "unlessstopped":
		return model.Always, nil
	case hasLimit && foldName(mode) == "onfailure":
		return "", fmt.Errorf("the limit is a setting of its own; write --restart on-failure --max-restarts %.9s", limit)
	}
	return oneOf(model.Never, model.OnFailure, model.Always)(value)
}

func parseLogLevel(value string) (model.Level, error) {
	names := []string{"debug", "info", "warn", "error"}
	name, err := oneOf(names...)(strings.Replace(strings.ToLower(value), "warning", "warn", 1))
	return model.Debug + model.Level(slices.Index(names, name)), err
}

func parseCount(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, errors.New("use a whole number from 1")
	}
	return n, nil
}

func parseRestartLimit(value string) (int, error) {
	if isOneOf(value, "unlimited", "infinity") {
		return model.Unlimited, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		return 0, errors.New("use a whole number from 0, or unlimited")
	}
	return n, nil
}

// parseStatusList reads --ok-codes, --stop-codes and --oom-codes. candor matches these lists against the raw exit status in order to
// choose the reason (its one word for why the program ended), so it refuses a reason such as oom as an item.
// The reasons failed and signaled are allowed, because they follow from the exit status alone.
func parseStatusList(value string) (exitcode.List, error) {
	for item := range strings.SplitSeq(strings.ToLower(value), ",") {
		reason := exitcode.Reason(strings.TrimSpace(item))
		if slices.Contains(exitcode.Reasons(), reason) && reason != exitcode.Failed && reason != exitcode.Signaled {
			return exitcode.List{}, fmt.Errorf("the reason %s would never match here; "+
				"use codes, ranges, signal names, failed or signaled, or see --exit-map", reason)
		}
	}
	return exitcode.ParseList(value)
}

func parseAddress(value string) (string, error) {
	_, port, err := net.SplitHostPort(value)
	// The error spells out what to remove, because the value that is printed with it has USER:PASSWORD@ hidden by redactAddress.
	if strings.Contains(value, "@") {
		return "", errors.New("leave out the user, the password and the @; use HOST:PORT or a port")
	}
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || strings.Contains(value, "/") {
		return "", errors.New("use HOST:PORT or a port, like 127.0.0.1:8080")
	}
	return value, nil
}

// redactAddress drops a user and a password that were given by mistake.
func redactAddress(value string) string { return value[strings.LastIndex(value, "@")+1:] }

func parseProgramName(value string) (string, error) {
	isControl := func(r rune) bool { return r < ' ' }
	if value == "" || len(value) > 100 || !utf8.ValidString(value) || strings.ContainsFunc(value, isControl) {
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

func parsePreStop(line string) ([]string, error) {
	if line == "none" {
		return nil, nil
	}
	return text.ParseCommand(line)
}

// parseWatchMode reads --watch-output. It also accepts true and false, since some YAML tools turn an unquoted on or off into a boolean.
func parseWatchMode(value string) (model.Watch, error) {
	on, err := ParseSwitch(value)
	switch {
	case err != nil:
		return oneOf(model.WatchAuto, model.WatchOn, model.WatchOff)(value)
	case on:
		return model.WatchOn, nil
	}
	return model.WatchOff, nil
}

func parseGlob(value string) (string, error) {
	if _, err := filepath.Match(value, ""); err != nil {
		return "", fmt.Errorf("%q is not a path or a glob; put a backslash before a [ that is part of the name", value)
	}
	return value, nil
}

// parsePercent reads 90 or 90%, and gives 0 for off. It refuses 1 and less, which are more likely meant as fractions.
func parsePercent(value string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "%")), 64)
	if err == nil && percent > 1 && percent < 100 {
		return percent, nil
	}
	if IsOff(value) || isOneOf(value, "never") {
		return 0, nil
	}
	return 0, errors.New("use a percentage of the memory limit that is above 1 and below 100, like 90, or off")
}

// parsePreset reads --preset, which selects one database's default settings. It returns the database's canonical name, or "" for none.
func parsePreset(value string) (string, error) {
	if db := database.Find(value); db != nil {
		return db.Name, nil
	}
	if IsOff(value) {
		return "", nil
	}
	hint := ""
	if name, likely := suggest(value, database.Names()); likely {
		hint = "did you mean " + name + "? Else "
	}
	return "", fmt.Errorf("%suse one of %s; any other database runs with no preset", hint, text.JoinOr(database.Names()))
}

// setServer stores the comma-separated process names of --server. A process name has no directory, so /usr/sbin/mysqld becomes mysqld.
func setServer(server *model.Server, value string) error {
	if isOneOf(value, "none", "off") {
		return nil
	}
	server.MayBeScript = true
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name[strings.LastIndexByte(name, '/')+1:])
		if name == "" || strings.ContainsAny(name, ": \t") {
			return errors.New("use a process name like mysqld, or a main class like kafka.Kafka, with no arguments; " +
				"for an address, use --db-address")
		}
		server.Names = append(server.Names, name)
	}
	return nil
}
